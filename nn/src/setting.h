#pragma once

#include <cmath>
#include <string_view>

#include "core/internal/check.h"

namespace linnet::nn {

/// Refuses a setting that is negative or not finite.
inline void check_setting(std::string_view op, std::string_view role, double value) {
  if (!(value >= 0 && std::isfinite(value))) {
    fail("{}: {} is {}, but must be finite and at least 0", op, role, value);
  }
}

inline void check_fraction(std::string_view op, std::string_view role, double value) {
  if (!(value >= 0 && value <= 1)) fail("{}: {} is {}, but must be in [0, 1]", op, role, value);
}

}  // namespace linnet::nn
