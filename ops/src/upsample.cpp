#include <linnet/upsample.h>

#include <algorithm>

#include "core/src/check.h"
#include "ops/src/resampling.h"

namespace linnet {
namespace {

/// Input pixels for each output pixel. As in PyTorch, a given scale counts as it is, and not as
/// rounding the size left it, unless the size stayed the same.
double source_step(std::int64_t inputs, std::int64_t outputs, double scale) {
  return scale > 0 && inputs != outputs
             ? 1 / scale
             : static_cast<double>(inputs) / static_cast<double>(outputs);
}

Blend nearest_blend(std::int64_t at, std::int64_t inputs, std::int64_t outputs, double scale) {
  if (outputs == 2 * inputs) return {{at / 2, 1}};
  // In float whatever the dtype, which rounds to the same pixel as PyTorch.
  const float source =
      static_cast<float>(at) * static_cast<float>(source_step(inputs, outputs, scale));
  return {{std::min(static_cast<std::int64_t>(source), inputs - 1), 1}};
}

Blend linear_blend(std::int64_t at, std::int64_t inputs, std::int64_t outputs,
                   const UpsampleOptions& options) {
  const auto target = static_cast<double>(at);
  const double source =
      options.align_corners
          ? target * source_step(inputs - 1, std::max<std::int64_t>(outputs - 1, 1), 0)
          : std::max((target + 0.5) * source_step(inputs, outputs, options.scale) - 0.5, 0.0);
  const auto before = static_cast<std::int64_t>(source);
  if (before >= inputs - 1) return {{inputs - 1, 1}};
  const double past = source - static_cast<double>(before);
  return {{before, 1 - past}, {before + 1, past}};
}

}  // namespace

Tensor upsample(const Tensor& input, const UpsampleOptions& options) {
  check_rank("upsample", "input", input, 4);
  Size2d size = options.size;
  if (!(size == Size2d(0) ? options.scale > 0 : options.scale == 0)) {
    fail("upsample: size is {}x{} and scale {}, but exactly one must be given, and be positive",
         size.height, size.width, options.scale);
  }
  const bool bilinear = options.mode == UpsampleMode::Bilinear;
  if (options.align_corners && !bilinear) fail("upsample: align_corners needs the bilinear mode");
  if (options.scale > 0) {
    const auto scaled = [&](int axis) {
      const double side = static_cast<double>(input.size(axis)) * options.scale;
      return static_cast<std::int64_t>(std::min(0x1p62, side));
    };
    size = {scaled(2), scaled(3)};
  }
  const BlendRule rule = [&](std::int64_t at, std::int64_t inputs, std::int64_t outputs) {
    return bilinear ? linear_blend(at, inputs, outputs, options)
                    : nearest_blend(at, inputs, outputs, options.scale);
  };
  return resample_op("upsample", input, size, rule,
                     {{"scale", options.scale},
                      {"bilinear", std::int64_t{bilinear}},
                      {"align_corners", std::int64_t{options.align_corners}}});
}

}  // namespace linnet
