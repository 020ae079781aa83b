#pragma once

#include <linnet/graph.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::deploy {

/// How `quantize` chooses the range of each activation.
enum class Calibration {
  Auto,        ///< Tries both other methods, and keeps the one that changes the outputs less.
  MinMax,      ///< The range covers all the values seen.
  Percentile,  ///< The range leaves out the rarest values at each end, by a histogram.
};

/// Returns "auto", "minmax" or "percentile".
std::string_view to_string(Calibration calibration);

/// The options of `quantize`.
struct QuantizeOptions {
  Calibration calibration = Calibration::Auto;  ///< How the range of each activation is chosen.
  /// The percentile at which `Calibration::Percentile` cuts each end of a range, in (50, 100].
  double percentile = 99.999;
  /// The `Quantized::divergence` to aim for. While it is higher, the most sensitive layers stay in
  /// float, up to `max_float_share` of the weights, and then the ops between the layers do.
  double tolerance = 0.005;
  /// The largest share of the weights that may stay in float in order to meet the `tolerance`.
  double max_float_share = 0.025;
  std::vector<std::string> float_layers = {};  ///< The names of layers that always stay in float.
  /// An optional function that is told of the progress of each stage. It may throw to cancel.
  std::function<void(std::string_view stage, std::int64_t done, std::int64_t total)> on_progress =
      {};
  /// Whether an output [N, classes] holds logits for a softmax, and so is compared by KL
  /// divergence.
  bool softmax_outputs = true;
};

/// The result of `quantize`: the int8 graph, and how it was made.
struct Quantized {
  Graph graph;                                    ///< The quantised graph.
  Calibration calibration = Calibration::MinMax;  ///< The calibration method that was used.
  std::int64_t layers = 0;  ///< The number of convolutions and linear layers, in int8 or float.
  std::vector<std::string> float_layers = {};  ///< The names of the layers that stay in float.
  /// The number of sums, gates and pools between the layers that stay in float.
  std::int64_t float_joins = 0;
  /// How far the outputs are from the float graph's, on the samples. For logits [N, classes] it is
  /// the mean KL divergence of their softmax, for indices and masks the share of elements that
  /// changed, and otherwise the squared error as a share of the variance.
  double divergence = 0;
};

/// Quantises a graph after training, to int8 weights with a scale for each output channel and uint8
/// activations. Their ranges are measured on `samples`, a batch of a few hundred typical inputs.
Quantized quantize(const Graph& graph, const Tensor& samples, const QuantizeOptions& options = {});

/// Quantises a graph of several inputs to int8, with a batch of typical samples for each input. The
/// divergence of several outputs is the largest of theirs.
Quantized quantize(const Graph& graph, const std::vector<Tensor>& samples,
                   const QuantizeOptions& options = {});

}  // namespace linnet::deploy
