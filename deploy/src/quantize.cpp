// Chooses the calibration, and the layers that stay in float, by what each does to the outputs.
#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/quantize.h>
#include <linnet/reduction.h>
#include <linnet/session.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>

#include "core/src/check.h"
#include "core/src/strides.h"
#include "deploy/src/to_int8.h"
#include "deploy/src/validate.h"

namespace linnet::deploy {
namespace {

// Ranking runs the graph once for each layer, so it takes only this many input values.
constexpr std::int64_t kRankingValues = 1 << 22;

double divergence_of(const Tensor& given, const Tensor& expected) {
  const Tensor truth = expected.to(DType::Float64);
  if (truth.dim() == 2 && truth.size(1) > 1) {
    const Tensor gaps = log_softmax(truth, 1) - log_softmax(given.to(DType::Float64), 1);
    return mean(sum(softmax(truth, 1) * gaps, {1})).item<double>();
  }
  const auto variance = var(truth, {}, {.correction = 0}).item<double>();
  return mean(pow(given - truth, 2)).item<double>() / std::max(variance, 1e-30);
}

class Search {
 public:
  Search(const Graph& graph, const Tensor& samples, const QuantizeOptions& options)
      : nodes_(nodes_of(graph)),
        options_(options),
        samples_(samples),
        expected_(Session(graph)(samples)) {
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      if (nodes_[i].is_weighted() && can_read_bytes(nodes_, nodes_[i])) layers_.insert(i);
    }
    for (const std::string& name : options.float_layers) {
      const auto named = [&](const Node& node) { return node.is_weighted() && node.layer == name; };
      if (std::none_of(nodes_.begin(), nodes_.end(), named)) {
        fail("quantize: there is no convolution or linear layer named \"{}\"", name);
      }
      std::erase_if(layers_, [&](int layer) { return named(nodes_[layer]); });
    }
    seen_ = observe(nodes_, samples, options);
  }

  Quantized run() {
    const bool by_percentile = options_.calibration != Calibration::MinMax;
    Quantized best = attempt(by_percentile ? Calibration::Percentile : Calibration::MinMax);
    if (options_.calibration == Calibration::Auto) {
      Quantized other = attempt(Calibration::MinMax);
      if (other.divergence < best.divergence) best = std::move(other);
    }
    if (!(best.divergence > options_.tolerance)) return best;

    // Each layer's harm is taken to add to the others'. One that does little is not worth a float.
    const std::vector<std::pair<double, int>> ranking = rank_layers(best.calibration);
    double harm_left = 0;
    for (const auto& [harm, layer] : ranking) harm_left += harm;
    const double least_harm = harm_left / static_cast<double>(ranking.size()) / 8;
    const double allowed_harm = harm_left * options_.tolerance / best.divergence;
    double room = options_.max_float_share * weights_in(layers_);
    for (const auto& [harm, layer] : ranking) {
      if (harm_left <= allowed_harm || harm < least_harm) break;
      if (weights_in({layer}) > room) continue;
      room -= weights_in({layer});
      harm_left -= harm;
      layers_.erase(layer);
    }
    Quantized mixed = attempt(best.calibration);
    return mixed.divergence < best.divergence ? mixed : best;
  }

 private:
  Graph with_int8(const std::set<int>& layers, Calibration calibration) const {
    return to_int8(nodes_, layers,
                   calibration == Calibration::MinMax ? seen_.extremes : seen_.percentiles,
                   seen_.channel_means);
  }

  Quantized attempt(Calibration calibration) const {
    Quantized result = {with_int8(layers_, calibration), calibration};
    result.divergence = divergence_of(Session(result.graph)(samples_), expected_);
    for (const Node& node : nodes_of(result.graph)) {
      if (!node.is_weighted() && node.op != "conv_transpose") continue;
      ++result.layers;
      if (!node.has_int8_weight()) result.float_layers.push_back(node.layer);
    }
    return result;
  }

  /// The divergence with each layer alone in int8, largest first.
  std::vector<std::pair<double, int>> rank_layers(Calibration calibration) const {
    const std::int64_t count =
        std::max<std::int64_t>(kRankingValues / element_count(nodes_[0].shape), 8);
    const Tensor samples = slice(samples_, 0, 0, count);
    const Tensor expected = slice(expected_, 0, 0, count * nodes_.back().shape[0]);
    std::vector<std::pair<double, int>> ranking;
    for (const int layer : layers_) {
      ranking.emplace_back(
          divergence_of(Session(with_int8({layer}, calibration))(samples), expected), layer);
      if (options_.on_progress)
        options_.on_progress("Ranking layers", std::ssize(ranking), std::ssize(layers_));
    }
    std::sort(ranking.rbegin(), ranking.rend());
    return ranking;
  }

  double weights_in(const std::set<int>& layers) const {
    std::int64_t count = 0;
    for (const int layer : layers) count += nodes_[nodes_[layer].inputs[1]].constant.numel();
    return static_cast<double>(count);
  }

  const Nodes& nodes_;
  const QuantizeOptions& options_;
  Tensor samples_;
  Tensor expected_;
  std::set<int> layers_;  // Those in int8.
  Observations seen_;
};

}  // namespace

std::string_view to_string(Calibration calibration) {
  return calibration == Calibration::Auto     ? "auto"
         : calibration == Calibration::MinMax ? "minmax"
                                              : "percentile";
}

Quantized quantize(const Graph& graph, const Tensor& samples, const QuantizeOptions& options) {
  if (graph.is_quantized()) fail("quantize: the model is already in int8");
  check_defined("quantize", "the samples", samples);
  if (samples.numel() == 0) fail("quantize: there are no samples");
  if (!(options.percentile > 50 && options.percentile <= 100 && options.tolerance >= 0 &&
        options.max_float_share >= 0)) {
    fail(
        "quantize: percentile is {}, tolerance {} and max_float_share {}, but the first must be in "
        "(50, 100] and the others 0 or more",
        options.percentile, options.tolerance, options.max_float_share);
  }
  const NoGrad no_grad;
  return Search(graph, samples, options).run();
}

}  // namespace linnet::deploy
