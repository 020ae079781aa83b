#include "ops/src/kernels/rows.h"

#include "core/src/dispatch.h"
#include "core/src/pool.h"
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/rows.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Reads rows in tiles that stay in the L1 cache.
template <typename T>
class TileStream {
 public:
  explicit TileStream(const Source& source)
      : reader_(source, idle_),
        pitch_(tile_pitch<T>(source.channels)),
        tile_rows_(std::clamp<std::int64_t>(2048 / pitch_, 16, 128)),
        scratch_(tile_rows_ * pitch_) {}

  template <typename Visit>
  void for_each_tile(Range rows, const Visit& visit) const {
    for (std::int64_t row = rows.begin; row < rows.end; row += tile_rows_) {
      visit(Rows{row, std::min(tile_rows_, rows.end - row)});
    }
  }

  Tile<T> view(Rows rows) const {
    return reader_.view(rows, {0, reader_.channels()}, scratch_.data(), pitch_);
  }

  void load(Rows rows, T* to) const {
    reader_.load(rows, {0, reader_.channels()}, to, reader_.channels());
  }

  std::int64_t tile_values() const { return tile_rows_ * pitch_; }

 private:
  Prefetcher idle_;  // The hardware follows a plain stream by itself.
  Reader<T> reader_;
  std::int64_t pitch_;
  std::int64_t tile_rows_;
  Scratch<T> scratch_;
};

/// to = combine(a, b), over `rows` rows of `channels`.
template <typename T, typename Combine>
HWY_INLINE void combine_tiles(std::int64_t rows, std::int64_t channels, Tile<T> a, Tile<T> b, T* to,
                              const Combine& combine) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t c = 0; c < channels; c += kLanes<T>) {
      const FirstLanes<T> lanes(channels - c);
      lanes.store(
          combine(lanes.load(a.data + row * a.pitch + c), lanes.load(b.data + row * b.pitch + c)),
          to + row * channels + c);
    }
  }
}

/// Writes rows that are formed in the sink itself, or in a tile on their way to a narrow one.
template <typename T>
class RowTarget {
 public:
  RowTarget(Sink& sink, int worker, std::int64_t tile_values)
      : writer_(sink, worker, idle_),
        channels_(sink.channels),
        tile_(sink.narrow ? tile_values : 0) {}

  void store(Rows rows, Tile<T> tile) { writer_.store(rows, tile); }

  template <typename Form>
  void write(Rows rows, const Form& form) {
    T* const to = writer_.has_rows() ? writer_.row(rows.first) : tile_.data();
    form(to);
    store(rows, {to, channels_});
  }

 private:
  Prefetcher idle_;
  Writer<T> writer_;
  std::int64_t channels_;
  Scratch<T> tile_;
};

template <typename T>
void transfer_share(Range share, const Source& source, const Source* addend, Sink& sink,
                    int worker) {
  const TileStream<T> stream(source);
  const TileStream<T> addends(addend != nullptr ? *addend : source);
  RowTarget<T> target(sink, worker, stream.tile_values());
  stream.for_each_tile(share, [&](Rows rows) HWY_ATTR {
    if (addend == nullptr && sink.gather != Gather::Nothing)
      return target.store(rows, stream.view(rows));
    target.write(rows, [&](T* to) HWY_ATTR {
      if (addend == nullptr) return stream.load(rows, to);
      combine_tiles(rows.count, sink.channels, stream.view(rows), addends.view(rows), to,
                    [](Vec<T> a, Vec<T> b) HWY_ATTR { return hn::Add(a, b); });
    });
  });
}

template <typename T>
void sum_share(Range images, std::int64_t pixels, const Source& source, const Source* factor,
               double scale, T* sums) {
  const std::int64_t channels = source.channels;
  const TileStream<T> stream(source);
  const TileStream<T> factors(factor != nullptr ? *factor : source);
  std::vector<T> part(round_up(channels, kLanes<T>));
  std::vector<double> total(channels);
  for (std::int64_t image = images.begin; image < images.end; ++image) {
    std::fill(total.begin(), total.end(), 0);
    stream.for_each_tile({image * pixels, (image + 1) * pixels}, [&](Rows rows) HWY_ATTR {
      const Tile<T> a = stream.view(rows);
      const Tile<T> b = factor != nullptr ? factors.view(rows) : a;
      for (std::int64_t c = 0; c < channels; c += kLanes<T>) {
        const FirstLanes<T> lanes(channels - c);
        Vec<T> sum = splat<T>(0);
        for (std::int64_t row = 0; row < rows.count; ++row) {
          const Vec<T> value = lanes.load(a.data + row * a.pitch + c);
          sum = factor != nullptr ? hn::MulAdd(value, lanes.load(b.data + row * b.pitch + c), sum)
                                  : hn::Add(value, sum);
        }
        store(sum, &part[c]);
      }
      for (std::int64_t c = 0; c < channels; ++c) total[c] += part[c];
    });
    for (std::int64_t c = 0; c < channels; ++c) {
      sums[image * channels + c] = static_cast<T>(total[c] * scale);
    }
  }
}

template <typename T>
void gate_share(Range share, std::int64_t pixels, const Source& source, const T* gates,
                Sink& sink) {
  const std::int64_t channels = source.channels;
  const TileStream<T> stream(source);
  RowTarget<T> target(sink, 0, stream.tile_values());
  for (std::int64_t image = share.begin / pixels; image * pixels < share.end; ++image) {
    const Range part = {std::max(share.begin, image * pixels),
                        std::min(share.end, (image + 1) * pixels)};
    stream.for_each_tile(part, [&](Rows rows) HWY_ATTR {
      target.write(rows, [&](T* to) HWY_ATTR {
        combine_tiles(rows.count, channels, stream.view(rows), {gates + image * channels, 0}, to,
                      [](Vec<T> a, Vec<T> b) HWY_ATTR { return hn::Mul(a, b); });
      });
    });
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void transfer_rows(std::int64_t rows, const Source& source, const Source* addend, Sink& sink) {
  if (source.channels == 0) return;
  const int workers = worker_count(rows, kElementGrain / source.channels);
  sink.expect_workers(workers);
  with_floating(source.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(transfer_share<T>);
    run_workers(workers, [&](int worker) {
      run(share(rows, worker, workers), source, addend, sink, worker);
    });
  });
}

void sum_images(ImageRows size, const Source& source, const Source* factor, double scale,
                void* sums) {
  if (source.channels == 0) return;
  with_floating(source.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(sum_share<T>);
    parallel_for(size.images, kElementGrain / (size.pixels * source.channels), [&](Range images) {
      run(images, size.pixels, source, factor, scale, static_cast<T*>(sums));
    });
  });
}

void gate_images(ImageRows size, const Source& source, const void* gates, Sink& sink) {
  with_floating(source.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(gate_share<T>);
    parallel_for(size.images * size.pixels, kElementGrain / source.channels, [&](Range rows) {
      run(rows, size.pixels, source, static_cast<const T*>(gates), sink);
    });
  });
}

}  // namespace linnet::kernels
#endif
