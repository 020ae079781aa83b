#include <linnet/autograd.h>
#include <linnet/indexing.h>
#include <linnet/view.h>

#include <algorithm>
#include <cstdlib>

#include "core/internal/check.h"
#include "ops/fusion/layout.h"
#include "ops/indexing/gather.h"
#include "ops/internal/definitions.h"

namespace linnet {
namespace {

// Keeps sums of sizes and amounts inside int64.
constexpr std::int64_t kMaxPadAmount = std::int64_t{1} << 48;

struct PaddedAxis {
  int axis;
  std::int64_t size;
  std::int64_t before;
  std::int64_t after;

  std::int64_t padded_size() const { return before + size + after; }
  /// The padding that leads back to the original size.
  PaddedAxis undone() const { return {axis, padded_size(), -before, -after}; }
};

/// Checks the arguments. Axes that stay as they are are left out.
std::vector<PaddedAxis> padded_axes(const Tensor& input, const Shape& amounts, PadMode mode) {
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * input.dim()) {
    fail("pad: amounts {} must be pairs, at most one for each axis of input {}", amounts,
         input.shape());
  }
  std::vector<PaddedAxis> axes;
  for (int pair = 0; 2 * pair < std::ssize(amounts); ++pair) {
    const PaddedAxis axis = {input.dim() - 1 - pair, input.size(-1 - pair), amounts[2 * pair],
                             amounts[2 * pair + 1]};
    if (axis.before == 0 && axis.after == 0) continue;
    const auto [least, most] = std::minmax(axis.before, axis.after);
    const std::int64_t limit = mode == PadMode::Reflect                       ? axis.size - 1
                               : mode == PadMode::Replicate && axis.size == 0 ? 0
                                                                              : kMaxPadAmount;
    if (most > limit) {
      fail("pad: amounts {} are too large: this mode can add at most {} to axis {} of input {}",
           amounts, limit, axis.axis, input.shape());
    }
    if (least < -axis.size || axis.padded_size() < 0) {
      fail("pad: amounts {} crop more than the whole of axis {} of input {}", amounts, axis.axis,
           input.shape());
    }
    axes.push_back(axis);
  }
  return axes;
}

Tensor pad_with_constant(const Tensor& input, const std::vector<PaddedAxis>& axes, double value) {
  Shape shape = input.shape();
  for (const PaddedAxis& axis : axes) shape[axis.axis] = axis.padded_size();
  Tensor output = empty(shape, input.dtype(), layout_of(input));
  Tensor inside = output;
  Tensor kept = input;
  Tensors margins;
  for (const PaddedAxis& axis : axes) {
    const std::int64_t begin = std::max<std::int64_t>(axis.before, 0);
    const std::int64_t end = std::min(axis.before + axis.size, axis.padded_size());
    margins.push_back(slice(inside, axis.axis, 0, begin));
    margins.push_back(slice(inside, axis.axis, end, axis.padded_size()));
    inside = slice(inside, axis.axis, begin, end);
    kept = slice(kept, axis.axis, begin - axis.before, end - axis.before);
  }
  inside.copy_(kept);
  for (const Tensor& margin : margins) margin.fill_(value);
  return output;
}

/// The input entry that each output entry repeats.
Shape repeated_entries(const PaddedAxis& axis, PadMode mode) {
  const std::int64_t last = axis.size - 1;
  Shape entries;
  for (std::int64_t at = -axis.before; at <= last + axis.after; ++at) {
    entries.push_back(mode == PadMode::Reflect ? last - std::abs(last - std::abs(at))
                                               : std::clamp<std::int64_t>(at, 0, last));
  }
  return entries;
}

constexpr std::array kOnnxPadModes = {"constant", "reflect", "edge"};

Tensor pad_of(const Tensors& in, const Settings& settings) {
  const std::int64_t mode = settings.number("mode");
  if (mode < 0 || mode >= std::ssize(kOnnxPadModes)) fail("there is no mode {}", mode);
  return pad(in[0], settings.list("amounts"), {static_cast<PadMode>(mode), settings.real("value")});
}

std::string pad_to_onnx(OnnxBuilder& onnx) {
  // ONNX lists the starts of all the axes, first to last, and then their ends. Runtimes differ on
  // what a crop does to a reflection, so it comes afterwards.
  const Shape& amounts = onnx.settings().list("amounts");
  const std::size_t rank = onnx.input_rank(0);
  Shape added(2 * rank);
  Shape cropped(2 * rank);
  for (std::size_t i = 0; i < amounts.size(); ++i) {
    (amounts[i] > 0 ? added : cropped)[i % 2 * rank + rank - 1 - i / 2] = amounts[i];
  }
  // ONNX Runtime would merge a pad of plain zeros into a pool's own padding, which means otherwise.
  const double value = onnx.settings().real("value");
  const std::string filling = onnx.scalar(value == 0 ? -0.0 : value);
  std::string padded = onnx.op("Pad", {onnx.input(0), onnx.list(added), filling},
                               {{"mode", kOnnxPadModes.at(onnx.settings().number("mode"))}});
  if (cropped == Shape(2 * rank)) return padded;
  return onnx.op("Pad", {padded, onnx.list(cropped), filling});
}

const OpDef kPadOp = {"pad", 1, pad_of, nullptr, pad_to_onnx};

}  // namespace

Tensor pad(const Tensor& input, const Shape& amounts, const PadOptions& options) {
  check_defined("pad", "input", input);
  const PadMode mode = options.mode;
  const std::vector<PaddedAxis> axes = padded_axes(input, amounts, mode);
  if (mode != PadMode::Constant && options.value != 0) {
    fail("pad: value is {}, but only the constant mode takes one", options.value);
  }
  Op op(
      kPadOp, {input},
      {{"amounts", amounts}, {"mode", static_cast<std::int64_t>(mode)}, {"value", options.value}});
  if (mode == PadMode::Constant || axes.empty()) {
    return op.finish(pad_with_constant(input, axes, options.value), {},
                     [axes](const BackwardContext& context) {
                       std::vector<PaddedAxis> back = axes;
                       for (PaddedAxis& axis : back) axis = axis.undone();
                       return std::vector{pad_with_constant(context.grad(), back, 0)};
                     });
  }
  Tensor output = input;
  for (const PaddedAxis& axis : axes) {
    output = gather_entries("pad", output, axis.axis, from_vector(repeated_entries(axis, mode)));
  }
  return op.finish(output, {}, [axes, mode](const BackwardContext& context) {
    Tensor gradient = context.grad();
    for (const PaddedAxis& axis : axes) {
      gradient = scatter_entries(gradient, axis.axis, repeated_entries(axis, mode), axis.size);
    }
    return std::vector{gradient};
  });
}

const OpList kPadOps = {&kPadOp};

}  // namespace linnet
