#include "deploy/src/to_int8.h"

#include <linnet/arithmetic.h>
#include <linnet/indexing.h>

#include <algorithm>

#include "deploy/src/evaluate.h"
#include "deploy/src/rounding.h"

namespace linnet::deploy {
namespace {

/// Whether each node's result leads to an int8 layer, through chosen ops.
std::vector<bool> wanted_as_bytes(const Nodes& nodes, const std::set<int>& chosen) {
  std::vector<bool> wanted(nodes.size());
  for (auto i = static_cast<int>(nodes.size()) - 1; i > 0; --i) {
    const Node& node = nodes[i];
    if (chosen.contains(i) && (node.is_weighted() || wanted[i])) {
      for (const int input : node.inputs) wanted[input] = true;
    }
  }
  return wanted;
}

class Rewriter {
 public:
  Rewriter(const Nodes& nodes, const std::set<int>& chosen, const std::vector<Observation>& seen,
           Calibration calibration)
      : nodes_(nodes),
        seen_(seen),
        calibration_(calibration),
        as_floats_(nodes.size(), -1),
        as_bytes_(as_floats_) {
    // Channels may differ a hundredfold in range. A depthwise layer can undo a factor for each at
    // no cost, so the layer before it stretches each channel over all 256 bytes.
    const std::vector<int> readers = use_counts(nodes);
    for (const int layer : chosen) {
      const int input = nodes[layer].inputs[0];
      const Node& before = nodes[input];
      if (nodes[layer].is_weighted() && before.shape.size() == 4 &&
          nodes[layer].settings.number("groups", 1) == before.shape[1] &&
          nodes[layer].shape[1] == before.shape[1] && readers[input] == 1 && before.is_weighted() &&
          before.int8_form() != Int8Form::Hardsigmoid) {
        stretches_[input] =
            stretched_quant(limited(seen[input].lows, input), limited(seen[input].highs, input));
      }
    }
  }

  bool has_bytes(int node) const { return as_bytes_[node] >= 0; }

  void keep_in_float(int index) {
    Node node = nodes_[index];
    for (int& input : node.inputs) input = converted(input, false);
    as_floats_[index] = append(std::move(node));
  }

  void rewrite(int index, bool gives_bytes) {
    Node node = nodes_[index];
    if (gives_bytes) node.stage.quant = quant_of(index);
    if (node.is_weighted()) {
      rewrite_layer(node, index);
    } else {
      for (int& input : node.inputs) input = converted(input, true);
    }
    if (int8_rule(nodes_, nodes_[index]) == Int8Rule::KeepsQuant)
      node.stage.quant = result[node.inputs[0]].stage.quant;
    (gives_bytes ? as_bytes_ : as_floats_)[index] = append(std::move(node));
  }

  Nodes result;

 private:
  void rewrite_layer(Node& node, int index) {
    const int source = node.inputs[0];
    const Tensor gain = node.stage.quant ? settle_stage(node.stage, index) : ones({node.shape[1]});
    const Tensor undone = factors_of(source);
    const Tensor& weight = nodes_[node.inputs[1]].constant;
    const int input = converted(source, true);
    const Int8Weights rounded = round_weights(
        weight * per_output(stretches_.contains(source) ? gain / undone : gain, weight.dim()),
        nodes_[node.inputs[2]].constant * gain, node.settings.number("groups", 1),
        result[input].stage.quant.value().scale, seen_[source].means * undone);
    node.inputs = {input, constant(rounded.weight), constant(rounded.bias),
                   constant(rounded.scales)};
  }

  /// Completes the stage of a layer that gives bytes, and returns the factor of each channel's
  /// sums.
  Tensor settle_stage(OutputStage& stage, int index) const {
    const Int8Form form = stage.activation.info().int8;
    if (form == Int8Form::InFloat) {
      Tensor unchanged = ones({nodes_[index].shape[1]});
      if (stretches_.contains(index)) stage.stretch = stack({unchanged, factors_of(index)});
      return unchanged;
    }
    if (form == Int8Form::Hardsigmoid) {
      // Each step of the input is one step of the output, so no value is rounded twice.
      stage = {QuantParams{6.F / 254, 127}, stage.activation, QuantParams{1.F / 254, 0}};
    }
    if (form != Int8Form::Hardswish) return factors_of(index);
    // Below -3 a hardswish is 0, so the range before it need only reach that far.
    const Tensor highs = limited(seen_[index].highs, index);
    const StretchedParams inner =
        stretched_quant(full(highs.shape(), -3), maximum(highs, sqrt(6 * highs + 2.25) - 1.5));
    stage.inner_quant = inner.quant;
    stage.stretch = stack({1 / inner.factors, factors_of(index)});
    return inner.factors;
  }

  Tensor limited(const Tensor& values, int index) const {
    const ValueRange range = seen_[index].range(calibration_);
    return clamp(values, range.low, range.high);
  }

  QuantParams quant_of(int index) const {
    return stretches_.contains(index) ? stretches_.at(index).quant
                                      : quant_over(seen_[index].range(calibration_));
  }

  Tensor factors_of(int index) const {
    return stretches_.contains(index) ? stretches_.at(index).factors
                                      : ones({nodes_[index].shape[1]});
  }

  int converted(int index, bool to_bytes) {
    int& known = (to_bytes ? as_bytes_ : as_floats_)[index];
    if (known >= 0) return known;
    const Shape& shape = nodes_[index].shape;
    if (!to_bytes)
      return known = append({.op = &kIdentityOp, .inputs = {as_bytes_[index]}, .shape = shape});
    int floats = as_floats_[index];
    if (stretches_.contains(index)) {
      floats = append({.op = &kMulOp,
                       .inputs = {floats, constant(per_output(factors_of(index), 3))},
                       .shape = shape});
    }
    known = append({.op = &kIdentityOp, .inputs = {floats}, .shape = shape});
    result.back().stage.quant = quant_of(index);
    return known;
  }

  int constant(const Tensor& values) { return append(Node::holding(values)); }

  int append(Node node) {
    result.push_back(std::move(node));
    return static_cast<int>(result.size()) - 1;
  }

  const Nodes& nodes_;
  const std::vector<Observation>& seen_;
  Calibration calibration_;
  std::map<int, StretchedParams> stretches_;
  // For each of `nodes_`, its place in the result in either form, or -1.
  std::vector<int> as_floats_;
  std::vector<int> as_bytes_;
};

}  // namespace

Graph to_int8(const Nodes& nodes, const std::set<int>& chosen, const std::vector<Observation>& seen,
              Calibration calibration) {
  const std::vector<bool> wanted = wanted_as_bytes(nodes, chosen);
  Rewriter rewriter(nodes, chosen, seen, calibration);
  for (int i = 0; i < std::ssize(nodes); ++i) {
    const Node& node = nodes[i];
    const auto has_bytes = [&](int input) { return rewriter.has_bytes(input); };
    const bool in_int8 =
        chosen.contains(i) &&
        (node.is_weighted() ||
         (wanted[i] && std::any_of(node.inputs.begin(), node.inputs.end(), has_bytes)));
    in_int8 ? rewriter.rewrite(i, wanted[i]) : rewriter.keep_in_float(i);
  }
  return graph_of(std::move(rewriter.result));
}

}  // namespace linnet::deploy
