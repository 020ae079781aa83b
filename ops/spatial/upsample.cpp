#include <linnet/upsample.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "ops/internal/definitions.h"
#include "ops/spatial/resampling.h"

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

double source_position(std::int64_t at, std::int64_t inputs, std::int64_t outputs,
                       const UpsampleOptions& options) {
  const auto target = static_cast<double>(at);
  return options.align_corners
             ? target * source_step(inputs - 1, std::max<std::int64_t>(outputs - 1, 1), 0)
             : (target + 0.5) * source_step(inputs, outputs, options.scale) - 0.5;
}

/// Keys's kernel, with PyTorch's a = -0.75.
Blend cubic_blend(double source, std::int64_t inputs) {
  Blend blend;
  const auto before = static_cast<std::int64_t>(std::floor(source));
  for (std::int64_t tap = before - 1; tap <= before + 2; ++tap) {
    const double d = std::abs(source - static_cast<double>(tap));
    blend.push_back({std::clamp<std::int64_t>(tap, 0, inputs - 1),
                     d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : -0.75 * (((d - 5) * d + 8) * d - 4)});
  }
  return blend;
}

Blend linear_blend(double source, std::int64_t inputs) {
  const auto before = static_cast<std::int64_t>(source);
  if (before >= inputs - 1) return {{inputs - 1, 1}};
  const double past = source - static_cast<double>(before);
  return {{before, 1 - past}, {before + 1, past}};
}

BlendRule upsample_rule(const UpsampleOptions& options) {
  return [=](std::int64_t at, std::int64_t inputs, std::int64_t outputs) {
    if (options.mode == UpsampleMode::Nearest)
      return nearest_blend(at, inputs, outputs, options.scale);
    const double source = source_position(at, inputs, outputs, options);
    return options.mode == UpsampleMode::Bicubic ? cubic_blend(source, inputs)
                                                 : linear_blend(std::max(source, 0.0), inputs);
  };
}

constexpr std::array kOnnxResizeModes = {"nearest", "linear", "cubic"};

UpsampleOptions upsample_options(const Settings& settings) {
  const double scale = settings.real("scale");
  const std::int64_t mode = settings.number("mode");
  if (mode < 0 || mode >= std::ssize(kOnnxResizeModes)) fail("there is no mode {}", mode);
  return {scale > 0 ? 0 : settings.pair("size"), scale, static_cast<UpsampleMode>(mode),
          settings.number("align_corners") != 0};
}

/// A second input gives the size, in a graph that is exported for images of any size.
Tensor upsample_of(const Tensors& in, const Settings& settings) {
  UpsampleOptions options = upsample_options(settings);
  if (in.size() > 1) options.size = {in[1].size(2), in[1].size(3)};
  return upsample(in[0], options);
}

std::string upsample_to_onnx(OnnxBuilder& onnx) {
  const UpsampleOptions options = upsample_options(onnx.settings());
  const bool blends = options.mode != UpsampleMode::Nearest;
  // Resize works in float32, which may round a fraction to another size or another pixel.
  const bool exact = options.scale > 0 ? options.scale == std::floor(options.scale) : blends;
  if (!exact && onnx.input_count() == 1 && !onnx.is_dynamic(0, 2) && !onnx.is_dynamic(0, 3)) {
    return resampling_to_onnx(onnx, upsample_rule(options));
  }
  const OnnxBuilder::Attributes attributes = {
      {"mode", kOnnxResizeModes.at(static_cast<std::size_t>(options.mode))},
      {"nearest_mode", "floor"},
      {"coordinate_transformation_mode", options.align_corners ? "align_corners"
                                         : blends              ? "half_pixel"
                                                               : "asymmetric"}};
  const std::string x = onnx.input(0);
  if (options.scale > 0) {
    const auto scale = static_cast<float>(options.scale);
    return onnx.op("Resize", {x, "", onnx.constant(from_vector<float>({1, 1, scale, scale}))},
                   attributes);
  }
  const auto sizes = [&](const std::string& of, const Shape& axes) {
    return onnx.op("Gather", {onnx.op("Shape", {of}), onnx.list(axes)});
  };
  const std::string image = onnx.input_count() > 1
                                ? sizes(onnx.input(1), {2, 3})
                                : onnx.list({options.size.height, options.size.width});
  const std::string shape =
      onnx.op("Concat", {sizes(x, {0, 1}), image}, {{"axis", std::int64_t{0}}});
  return onnx.op("Resize", {x, "", "", shape}, attributes);
}

const OpDef kPixelShuffleOp = {
    "pixel_shuffle", 1,
    [](const Tensors& in, const Settings& settings) {
      return pixel_shuffle(in[0], settings.number("factor"));
    },
    nullptr,
    [](OnnxBuilder& onnx) {
      return onnx.op("DepthToSpace", onnx.inputs(),
                     {{"blocksize", onnx.settings().number("factor")}, {"mode", "CRD"}});
    }};

}  // namespace

const OpDef kUpsampleOp = {"upsample", OpDef::kAnyCount, upsample_of, nullptr, upsample_to_onnx};

Tensor upsample(const Tensor& input, const UpsampleOptions& options) {
  check_rank("upsample", "input", input, 4);
  Size2d size = options.size;
  if (!(size == Size2d(0) ? options.scale > 0 : options.scale == 0)) {
    fail("upsample: size is {}x{} and scale {}, but exactly one must be given, and be positive",
         size.height, size.width, options.scale);
  }
  if (options.align_corners && options.mode == UpsampleMode::Nearest) {
    fail("upsample: align_corners needs the bilinear or bicubic mode");
  }
  if (options.scale > 0) {
    const auto scaled = [&](int axis) {
      const double side = static_cast<double>(input.size(axis)) * options.scale;
      return static_cast<std::int64_t>(std::min(0x1p62, side));
    };
    size = {scaled(2), scaled(3)};
  }
  return resample_op(kUpsampleOp, input, size, upsample_rule(options),
                     {{"scale", options.scale},
                      {"mode", static_cast<std::int64_t>(options.mode)},
                      {"align_corners", std::int64_t{options.align_corners}}});
}

Tensor pixel_shuffle(const Tensor& input, std::int64_t factor) {
  check_rank("pixel_shuffle", "input", input, 4);
  const Shape& in = input.shape();
  if (factor < 1 || in[1] % factor != 0 || in[1] / factor % factor != 0) {
    fail("pixel_shuffle: the factor {} must be positive, and its square divide the channels of {}",
         factor, in);
  }
  Op op(kPixelShuffleOp, {input}, {{"factor", factor}});
  const std::int64_t channels = in[1] / factor / factor;
  const Tensor cells = reshape(input, {in[0], channels, factor, factor, in[2], in[3]});
  const Shape shape = {in[0], channels, in[2] * factor, in[3] * factor};
  return op.finish(reshape(permute(cells, {0, 1, 4, 2, 5, 3}), shape), {},
                   [in, channels, factor](const BackwardContext& context) {
                     const Shape split = {in[0], channels, in[2], factor, in[3], factor};
                     return std::vector{
                         reshape(permute(reshape(context.grad(), split), {0, 1, 3, 5, 2, 4}), in)};
                   });
}

const OpList kUpsampleOps = {&kUpsampleOp, &kPixelShuffleOp};

}  // namespace linnet
