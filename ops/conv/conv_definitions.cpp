// What graphs, sessions and ONNX make of a convolution.
#include <linnet/conv.h>
#include <linnet/indexing.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "ops/internal/definitions.h"
#include "ops/internal/window.h"

namespace linnet {
namespace {

Size2d kernel_of(const Tensor& weight) { return {weight.size(2), weight.size(3)}; }

/// Without its window. The weight is [O, C / groups, kH, kW].
kernels::Layer packed_conv(const NodeCall& call, const Tensor& weight) {
  const NodeCall::Input& input = call.inputs[0];
  return {input.quant,
          call.stage,
          input.shape[0],
          input.shape[1],
          call.shape[1],
          permute(weight, {0, 2, 3, 1}),
          call.inputs[2].constant,
          call.inputs.size() > 3 ? call.inputs[3].constant : Tensor(),
          call.settings.number("groups", 1)};
}

OnnxBuilder::Attributes onnx_conv(const OnnxBuilder& onnx) {
  OnnxBuilder::Attributes attributes = onnx_window(onnx, kernel_of(onnx.input_values(1)));
  const Size2d dilation = onnx.settings().pair("dilation", 1);
  attributes["dilations"] = Shape{dilation.height, dilation.width};
  attributes["group"] = onnx.settings().number("groups", 1);
  return attributes;
}

const detail::SessionRules kConvRules = {
    .layer =
        [](const NodeCall& call) {
          const Tensor& weight = call.inputs[1].constant;
          kernels::Layer layer = packed_conv(call, weight);
          layer.window = window_of(call.settings, call.inputs[0].shape, kernel_of(weight));
          return layer;
        },
    .int8 = int8_layer,
    .has_weights = true};

/// A transposed convolution is a plain one, with its taps in reverse, over an input that has zeros
/// between its pixels.
kernels::Layer packed_conv_transpose(const NodeCall& call) {
  const Tensor& weight = call.inputs[1].constant;  // [C, O / groups, kH, kW]
  const auto [height, width] = kernel_of(weight);
  const Tensor grouped =
      reshape(weight, {call.settings.number("groups", 1), -1, weight.size(1), height, width});
  kernels::Layer layer = packed_conv(call, flatten(flip(transpose(grouped, 1, 2), {3, 4}), 0, 1));
  layer.spread = call.settings.pair("stride", 1);
  const Size2d dilation = call.settings.pair("dilation", 1);
  const Padding padding = padding_of(call.settings);
  const Shape& input = call.inputs[0].shape;
  layer.window = {{input[2], call.shape[2], height, 1, dilation.height,
                   (height - 1) * dilation.height - padding.top},
                  {input[3], call.shape[3], width, 1, dilation.width,
                   (width - 1) * dilation.width - padding.left}};
  return layer;
}

std::string conv_transpose_to_onnx(OnnxBuilder& onnx) {
  OnnxBuilder::Attributes attributes = onnx_conv(onnx);
  // ONNX Runtime mishandles an output padding of a stride or more, so it comes off the pads.
  auto& pads = std::get<Shape>(attributes["pads"]);
  Shape extra = onnx.settings().list("output_padding");
  for (const int axis : {0, 1}) {
    const std::int64_t both = std::min(extra[axis], pads[2 + axis]);
    pads[2 + axis] -= both;
    if ((extra[axis] -= both) >= std::get<Shape>(attributes["strides"])[axis]) {
      fail("its output_padding exceeds its padding by a stride or more");
    }
  }
  attributes["output_padding"] = extra;
  return onnx.op("ConvTranspose", onnx.inputs(), attributes);
}

const detail::SessionRules kConvTransposeRules = {.layer = packed_conv_transpose,
                                                  .has_weights = true};

}  // namespace

const OpDef kConvOp = {
    "conv",
    3,
    [](const Tensors& in, const Settings& settings) {
      return conv2d(in[0], in[1], in[2],
                    {settings.pair("stride", 1), padding_of(settings), settings.pair("dilation", 1),
                     settings.number("groups", 1)});
    },
    nullptr,
    [](OnnxBuilder& onnx) { return onnx.op("Conv", onnx.inputs(), onnx_conv(onnx)); },
    &kConvRules};

const OpDef kConvTransposeOp = {
    "conv_transpose",
    3,
    [](const Tensors& in, const Settings& settings) {
      return conv_transpose2d(
          in[0], in[1], in[2],
          {settings.pair("stride", 1), padding_of(settings), settings.pair("output_padding"),
           settings.pair("dilation", 1), settings.number("groups", 1)});
    },
    nullptr,
    conv_transpose_to_onnx,
    &kConvTransposeRules};

const OpList kConvOps = {&kConvOp, &kConvTransposeOp};

}  // namespace linnet
