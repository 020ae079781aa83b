#pragma once

#include <linnet/autograd.h>
#include <linnet/window.h>

#include <algorithm>
#include <compare>
#include <string_view>
#include <vector>

#include "core/src/parallel.h"

namespace linnet {

/// A sliding window along one axis: tap t of output o reads input `o * stride + t * dilation -
/// pad`.
struct WindowAxis {
  std::int64_t input = 1;
  std::int64_t output = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad = 0;
  std::int64_t pad_after = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the generated 0 for a pointer.
  auto operator<=>(const WindowAxis&) const = default;

  std::int64_t position(std::int64_t out, std::int64_t tap) const {
    return out * stride + tap * dilation - pad;
  }
  /// Inputs from the first tap to the last.
  std::int64_t span() const { return (taps - 1) * dilation + 1; }
  /// The first output whose `tap` is at input `at` or beyond; `output` if there is none.
  std::int64_t first_reaching(std::int64_t at, std::int64_t tap) const {
    return std::min(output, ceil_div(std::max<std::int64_t>(at - position(0, tap), 0), stride));
  }
  /// The outputs for which `tap` falls inside the input.
  Range outputs_inside(std::int64_t tap) const {
    return {first_reaching(0, tap), first_reaching(input, tap)};
  }
};

struct Window {
  WindowAxis y;
  WindowAxis x;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the generated 0 for a pointer.
  auto operator<=>(const Window&) const = default;
};

/// Checks the options, resolves "same" padding and finds the output size.
Window make_window(std::string_view op, Size2d image, Size2d kernel, Size2d stride,
                   const Padding& padding, Size2d dilation = 1, bool ceil_mode = false);

/// The window of the convolution that takes a transposed convolution's output back to `image`.
Window make_transposed_window(std::string_view op, Size2d image, Size2d kernel, Size2d stride,
                              const Padding& padding, Size2d output_padding, Size2d dilation);

/// Top, bottom, left, right.
Shape padding_sides(const Window& window);

/// The stride, padding and dilation, where they are not the defaults.
std::vector<Attribute> window_attributes(const Window& window);

}  // namespace linnet
