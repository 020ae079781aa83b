#include "ops/kernels/tile/rows.h"

#include "core/internal/dispatch.h"
#include "core/internal/pool.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/tile/rows.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Rows of a tile that stays in the L1 cache.
inline std::int64_t tile_rows_for(std::int64_t channels) {
  return std::clamp<std::int64_t>(2048 / channels, 16, 128);
}

/// Calls `visit(tile)` for tiles that each lie in one image. Before that, `prefetch(rows)` names
/// what the next tile will need, and `loops` is the number of loads and stores in a visit.
template <typename T, typename Prefetch, typename Visit>
void for_each_tile(Range rows, std::int64_t pixels, std::int64_t channels, Prefetcher& prefetcher,
                   int loops, const Prefetch& prefetch, const Visit& visit) {
  const std::int64_t most = tile_rows_for(channels);
  for (std::int64_t row = rows.begin; row < rows.end;) {
    const std::int64_t count = std::min({most, rows.end - row, pixels - row % pixels});
    prefetcher.clear();
    prefetch(Range{std::min(row + most, rows.end), std::min(row + most + count, rows.end)});
    prefetcher.spread_over(loops * count * ceil_div(channels, kStripLanes<T>) * kStripCycles);
    visit(Rows{row, count});
    // Each loop fetches from one tensor, and a pass may have more tensors than loops.
    prefetcher.fetch_rest();
    row += count;
  }
}

/// A Reader with a tile to load into.
template <typename T>
class TileReader : public Reader<T> {
 public:
  TileReader(const Prologue& source, Prefetcher& prefetcher)
      : Reader<T>(source, prefetcher),
        pitch_(tile_pitch<T>(source.channels)),
        scratch_(tile_rows_for(source.channels) * pitch_) {}

  Tile<T> tile(Rows rows) const {
    return this->view(rows, {0, this->channels()}, scratch_.data(), pitch_);
  }

 private:
  std::int64_t pitch_;
  Scratch<T> scratch_;
};

/// The values of an epilogue's input come from memory too, where no kernel has just read them.
template <typename T>
void prefetch_output(const Epilogue& epilogue, const Writer<T>& writer, Prefetcher& prefetcher,
                     Range rows) {
  writer.prefetch(rows);
  if (epilogue.input.values != nullptr) Reader<T>(epilogue.input, prefetcher).prefetch(rows);
}

template <typename T>
void transfer_share(Range share, const Prologue& source, Epilogue& epilogue,
                    std::int64_t first_channel, int worker) {
  Prefetcher prefetcher;
  const TileReader<T> reader(source, prefetcher);
  Writer<T> writer(epilogue, worker, prefetcher, {first_channel, first_channel + source.channels});
  for_each_tile<T>(
      share, share.end, source.channels, prefetcher, source.is_plain() ? 1 : 2,
      [&](Range next) {
        reader.prefetch(next);
        if (is_worth_prefetching(source.channels, epilogue.channels))
          prefetch_output(epilogue, writer, prefetcher, next);
      },
      [&](Rows rows) { writer.store(rows, reader.tile(rows)); });
}

template <typename T>
void spread_share(Range share, std::int64_t pixels, const T* values, Epilogue& epilogue,
                  int worker) {
  Prefetcher prefetcher;
  Writer<T> writer(epilogue, worker, prefetcher);
  for_each_tile<T>(
      share, pixels, epilogue.channels, prefetcher, epilogue.addend.is_plain() ? 1 : 2,
      [&](Range next) { prefetch_output(epilogue, writer, prefetcher, next); },
      [&](Rows rows) {
        writer.store(rows, {values + rows.first / pixels * epilogue.channels, 0});
      });
}

template <typename T>
void sum_share(Range images, std::int64_t pixels, const Prologue& source, const Prologue* factor,
               double scale, T* sums) {
  const std::int64_t channels = source.channels;
  Prefetcher prefetcher;
  const TileReader<T> reader(source, prefetcher);
  const TileReader<T> factors(factor != nullptr ? *factor : source, prefetcher);
  const Scratch<T> parts(round_up(channels, kLanes<T>));
  const Scratch<double> totals(channels);
  T* const part = parts.data();
  double* const total = totals.data();
  const auto prefetch = [&](Range next) {
    reader.prefetch(next);
    if (factor != nullptr) factors.prefetch(next);
  };
  for_each_tile<T>(
      {images.begin * pixels, images.end * pixels}, pixels, channels, prefetcher, 2, prefetch,
      [&](Rows rows) HWY_ATTR {
        const Tile<T> a = reader.tile(rows);
        const Tile<T> b = factor != nullptr ? factors.tile(rows) : a;
        Prefetcher::Cursor ahead = prefetcher.take(rows.count * ceil_div(channels, kLanes<T>),
                                                   kStripCycles / kStripVectors<T>);
        for (std::int64_t c = 0; c < channels; c += kLanes<T>) {
          const FirstLanes<T> lanes(channels - c);
          Vec<T> sum = splat<T>(0);
          for (std::int64_t row = 0; row < rows.count; ++row) {
            ahead.next();
            const Vec<T> value = lanes.load(a.data + row * a.pitch + c);
            sum = factor != nullptr ? hn::MulAdd(value, lanes.load(b.data + row * b.pitch + c), sum)
                                    : hn::Add(value, sum);
          }
          store(sum, &part[c]);
        }
        if (rows.first % pixels == 0) std::fill_n(total, channels, 0);
        for (std::int64_t c = 0; c < channels; ++c) total[c] += part[c];
        if ((rows.first + rows.count) % pixels != 0) return;
        T* const image = sums + rows.first / pixels * channels;
        for (std::int64_t c = 0; c < channels; ++c) image[c] = static_cast<T>(total[c] * scale);
      });
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

namespace {

/// Calls `body(share of the rows, worker)` for each of the epilogue's workers.
void share_rows(std::int64_t rows, Epilogue& epilogue, FunctionRef<void(Range, int)> body) {
  if (epilogue.channels == 0) return;
  const int workers = worker_count(rows, kElementGrain / epilogue.channels);
  epilogue.expect_workers(workers);
  run_workers(workers, [&](int worker) { body(share(rows, worker, workers), worker); });
}

}  // namespace

void transfer_rows(std::int64_t rows, const Prologue& source, Epilogue& epilogue,
                   std::int64_t first_channel) {
  with_floating(source.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(transfer_share<T>);
    share_rows(rows, epilogue, [&](Range share, int worker) {
      run(share, source, epilogue, first_channel, worker);
    });
  });
}

void sum_images(ImageRows size, const Prologue& source, const Prologue* factor, double scale,
                void* sums) {
  if (source.channels == 0) return;
  with_floating(source.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(sum_share<T>);
    parallel_for(size.images, kElementGrain / (size.pixels * source.channels), [&](Range images) {
      run(images, size.pixels, source, factor, scale, static_cast<T*>(sums));
    });
  });
}

void spread_images(ImageRows size, DType dtype, const void* values, Epilogue& epilogue) {
  with_floating(dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(spread_share<T>);
    share_rows(size.images * size.pixels, epilogue, [&](Range share, int worker) {
      run(share, size.pixels, static_cast<const T*>(values), epilogue, worker);
    });
  });
}

}  // namespace linnet::kernels
#endif
