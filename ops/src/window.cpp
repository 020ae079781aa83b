#include "ops/src/window.h"

#include "core/src/check.h"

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

std::vector<Attribute> window_attributes(const Window& window) {
  std::vector<Attribute> attributes;
  const auto add = [&](std::string_view name, const Shape& values, std::int64_t usual) {
    const auto is_usual = [&](std::int64_t value) { return value == usual; };
    if (!std::all_of(values.begin(), values.end(), is_usual)) attributes.push_back({name, values});
  };
  add("stride", {window.y.stride, window.x.stride}, 1);
  add("padding", padding_sides(window), 0);
  add("dilation", {window.y.dilation, window.x.dilation}, 1);
  return attributes;
}

}  // namespace linnet
