#include "deploy/src/to_int8.h"

#include <algorithm>
#include <cmath>

#include "deploy/src/validate.h"

namespace linnet::deploy {
namespace {

Grid grid_over(ValueRange range) {
  const float scale = range.high - range.low > 1e-10F ? (range.high - range.low) / 255 : 1;
  return {scale, static_cast<std::int32_t>(std::lround(-range.low / scale))};
}

/// `range` is that of the activation's output.
Ending ending_on_grid(Activation activation, ValueRange range) {
  // These two pair off step for step, so that no value lands between two of the output's.
  if (activation == Activation::Hardsigmoid)
    return {Grid{6.F / 254, 127}, activation, Grid{1.F / 254, 0}};
  if (activation != Activation::Hardswish) return {{}, activation, grid_over(range)};
  // Below -3 a hardswish is 0, so the inner grid need only just reach that far.
  const float high = range.high >= 3 ? range.high : std::sqrt(2.25F + 6 * range.high) - 1.5F;
  const float scale = (high + 3) / 254;
  return {Grid{scale, static_cast<std::int32_t>(std::ceil(3 / scale))}, activation,
          grid_over(range)};
}

struct Int8Weights {
  Tensor weight;
  Tensor bias;
  Tensor scales;
};

/// The bias takes up the mean error that rounding the weights causes on inputs with these means.
Int8Weights round_weights(const Tensor& weight, const Tensor& bias, std::int64_t groups,
                          float input_scale, const Tensor& input_means) {
  const std::vector<float> values = weight.to_vector<float>();
  const std::vector<float> means = input_means.to_vector<float>();
  std::vector<float> biases = bias.to_vector<float>();
  std::vector<float> scales(biases.size());
  std::vector<std::uint8_t> bytes(values.size());
  const std::int64_t terms = weight.numel() / weight.size(0);
  const std::int64_t taps = terms / weight.size(1);
  for (std::int64_t o = 0; o < weight.size(0); ++o) {
    const float* const row = &values[o * terms];
    // A channel of next to no weight needs a coarser scale, or its bias would overflow.
    float scale = std::max(std::abs(biases[o]) / input_scale * 0x1p-29F, 1e-20F);
    for (std::int64_t k = 0; k < terms; ++k) scale = std::max(scale, std::abs(row[k]) / 127);
    const float* const group_means = &means[o / (weight.size(0) / groups) * weight.size(1)];
    double drift = 0;
    for (std::int64_t k = 0; k < terms; ++k) {
      const float steps = std::rint(row[k] / scale);
      bytes[o * terms + k] = static_cast<std::uint8_t>(steps + kWeightZero);
      drift += (steps * scale - row[k]) * group_means[k / taps];
    }
    biases[o] -= static_cast<float>(drift);
    scales[o] = scale;
  }
  return {from_vector(bytes, weight.shape()), from_vector(biases), from_vector(scales)};
}

/// Whether each node's result leads to an int8 layer, through ops that can all run on bytes.
std::vector<bool> wanted_as_bytes(const Nodes& nodes, const std::set<int>& layers) {
  std::vector<bool> wanted(nodes.size());
  for (auto i = static_cast<int>(nodes.size()) - 1; i > 0; --i) {
    const Node& node = nodes[i];
    if (node.is_weighted() ? layers.contains(i) : wanted[i] && can_read_bytes(nodes, node)) {
      for (const int input : node.inputs) wanted[input] = true;
    }
  }
  return wanted;
}

class Rewriter {
 public:
  Rewriter(const Nodes& nodes, const std::vector<ValueRange>& ranges)
      : nodes_(nodes), ranges_(ranges), as_floats_(nodes.size(), -1), as_bytes_(as_floats_) {}

  bool has_bytes(int node) const { return as_bytes_[node] >= 0; }

  void keep_in_float(int index) {
    Node node = nodes_[index];
    for (int& input : node.inputs) input = converted(input, false);
    as_floats_[index] = append(std::move(node));
  }

  void rewrite(int index, bool gives_bytes, const std::vector<Tensor>& channel_means) {
    Node node = nodes_[index];
    if (node.is_weighted()) {
      const int input = converted(node.inputs[0], true);
      const auto [weight, bias, scales] =
          round_weights(nodes_[node.inputs[1]].constant, nodes_[node.inputs[2]].constant,
                        node.op == "conv" ? node.number("groups") : 1,
                        result[input].ending.grid.value().scale, channel_means[node.inputs[0]]);
      node.inputs = {input, constant(weight), constant(bias), constant(scales)};
    } else {
      for (int& input : node.inputs) input = converted(input, true);
    }
    if (node.op == "reshape" || node.op == "max_pool") {
      node.ending.grid = result[node.inputs[0]].ending.grid;
    } else if (gives_bytes) {
      node.ending = ending_on_grid(node.ending.activation, ranges_[index]);
    }
    (gives_bytes ? as_bytes_ : as_floats_)[index] = append(std::move(node));
  }

  Nodes result;

 private:
  int converted(int index, bool to_bytes) {
    int& known = (to_bytes ? as_bytes_ : as_floats_)[index];
    if (known >= 0) return known;
    Node conversion = {.op = "identity",
                       .inputs = {(to_bytes ? as_floats_ : as_bytes_)[index]},
                       .shape = nodes_[index].shape};
    if (to_bytes) conversion.ending.grid = grid_over(ranges_[index]);
    return known = append(std::move(conversion));
  }

  int constant(const Tensor& values) {
    return append(
        {.op = "constant", .shape = values.shape(), .dtype = values.dtype(), .constant = values});
  }

  int append(Node node) {
    result.push_back(std::move(node));
    return static_cast<int>(result.size()) - 1;
  }

  const Nodes& nodes_;
  const std::vector<ValueRange>& ranges_;
  // For each of `nodes_`, its place in the result in either form, or -1.
  std::vector<int> as_floats_;
  std::vector<int> as_bytes_;
};

}  // namespace

Graph to_int8(const Nodes& nodes, const std::set<int>& layers,
              const std::vector<ValueRange>& ranges, const std::vector<Tensor>& channel_means) {
  const std::vector<bool> wanted = wanted_as_bytes(nodes, layers);
  Rewriter rewriter(nodes, ranges);
  for (int i = 0; i < std::ssize(nodes); ++i) {
    const Node& node = nodes[i];
    const auto has_bytes = [&](int input) { return rewriter.has_bytes(input); };
    const bool in_int8 = node.is_weighted()
                             ? layers.contains(i)
                             : wanted[i] && can_read_bytes(nodes, node) &&
                                   std::any_of(node.inputs.begin(), node.inputs.end(), has_bytes);
    in_int8 ? rewriter.rewrite(i, wanted[i], channel_means) : rewriter.keep_in_float(i);
  }
  return graph_of(std::move(rewriter.result));
}

}  // namespace linnet::deploy
