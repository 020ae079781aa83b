#include "ops/kernels/norm/covariance.h"

#include <functional>

#include "core/internal/dispatch.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/norm/covariance.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/tile/centred_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

constexpr std::int64_t kTileRows = 96;

/// No share is empty.
inline Partition partition_rows(std::int64_t rows) {
  constexpr double kRowsPerRound = 8192;
  const int threads = worker_count(rows, kTileRows);
  if (threads == 1) return {};
  return {threads, affordable_rounds(static_cast<double>(rows) / threads, kRowsPerRound)};
}

/// [C + 1, C]: the sums of products about `origin`, and then the plain sums. A tile is summed in T
/// about the mean of the one before, or the first about its own, where little cancels.
template <typename T>
std::vector<double> sum_products(Range rows, const Prologue& input, const T* origin) {
  const std::int64_t channels = input.channels;
  const std::int64_t width = panel_width<T>(channels);
  Prefetcher prefetcher;
  const CentredTile<T> centred(input, kTileRows, prefetcher);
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
  for (std::int64_t row = rows.begin; row < rows.end; row += kTileRows) {
    const Range tile = {row, std::min(row + kTileRows, rows.end)};
    prefetcher.clear();
    centred.reader().prefetch({tile.end, std::min(tile.end + kTileRows, rows.end)});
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
  }
  return totals;
}

template <typename T>
Covariance find_covariance(std::int64_t rows, const Prologue& input) {
  const std::int64_t channels = input.channels;
  std::vector<T> origin(channels);
  Prefetcher idle;
  Reader<T>(input, idle).load({0, 1}, {0, channels}, origin.data(), channels);
  const Partition partition = partition_rows(rows);
  std::vector<std::vector<double>> parts(partition.workers());
  run_workers(partition.workers(), [&](int worker) {
    parts[worker] = sum_products(partition.share(rows, worker), input, origin.data());
  });
  std::vector<double>& totals = parts[0];
  for (int worker = 1; worker < partition.workers(); ++worker) {
    std::ranges::transform(totals, parts[worker], totals.begin(), std::plus());
  }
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

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

Covariance covariance_of(std::int64_t rows, const Prologue& input) {
  return with_floating(
      input.dtype, [&]<typename T>() { return LINNET_DISPATCH(find_covariance<T>)(rows, input); });
}

}  // namespace linnet::kernels
#endif
