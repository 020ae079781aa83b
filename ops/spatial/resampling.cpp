#include "ops/spatial/resampling.h"

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/launch.h"
#include "ops/fusion/layout.h"

namespace linnet {
namespace {

constexpr std::int64_t kMaxResampledSide = 1 << 24;

using kernels::Blends;
using kernels::WeightedPosition;

Blends blends_of(const BlendRule& rule, std::int64_t inputs, std::int64_t outputs) {
  Blends all(outputs);
  for (std::int64_t at = 0; at < outputs; ++at) all[at] = rule(at, inputs, outputs);
  return all;
}

Blends adjoint_blends(const Blends& blends, std::int64_t inputs) {
  Blends adjoint(inputs);
  for (std::int64_t at = 0; at < std::ssize(blends); ++at) {
    for (const WeightedPosition& term : blends[at]) {
      adjoint[term.position].push_back({at, term.weight});
    }
  }
  return adjoint;
}

Tensor blend_images(const Tensor& input, Blends down, Blends across) {
  const Layout layout = layout_of(input);
  Tensor output = empty({input.size(0), input.size(1), std::ssize(down), std::ssize(across)},
                        input.dtype(), layout);
  // In row-major memory, each channel is an image of its own.
  const bool planes = layout == Layout::RowMajor;
  kernels::Resize resize = {input.dtype(),
                            input.size(0) * (planes ? input.size(1) : 1),
                            input.size(2),
                            input.size(3),
                            planes ? 1 : input.size(1),
                            std::move(down),
                            std::move(across)};
  launch({input.contiguous(layout)}, output, [resize = std::move(resize)](const KernelCall& call) {
    kernels::resize_images(resize, call.inputs[0], call.output);
  });
  return output;
}

}  // namespace

Tensor resample_op(const OpDef& def, const Tensor& input, Size2d size, const BlendRule& rule,
                   std::vector<Attribute> attributes) {
  const std::string_view name = def.name;
  check_floating(name, "input", input);
  check_rank(name, "input", input, 4);
  const Size2d image = {input.size(2), input.size(3)};
  for (const std::int64_t side : {image.height, image.width, size.height, size.width}) {
    if (side < 1 || side > kMaxResampledSide) {
      fail("{}: cannot take input {} to {}x{}: each side must be from 1 to {}", name, input.shape(),
           size.height, size.width, kMaxResampledSide);
    }
  }
  attributes.push_back({"size", Shape{size.height, size.width}});
  Op op(def, {input}, attributes);
  const Blends down = blends_of(rule, image.height, size.height);
  const Blends across = blends_of(rule, image.width, size.width);
  return op.finish(blend_images(input, down, across), {}, [=](const BackwardContext& context) {
    return std::vector{blend_images(context.grad(), adjoint_blends(down, image.height),
                                    adjoint_blends(across, image.width))};
  });
}

std::string resampling_to_onnx(OnnxBuilder& onnx, const BlendRule& rule) {
  std::string x = onnx.input(0);
  for (const int axis : {3, 2}) {
    const std::int64_t from = onnx.input_size(0, axis);
    const std::int64_t to = onnx.settings().list("size", 2)[axis - 2];
    const Blends blends = blends_of(rule, from, to);
    if (std::all_of(blends.begin(), blends.end(), [](const Blend& b) { return b.size() == 1; })) {
      Shape picked;
      for (const Blend& blend : blends) picked.push_back(blend[0].position);
      x = onnx.op("Gather", {x, onnx.list(picked)}, {{"axis", std::int64_t{axis}}});
      continue;
    }
    std::vector<float> weights(to * from);
    for (std::int64_t at = 0; at < to; ++at) {
      for (const auto& [position, weight] : blends[at]) {
        weights[axis == 2 ? at * from + position : position * to + at] +=
            static_cast<float>(weight);
      }
    }
    x = axis == 2 ? onnx.op("MatMul", {onnx.constant(from_vector(weights, {to, from})), x})
                  : onnx.op("MatMul", {x, onnx.constant(from_vector(weights, {from, to}))});
  }
  return x;
}

}  // namespace linnet
