#include "deploy/src/calibrate.h"

#include <linnet/arithmetic.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "deploy/src/evaluate.h"

namespace linnet::deploy {
namespace {

class Histogram {
 public:
  explicit Histogram(ValueRange range)
      : range_(range), width_(std::max((range.high - range.low) / kBins, 1e-30F)) {}

  void add(const Tensor& result) {
    const Tensor dense = is_dense(result) ? result : result.clone();
    const float per_width = 1 / width_;
    std::for_each_n(dense.data<float>(), dense.numel(), [&](float value) {
      ++counts_[static_cast<std::size_t>(
          std::clamp((value - range_.low) * per_width, 0.F, kBins - 1))];
    });
    total_ += dense.numel();
  }

  /// The range without the bins at each end that together hold up to `share` of the values.
  ValueRange trimmed(double share) const {
    const auto cut = [&](auto bin) {
      float bins = 0;
      for (std::int64_t seen = *bin;
           static_cast<double>(seen) < share * static_cast<double>(total_); seen += *++bin)
        ++bins;
      return bins * width_;
    };
    return {std::min(range_.low + cut(counts_.begin()), 0.F),
            std::max(range_.high - cut(counts_.rbegin()), 0.F)};
  }

 private:
  static constexpr float kBins = 2048;

  ValueRange range_;
  float width_;
  std::vector<std::int64_t> counts_ = std::vector<std::int64_t>(static_cast<std::size_t>(kBins));
  std::int64_t total_ = 0;
};

void run_samples(const Nodes& nodes, const Tensors& samples, std::string_view stage,
                 const QuantizeOptions& options,
                 const std::function<void(int, const Tensor&)>& visit) {
  const std::int64_t batch = std::max<std::int64_t>((1 << 17) / element_count(nodes[0].shape), 1);
  const std::int64_t count = samples[0].size(0);
  for (std::int64_t first = 0; first < count; first += batch) {
    run_nodes(nodes, some_samples(samples, first, first + batch),
              [&](int node, const Tensor& result) {
                if (is_floating(result.dtype())) visit(node, result);
              });
    if (options.on_progress) options.on_progress(stage, std::min(first + batch, count), count);
  }
}

}  // namespace

Tensors some_samples(Tensors samples, std::int64_t begin, std::int64_t end) {
  for (Tensor& batch : samples) batch = slice(batch, 0, begin, end);
  return samples;
}

std::vector<Observation> observe(const Nodes& nodes, const Tensors& samples,
                                 const QuantizeOptions& options) {
  std::vector<Observation> all(nodes.size());
  for (int layer = 0; layer < std::ssize(nodes); ++layer) {
    if (!nodes[layer].is_weighted()) continue;
    for (const int node : {layer, nodes[layer].inputs[0]}) {
      all[node].means = all[node].lows = all[node].highs = zeros({nodes[node].shape[1]});
    }
  }
  run_samples(nodes, samples, "Measuring ranges", options, [&](int node, const Tensor& result) {
    Observation& seen = all[node];
    Tensor lows = result;
    Tensor highs = result;
    if (seen.means.defined()) {
      const std::vector axes = result.dim() == 4 ? std::vector{0, 2, 3} : std::vector{0};
      seen.means = seen.means + mean(result, axes) * result.size(0) /
                                    (samples[0].size(0) * nodes[node].shape[0]);
      lows = seen.lows = minimum(seen.lows, min(result, axes));
      highs = seen.highs = maximum(seen.highs, max(result, axes));
    }
    const auto low = min(lows).item<float>();
    const auto high = max(highs).item<float>();
    if (std::isnan(low) || (seen.means.defined() && !std::isfinite(high - low))) {
      fail("quantize: {} {} gives NaN or infinite values", nodes[node].op->name, nodes[node].layer);
    }
    seen.extremes = {std::min(seen.extremes.low, std::max(low, -1e30F)),
                     std::max(seen.extremes.high, std::min(high, 1e30F))};
  });
  if (options.calibration == Calibration::MinMax) return all;

  std::vector<Histogram> histograms;
  histograms.reserve(all.size());
  for (const Observation& seen : all) histograms.emplace_back(seen.extremes);
  run_samples(nodes, samples, "Filling histograms", options,
              [&](int node, const Tensor& result) { histograms[node].add(result); });
  for (std::size_t node = 0; node < all.size(); ++node) {
    all[node].percentiles = histograms[node].trimmed(1 - options.percentile / 100);
  }
  return all;
}

}  // namespace linnet::deploy
