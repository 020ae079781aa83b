#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

#include "core/internal/parallel.h"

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

}  // namespace linnet
