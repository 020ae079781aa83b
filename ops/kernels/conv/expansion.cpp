#include "ops/kernels/conv/expansion.h"

#include <functional>
#include <optional>

#include "core/internal/dispatch.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/conv/expansion.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

constexpr std::int64_t kTileRows = 96;

/// A tile of x less a centre, and a column of ones after it.
template <typename T>
class CentredTile {
 public:
  CentredTile(const Prologue& input, Prefetcher& prefetcher)
      : reader_(input, prefetcher),
        pitch_(tile_pitch<T>(input.channels + 1)),
        scratch_((kTileRows + 1) * pitch_) {}

  const Reader<T>& reader() const { return reader_; }
  /// Of each column of the latest tile.
  T* sums() const { return scratch_.data() + kTileRows * pitch_; }

  Tile<T> load(Range rows, const T* centre) const {
    const std::int64_t channels = reader_.channels();
    const std::int64_t pitch = pitch_;
    T* const gaps = scratch_.data();
    const Tile<T> tile = reader_.view({rows.begin, rows.size()}, {0, channels}, gaps, pitch);
    for (std::int64_t c = 0; c < channels; c += kLanes<T>) {
      const FirstLanes<T> lanes(channels - c);
      const Vec<T> middle = lanes.load(centre + c);
      Vec<T> sum = splat<T>(0);
      for (std::int64_t row = 0; row < rows.size(); ++row) {
        const Vec<T> gap = hn::Sub(lanes.load(tile.data + row * tile.pitch + c), middle);
        store(gap, gaps + row * pitch + c);
        sum = hn::Add(sum, gap);
      }
      store(sum, sums() + c);
    }
    for (std::int64_t row = 0; row < rows.size(); ++row) gaps[row * pitch + channels] = 1;
    return {gaps, pitch};
  }

 private:
  Reader<T> reader_;
  std::int64_t pitch_;
  Scratch<T> scratch_;
};

/// Calls `visit(tile, the next)`.
template <typename Visit>
void for_each_tile(Range rows, const Visit& visit) {
  const auto from = [&](std::int64_t row) {
    return Range{row, std::min(row + kTileRows, rows.end)};
  };
  for (Range tile = from(rows.begin); tile.size() > 0; tile = from(tile.end)) {
    visit(tile, from(tile.end));
  }
}

/// No share is empty.
inline Partition partition_rows(std::int64_t rows) {
  constexpr double kRowsPerRound = 8192;
  const int threads = worker_count(rows, kTileRows);
  if (threads == 1) return {};
  return {threads, affordable_rounds(static_cast<double>(rows) / threads, kRowsPerRound)};
}

/// Adds up what `work(share of the rows, worker)` returns, in order.
template <typename Work>
std::vector<double> sum_shares(std::int64_t rows, Partition partition, const Work& work) {
  const int workers = partition.workers();
  std::vector<std::vector<double>> parts(workers);
  run_workers(workers,
              [&](int worker) { parts[worker] = work(partition.share(rows, worker), worker); });
  for (int worker = 1; worker < workers; ++worker) {
    std::ranges::transform(parts[0], parts[worker], parts[0].begin(), std::plus());
  }
  return std::move(parts[0]);
}

/// [C + 1, C]: the sums of products about `origin`, and then the plain sums. A tile is summed in T
/// about the mean of the one before, or the first about its own, where little cancels.
template <typename T>
std::vector<double> sum_products(Range rows, const Prologue& input, const T* origin) {
  const std::int64_t channels = input.channels;
  const std::int64_t width = panel_width<T>(channels);
  Prefetcher prefetcher;
  const CentredTile<T> centred(input, prefetcher);
  const Scratch<T> scratch(channels * channels);
  T* const products = scratch.data();
  const T* const sums = centred.sums();
  std::vector<T> pivot(channels);
  std::vector<double> shift(channels);
  std::vector<double> totals((channels + 1) * channels);
  const std::int64_t first_rows = std::min(kTileRows, rows.size());
  centred.load({rows.begin, rows.begin + first_rows}, origin);
  for (std::int64_t c = 0; c < channels; ++c) {
    pivot[c] = origin[c] + sums[c] / static_cast<T>(first_rows);
  }
  for_each_tile(rows, [&](Range tile, Range next) HWY_ATTR {
    prefetcher.clear();
    centred.reader().prefetch(next);
    prefetcher.spread_over(tile.size() * channels * ceil_div(channels, kLanes<T>));
    const Tile<T> gaps = centred.load(tile, pivot.data());
    gemm<T>({channels, channels, tile.size()}, {gaps.data, 1, gaps.pitch},
            {gaps.data, gaps.pitch, width}, {products, channels, width}, false, prefetcher);
    const auto count = static_cast<double>(tile.size());
    for (std::int64_t c = 0; c < channels; ++c) shift[c] = double{pivot[c]} - origin[c];
    for (std::int64_t i = 0; i < channels; ++i) {
      const double own_shift = shift[i];
      const double sum = sums[i] + count * own_shift;
      for (std::int64_t j = 0; j < channels; ++j) {
        totals[i * channels + j] +=
            products[i * channels + j] + sum * shift[j] + own_shift * sums[j];
      }
      totals[channels * channels + i] += sum;
      pivot[i] += sums[i] / static_cast<T>(count);
    }
  });
  return totals;
}

