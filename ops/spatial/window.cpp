#include "ops/internal/window.h"

#include "core/internal/check.h"

namespace linnet {
namespace {

// Keeps every product of two window options inside int64.
constexpr std::int64_t kMaxWindowOption = 1 << 24;

void check_window_option(std::string_view op, std::string_view name, const Shape& values,
                         std::int64_t least) {
  for (const std::int64_t value : values) {
    if (value < least || value > kMaxWindowOption) {
      fail("{}: {} is {}, but each value must be from {} to {}", op, name, values, least,
           kMaxWindowOption);
    }
  }
}

/// Its output sizes are still 0.
Window checked_window(std::string_view op, Size2d image, Size2d kernel, Size2d stride,
                      const Padding& padding, Size2d dilation) {
  const Window window = {
      {image.height, 0, kernel.height, stride.height, dilation.height, padding.top, padding.bottom},
      {image.width, 0, kernel.width, stride.width, dilation.width, padding.left, padding.right}};
  check_window_option(op, "the image size", {image.height, image.width}, 1);
  check_window_option(op, "the kernel size", {kernel.height, kernel.width}, 1);
  check_window_option(op, "stride", {stride.height, stride.width}, 1);
  check_window_option(op, "dilation", {dilation.height, dilation.width}, 1);
  check_window_option(op, "padding", padding_sides(window), 0);
  return window;
}

WindowAxis with_output_size(WindowAxis axis, bool same, bool ceil_mode) {
  if (same) {
    const std::int64_t reach = (ceil_div(axis.input, axis.stride) - 1) * axis.stride + axis.span();
    const std::int64_t total = std::max<std::int64_t>(reach - axis.input, 0);
    axis.pad = total / 2;
    axis.pad_after = total - axis.pad;
  }
  const std::int64_t slack =
      axis.input + axis.pad + axis.pad_after - axis.span() + (ceil_mode ? axis.stride - 1 : 0);
  axis.output = slack < 0 ? 0 : slack / axis.stride + 1;
  // Rounding up must not add a window that starts past the input.
  if (ceil_mode && axis.position(axis.output - 1, 0) >= axis.input) --axis.output;
  return axis;
}

}  // namespace

Window make_window(std::string_view op, Size2d image, Size2d kernel, Size2d stride,
                   const Padding& padding, Size2d dilation, bool ceil_mode) {
  const Window given = checked_window(op, image, kernel, stride, padding, dilation);
  const Window window = {with_output_size(given.y, padding.is_same, ceil_mode),
                         with_output_size(given.x, padding.is_same, ceil_mode)};
  if (window.y.output < 1 || window.x.output < 1) {
    fail("{}: a {}x{} kernel with dilation {}x{} does not fit a {}x{} image with padding {}", op,
         kernel.height, kernel.width, dilation.height, dilation.width, image.height, image.width,
         padding_sides(given));
  }
  return window;
}

Window make_transposed_window(std::string_view op, Size2d image, Size2d kernel, Size2d stride,
                              const Padding& padding, Size2d output_padding, Size2d dilation) {
  if (padding.is_same) fail("{}: padding cannot be \"same\"", op);
  const auto reversed = [&](WindowAxis axis, std::int64_t extra) {
    if (extra < 0 || extra >= std::max(axis.stride, axis.dilation)) {
      fail("{}: output_padding {} must be 0 or more, and less than stride {} or dilation {}", op,
           extra, axis.stride, axis.dilation);
    }
    axis.output = axis.input;
    axis.input = (axis.output - 1) * axis.stride + axis.span() - axis.pad - axis.pad_after + extra;
    return axis;
  };
  const Window given = checked_window(op, image, kernel, stride, padding, dilation);
  const Window window = {reversed(given.y, output_padding.height),
                         reversed(given.x, output_padding.width)};
  check_window_option(op, "the output size", {window.y.input, window.x.input}, 1);
  return window;
}

Shape padding_sides(const Window& window) {
  return {window.y.pad, window.y.pad_after, window.x.pad, window.x.pad_after};
}

std::vector<Attribute> window_attributes(const Window& window, bool same) {
  std::vector<Attribute> attributes;
  const auto add = [&](std::string_view name, const Shape& values, std::int64_t usual) {
    const auto is_usual = [&](std::int64_t value) { return value == usual; };
    if (!std::all_of(values.begin(), values.end(), is_usual)) attributes.push_back({name, values});
  };
  add("stride", {window.y.stride, window.x.stride}, 1);
  add("padding", padding_sides(window), 0);
  add("dilation", {window.y.dilation, window.x.dilation}, 1);
  // With a stride, such padding follows the image's size.
  if (same) add("same", {window.y.stride * window.x.stride > 1 ? 1 : 0}, 0);
  return attributes;
}

Padding padding_of(const Settings& settings) {
  if (settings.number("same", 0) != 0) return Padding::same();
  if (!settings.has("padding")) return 0;
  const Shape& sides = settings.list("padding", 4);
  return {sides[0], sides[1], sides[2], sides[3]};
}

Window window_of(const Settings& settings, const Shape& images, Size2d kernel) {
  return make_window("a window", {images[2], images[3]}, kernel, settings.pair("stride", 1),
                     padding_of(settings), settings.pair("dilation", 1));
}

OnnxBuilder::Attributes onnx_window(const OnnxBuilder& onnx, Size2d kernel) {
  const Settings& settings = onnx.settings();
  const Size2d stride = settings.pair("stride", 1);
  OnnxBuilder::Attributes attributes = {{"kernel_shape", Shape{kernel.height, kernel.width}},
                                        {"strides", Shape{stride.height, stride.width}}};
  Padding padding = padding_of(settings);
  if (padding.is_same) {
    // ONNX Runtime takes no dilation with auto_pad.
    if ((onnx.is_dynamic(0, 2) || onnx.is_dynamic(0, 3)) && settings.pair("dilation", 1) == 1) {
      attributes["auto_pad"] = "SAME_UPPER";
      return attributes;
    }
    const auto [y, x] =
        window_of(settings, {1, 1, onnx.input_size(0, 2), onnx.input_size(0, 3)}, kernel);
    padding = {y.pad, y.pad_after, x.pad, x.pad_after};
  }
  attributes["pads"] = Shape{padding.top, padding.left, padding.bottom, padding.right};
  return attributes;
}

}  // namespace linnet
