// Chooses the calibration, and the layers that stay in float, by what each does to the outputs.
#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/quantize.h>
#include <linnet/reduction.h>
#include <linnet/session.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "deploy/src/to_int8.h"

namespace linnet::deploy {
namespace {

// Ranking runs the graph once for each layer, so it takes only this many input values.
constexpr std::int64_t kRankingValues = 1 << 22;

double divergence_of(const Tensor& given, const Tensor& expected, bool has_softmax) {
  if (!is_floating(expected.dtype()))
    return mean((given != expected).to(DType::Float64)).item<double>();
  const Tensor truth = expected.to(DType::Float64);
  if (has_softmax && truth.dim() == 2 && truth.size(1) > 1) {
    const Tensor gaps = log_softmax(truth, 1) - log_softmax(given.to(DType::Float64), 1);
    return mean(sum(softmax(truth, 1) * gaps, {1})).item<double>();
  }
  const auto variance = var(truth, {}, {.correction = 0}).item<double>();
  return mean(pow(given - truth, 2)).item<double>() / std::max(variance, 1e-30);
}

double divergence_of(const Tensors& given, const Tensors& expected,
                     const QuantizeOptions& options) {
  double largest = divergence_of(given[0], expected[0], options.softmax_outputs);
  for (std::size_t i = 1; i < given.size(); ++i) {
    largest = std::max(largest, divergence_of(given[i], expected[i], options.softmax_outputs));
  }
  return largest;
}

/// A sum, gate or pool that could run on bytes.
bool is_join(const Nodes& nodes, const Node& node) {
  return node.rules().on_bytes != nullptr && int8_rule(nodes, node) != Int8Rule::None;
}

class Search {
 public:
  Search(const Graph& graph, const Tensors& samples, const QuantizeOptions& options)
      : nodes_(nodes_of(graph)),
        options_(options),
        samples_(samples),
        expected_(Session(graph).run(samples)) {
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      if (int8_rule(nodes_, nodes_[i]) != Int8Rule::None) chosen_.insert(i);
    }
    for (const std::string& name : options.float_layers) {
      const auto named = [&](const Node& node) { return node.is_weighted() && node.layer == name; };
      if (std::none_of(nodes_.begin(), nodes_.end(), named)) {
        fail("quantize: there is no convolution or linear layer named \"{}\"", name);
      }
      std::erase_if(chosen_, [&](int layer) { return named(nodes_[layer]); });
    }
    seen_ = observe(nodes_, samples, options);
  }

  Quantized run() {
    Quantized best = best_attempt();
    for (const auto remedy : {&Search::drop_sensitive_layers, &Search::drop_joins}) {
      if (!(best.divergence > options_.tolerance)) break;
      (this->*remedy)();
      Quantized next = best_attempt();
      if (next.divergence < best.divergence) best = std::move(next);
    }
    return best;
  }

 private:
  Calibration first_calibration() const {
    return options_.calibration == Calibration::Auto ? Calibration::Percentile
                                                     : options_.calibration;
  }

  Quantized best_attempt() const {
    Quantized first = attempt(first_calibration());
    if (options_.calibration != Calibration::Auto) return first;
    Quantized second = attempt(Calibration::MinMax);
    return second.divergence < first.divergence ? second : first;
  }

  /// A gate, above all, may shut off huge values that take up the whole int8 range of its input.
  void drop_joins() {
    std::erase_if(chosen_, [&](int node) { return is_join(nodes_, nodes_[node]); });
  }

  /// Each layer's harm is taken to add to the others'. One that does little is not worth a float.
  void drop_sensitive_layers() {
    std::vector<int> layers;
    std::copy_if(chosen_.begin(), chosen_.end(), std::back_inserter(layers),
                 [&](int node) { return nodes_[node].is_weighted(); });
    const std::vector<std::pair<double, int>> ranking = rank_layers(layers);
    double harm_left = 0;
    double room = 0;
    for (const auto& [harm, layer] : ranking) {
      harm_left += harm;
      room += options_.max_float_share * weights_in(layer);
    }
    const double least_harm = options_.tolerance / static_cast<double>(ranking.size());
    for (const auto& [harm, layer] : ranking) {
      if (harm_left <= options_.tolerance / 2 || harm < least_harm) break;
      if (weights_in(layer) > room) continue;
      room -= weights_in(layer);
      harm_left -= harm;
      chosen_.erase(layer);
    }
  }

  Quantized attempt(Calibration calibration) const {
    Quantized result = {to_int8(nodes_, chosen_, seen_, calibration), calibration};
    result.divergence = divergence_of(Session(result.graph).run(samples_), expected_, options_);
    for (const Node& node : nodes_of(result.graph)) {
      if (!node.stage.quant && is_join(nodes_of(result.graph), node)) ++result.float_joins;
      if (!node.is_layer()) continue;
      ++result.layers;
      if (!node.has_int8_weight()) result.float_layers.push_back(node.layer);
    }
    return result;
  }

  /// The divergence with each layer alone in int8, largest first.
  std::vector<std::pair<double, int>> rank_layers(const std::vector<int>& layers) const {
    const std::int64_t count =
        std::max<std::int64_t>(kRankingValues / element_count(nodes_[0].shape), 8);
    const Tensors samples = some_samples(samples_, 0, count);
    Tensors expected = expected_;
    for (Tensor& output : expected) {
      output = slice(output, 0, 0, count * output.size(0) / samples_[0].size(0));
    }
    std::vector<std::pair<double, int>> ranking;
    for (const int layer : layers) {
      ranking.emplace_back(
          divergence_of(Session(to_int8(nodes_, {layer}, seen_, first_calibration())).run(samples),
                        expected, options_),
          layer);
      if (options_.on_progress)
        options_.on_progress("Ranking layers", std::ssize(ranking), std::ssize(layers));
    }
    std::sort(ranking.rbegin(), ranking.rend());
    return ranking;
  }

  double weights_in(int layer) const {
    return static_cast<double>(nodes_[nodes_[layer].inputs[1]].constant.numel());
  }

  const Nodes& nodes_;
  const QuantizeOptions& options_;
  Tensors samples_;
  Tensors expected_;
  std::set<int> chosen_;  // The nodes for int8.
  std::vector<Observation> seen_;
};

}  // namespace

std::string_view to_string(Calibration calibration) {
  return calibration == Calibration::Auto     ? "auto"
         : calibration == Calibration::MinMax ? "minmax"
                                              : "percentile";
}

Quantized quantize(const Graph& graph, const Tensor& samples, const QuantizeOptions& options) {
  return quantize(graph, Tensors{samples}, options);
}

Quantized quantize(const Graph& graph, const Tensors& samples, const QuantizeOptions& options) {
  if (graph.is_quantized()) fail("quantize: the model is already in int8");
  for (const Tensor& batch : samples) {
    check_defined("quantize", "the samples", batch);
    if (batch.numel() == 0) fail("quantize: there are no samples");
  }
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