template <typename T>
Covariance find_covariance(std::int64_t rows, const Prologue& input) {
  const std::int64_t channels = input.channels;
  std::vector<T> origin(channels);
  Prefetcher idle;
  Reader<T>(input, idle).load({0, 1}, {0, channels}, origin.data(), channels);
  const std::vector<double> totals = sum_shares(
      rows, partition_rows(rows),
      [&](Range own, int /*worker*/) { return sum_products(own, input, origin.data()); });
  const double* const sums = totals.data() + channels * channels;
  Covariance result;
  for (std::int64_t i = 0; i < channels; ++i) {
    const double offset = sums[i] / static_cast<double>(rows);
    result.mean.push_back(origin[i] + offset);
    for (std::int64_t j = 0; j < channels; ++j) {
      result.scatter.push_back(totals[i * channels + j] - offset * sums[j]);
    }
  }
  return result;
}

template <typename T>
std::vector<double> backward_share(Range rows, int worker, const ExpansionBackward& call) {
  const std::int64_t narrow = call.input.channels;
  const std::int64_t wide = call.gradient.channels;
  const std::int64_t width = panel_width<T>(narrow);
  const std::int64_t pitch = tile_pitch<T>(narrow);
  Prefetcher prefetcher;
  const CentredTile<T> centred(call.input, prefetcher);
  const Reader<T> gradient(call.gradient, prefetcher);
  std::optional<Writer<T>> writer;
  if (call.epilogue != nullptr) writer.emplace(*call.epilogue, worker, prefetcher);
  const Scratch<T> gradient_tile(gradient.template is_tile_of<T>() ? 0 : kTileRows * wide);
  const Scratch<T> result(kTileRows * pitch);
  const Scratch<T> products(wide * narrow);
  for_each_tile(rows, [&](Range tile, Range next) {
    prefetcher.clear();
    centred.reader().prefetch(next);
    gradient.prefetch(next);
    if (writer) writer->prefetch(next);
    prefetcher.spread_over(((call.wants_products ? wide : 0) + (writer ? wide + narrow : 0)) *
                           tile.size() * ceil_div(narrow, kLanes<T>));
    const Tile<T> x = centred.load(tile, static_cast<const T*>(call.centre));
    const Tile<T> g =
        gradient.view({tile.begin, tile.size()}, {0, wide}, gradient_tile.data(), wide);
    if (writer) {
      const T* const weight = static_cast<const T*>(call.weight);
      const Panels<T> sums = {result.data(), pitch, width};
      gemm<T>({tile.size(), narrow, wide}, {g.data, g.pitch, 1}, {weight, call.pitch, width}, sums,
              false, prefetcher);
      gemm<T>({tile.size(), narrow, narrow + 1}, {x.data, x.pitch, 1},
              {weight + wide * call.pitch, call.pitch, width}, sums, true, prefetcher);
      writer->store({tile.begin, tile.size()}, {result.data(), pitch});
    }
    if (!call.wants_products) return;
    gemm<T>({wide, narrow, tile.size()}, {g.data, 1, g.pitch}, {x.data, x.pitch, width},
            {products.data(), narrow, width}, tile.begin > rows.begin, prefetcher);
  });
  return {products.data(), products.data() + (call.wants_products ? wide * narrow : 0)};
}

template <typename T>
std::vector<double> run_backward(const ExpansionBackward& call) {
  const Partition partition = partition_rows(call.rows);
  if (call.epilogue != nullptr) {
    call.epilogue->streams = false;  // As for any matrix product.
    call.epilogue->expect_workers(partition.workers());
  }
  return sum_shares(call.rows, partition,
                    [&](Range own, int worker) { return backward_share<T>(own, worker, call); });
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

Covariance covariance_of(std::int64_t rows, const Prologue& input) {
  return with_floating(
      input.dtype, [&]<typename T>() { return LINNET_DISPATCH(find_covariance<T>)(rows, input); });
}

std::vector<double> expansion_backward(const ExpansionBackward& call) {
  return with_floating(call.input.dtype,
                       [&]<typename T>() { return LINNET_DISPATCH(run_backward<T>)(call); });
}

}  // namespace linnet::kernels
#endif
