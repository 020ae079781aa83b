// Calls each node once, on placeholders, and keeps the kernels that it launches.
#include "deploy/src/plan.h"

#include <linnet/mixed_precision.h>

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/pool.h"
#include "core/internal/precision.h"
#include "core/internal/tensor_impl.h"
#include "deploy/src/fold.h"
#include "deploy/src/recording.h"
#include "ops/kernels/packed/bytes.h"

namespace linnet::deploy {
namespace {

/// What the packed kernels read and write.
Layout packed_layout(const Shape& shape) {
  return shape.size() == 4 ? Layout::ChannelsLast : Layout::RowMajor;
}

/// Whether it is one row-major colour image of floats, as most graphs are given.
bool is_three_planes(const Tensor& image) {
  return image.dtype() == DType::Float32 && image.dim() == 4 && image.size(0) == 1 &&
         image.size(1) == 3 && image.is_contiguous(Layout::RowMajor);
}

/// Calls the op's forward in each run, on views of the plan's buffers.
Kernel eager_kernel(const Node& node, const Tensors& inputs) {
  std::vector<detail::TensorImpl> views;
  for (const Tensor& input : inputs) {
    views.push_back({nullptr, input.dtype(), input.shape(), input.strides(), 0, false, nullptr});
  }
  return [views, node](const KernelCall& call) {
    const ScopedScratch from_the_pool(nullptr);
    const NoGrad no_grad;
    const MixedPrecision exact(false);
    Tensors in;
    for (const detail::TensorImpl& view : views) {
      in.push_back(from_memory(const_cast<void*>(call.inputs.at(in.size())), view.shape, view.dtype,
                               view.strides));
    }
    from_memory(call.output, node.shape, node.dtype).copy_(node.op->forward(in, node.settings));
  };
}

class Planner {
 public:
  Planner(const Nodes& nodes, const SessionOptions& options)
      : nodes_(nodes),
        layout_(options.layout),
        mixed_precision_(options.mixed_precision && mixed_precision_is_faster()),
        dynamic_bits_(options.dynamic_quantization == DynamicQuantization::Int8    ? 8
                      : options.dynamic_quantization == DynamicQuantization::Int16 ? 16
                                                                                   : 0),
        readers_(use_counts(nodes)),
        values_(nodes.size()) {}

  Plan run() {
    std::vector<int> uses_left = readers_;
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      if (node.is_input()) {
        values_[index] = recording_.make_placeholder(empty(node.shape, node.dtype, layout_),
                                                     Address{Address::Base::Input, index});
      }
      if (node.is_constant()) values_[index] = node.constant;
      if (!node.computes()) continue;
      if (node.is_layer()) {
        index = plan_layers(index);
      } else {
        values_[index] = plan_node(node);
      }
      for (const int input : node.inputs) {
        if (--uses_left[input] == 0) values_[input] = {};
      }
    }
    plan_outputs();
    return recording_.finish();
  }

 private:
  void begin(const Node& first, const Node& last) {
    recording_.begin_step(std::string(first.op->name),
                          fmt::format("{} -> {}", nodes_[first.inputs[0]].shape, last.shape));
  }

  /// Returns the next node that computes, if it alone reads `index`, and otherwise 0.
  std::size_t sole_reader(std::size_t index) const {
    std::size_t next = index + 1;
    while (next < nodes_.size() && nodes_[next].is_constant()) ++next;
    return next < nodes_.size() && readers_[index] == 1 && nodes_[next].computes() &&
                   nodes_[next].inputs[0] == static_cast<int>(index)
               ? next
               : 0;
  }

  struct PlannedLayer {
    kernels::Layer layer;
    std::size_t last;  // The node whose result it gives.
  };

  /// Where floats go on to an int8 layer, it takes over their scaling and rounding.
  PlannedLayer planned_layer(std::size_t index) const {
    kernels::Layer layer = layer_of(nodes_, nodes_[index]);
    layer.mixed_precision = mixed_precision_;
    layer.dynamic_bits = dynamic_bits_;
    if (!kernels::can_round(layer)) return {layer, index};
    const auto is_plain = [&](std::size_t at, const OpDef& op) {
      return nodes_[at].op == &op && nodes_[at].stage.activation.is_identity() &&
             nodes_[at].shape == nodes_[index].shape;
    };
    std::size_t next = sole_reader(index);
    Tensor factors;
    if (is_plain(next, kMulOp) && !nodes_[next].stage.quant) {
      factors = channel_values(nodes_[index], nodes_[index].shape, nodes_[nodes_[next].inputs[1]]);
      next = factors.defined() ? sole_reader(next) : 0;
    }
    if (!is_plain(next, kIdentityOp) || !nodes_[next].stage.quant) return {layer, index};
    layer.rounding = nodes_[next].stage.quant;
    layer.factors = factors;
    return {layer, next};
  }

