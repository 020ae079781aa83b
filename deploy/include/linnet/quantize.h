#pragma once

#include <linnet/graph.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::deploy {

/// How the range of each activation is chosen.
enum class Calibration {
  Auto,        ///< Whichever of the others changes the outputs less.
  MinMax,      ///< All the values seen.
  Percentile,  ///< All but the rarest at each end, by a histogram.
};

/// "auto", "minmax" or "percentile".
std::string_view to_string(Calibration calibration);

struct QuantizeOptions {
  Calibration calibration = Calibration::Auto;
  double percentile = 99.999;
  /// While `Quantized::divergence` is above this, the most sensitive layers stay in float, up to
  /// `max_float_share` of the weights, and then the ops between the layers do.
  double tolerance = 0.005;
  double max_float_share = 0.025;
  std::vector<std::string> float_layers = {};  ///< Names of layers that stay in float regardless.
  /// It may throw to give up.
  std::function<void(std::string_view stage, std::int64_t done, std::int64_t total)> on_progress =
      {};
  bool softmax_outputs = true;  ///< Whether a softmax is to follow an output of [N, classes].
};

struct Quantized {
  Graph graph;
  Calibration calibration = Calibration::MinMax;
  std::int64_t layers = 0;  ///< Convolutions and linear layers, in either precision.
  std::vector<std::string> float_layers = {};
  std::int64_t float_joins = 0;  ///< The sums, gates and pools between layers that stay in float.
  /// Of the outputs from the float graph's, on the samples: for logits [N, classes] the mean KL
  /// divergence of their softmax, and otherwise the squared error as a share of the variance.
  double divergence = 0;
};

/// Post-training quantisation: int8 weights with a scale for each output channel, and uint8
/// activations whose ranges are measured on `samples`, a batch of a few hundred typical inputs.
Quantized quantize(const Graph& graph, const Tensor& samples, const QuantizeOptions& options = {});

/// For a graph of several inputs: a batch of samples for each. The divergence of several outputs is
/// the largest.
Quantized quantize(const Graph& graph, const std::vector<Tensor>& samples,
                   const QuantizeOptions& options = {});

}  // namespace linnet::deploy
