#pragma once

#include <linnet/runtime.h>

#include <cstdint>

#include "core/internal/precision.h"

namespace linnet::kernels {

/// Whether [rows, depth] * [depth, columns] is faster in int16 than in float32, with the rounding
/// counted in, and no less exact than in bfloat16.
inline bool int16_pays(std::int64_t rows, std::int64_t columns, std::int64_t depth) {
  // A longer vector leaves each of its values fewer than 8 bits.
  constexpr std::int64_t kMostDepth = 1 << 14;
  constexpr std::int64_t kLeastDepth = 32;
  // They repay rounding the right operand.
  constexpr std::int64_t kLeastRows = 64;
  if (!has_int16_products() || rows < kLeastRows || depth < kLeastDepth || depth > kMostDepth)
    return false;
  // The multiply-adds that repay rounding a value of the left operand, or scaling one of the
  // result.
  const std::int64_t cost = active_isa() >= Isa::Avx512 ? 24 : 20;
  return depth * columns >= cost * (depth + columns);
}

}  // namespace linnet::kernels