  /// Returns the last node of the chain that starts at `first`.
  std::size_t plan_layers(std::size_t first) {
    std::vector<kernels::Layer> chain;
    std::size_t last = first;
    for (std::size_t next = first; nodes_[next].is_layer(); next = sole_reader(last)) {
      const PlannedLayer planned = planned_layer(next);
      if (!chain.empty() && !kernels::extends_chain(chain, planned.layer)) break;
      chain.push_back(planned.layer);
      last = planned.last;
    }
    for (std::size_t index = first; index < last; ++index) {
      if (nodes_[index].is_constant()) values_[index] = nodes_[index].constant;
    }
    begin(nodes_[first], nodes_[last]);
    values_[last] = launch_packed({values_[nodes_[first].inputs[0]]}, nodes_[last],
                                  kernels::pack_layers(chain), kernels::reads_past_input(chain[0]));
    return last;
  }

  Tensor launch_packed(Tensors inputs, const Node& node, Kernel kernel, bool needs_slack = true) {
    for (Tensor& input : inputs) {
      const Layout layout = packed_layout(input.shape());
      input = needs_slack ? recording_.with_slack(input, layout) : input.contiguous(layout);
    }
    Tensor output = empty(node.shape, node.stage.quant ? DType::UInt8 : DType::Float32,
                          packed_layout(node.shape));
    launch(inputs, output, std::move(kernel));
    return output;
  }

  Tensor plan_node(const Node& node) {
    begin(node, node);
    Tensors inputs;
    for (const int input : node.inputs) inputs.push_back(values_[input]);
    if (node.op == &kIdentityOp && node.stage.quant && is_three_planes(inputs[0])) {
      Tensor bytes = empty(node.shape, DType::UInt8, Layout::ChannelsLast);
      launch(inputs, bytes, kernels::convert_planes_kernel(bytes.numel() / 3, node.stage));
      return bytes;
    }
    if (node.rules().on_bytes != nullptr &&
        (node.stage.quant || nodes_[node.inputs[0]].stage.quant)) {
      return launch_packed(inputs, node, node.rules().on_bytes(call_of(nodes_, node)));
    }
    Tensor result = recorded_forward(node, inputs);
    if (!result.defined()) {
      recording_.clear_step();
      result = recording_.make_placeholder(empty(node.shape, node.dtype));
      launch(inputs, result, eager_kernel(node, inputs));
    }
    return activate_now(node.stage.activation, result);
  }

  /// None if the op does anything but launch kernels and take views.
  Tensor recorded_forward(const Node& node, const Tensors& inputs) {
    const bool in_int16 = dynamic_bits_ > 0 && node.op->name == "scaled_dot_product_attention";
    const PrecisionOfForward precision(in_int16 ? Precision::Int16 : Precision::Float32);
    try {
      Tensor result = node.op->forward(inputs, node.settings);
      const auto follows = [&](const Tensor& tensor) { return recording_.is_placeholder(tensor); };
      const bool is_fixed =
          node.op == &kBatchedOp || std::none_of(inputs.begin(), inputs.end(), follows);
      if ((follows(result) || is_fixed) && !recording_.constants_changed()) return result;
    } catch (const NotRecordable&) {
    }
    return {};
  }

  /// A result that is laid out as the caller wants it is written straight to the caller's memory.
  void plan_outputs() {
    Address place = {Address::Base::Output};
    for (const int output : outputs_of(nodes_)) {
      const Tensor& value = values_[output];
      recording_.begin_step("output", fmt::format("{0} -> {0}", value.shape()));
      if (!value.is_contiguous(layout_) || !recording_.try_to_place(value, place)) {
        recording_.make_placeholder(empty(value.shape(), value.dtype(), layout_), place)
            .copy_(value);
      }
      ++place.index;
    }
  }

  const Nodes& nodes_;
  Layout layout_;
  bool mixed_precision_;
  int dynamic_bits_;
  std::vector<int> readers_;
  Tensors values_;
  Recording recording_;
};

}  // namespace

Plan make_plan(const Nodes& nodes, const SessionOptions& options) {
  const ScopedScratch from_the_pool(
      nullptr);  // Packed weights outlive a worker that asks for them.
  const NoGrad no_grad;
  const MixedPrecision exact(false);
  const DetectNan placeholders_have_no_values(false);
  return Planner(nodes, options).run();
}

}  // namespace linnet::deploy
