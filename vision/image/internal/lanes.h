#pragma once

#include <cstdint>
#include <cstring>

namespace linnet::data {

// Four lanes hold an RGB pixel, and every baseline instruction set has them.
using Float4 = float __attribute__((vector_size(16)));
using Int4 = std::int32_t __attribute__((vector_size(16)));

template <typename V = Float4>
V load_lanes(const float* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename V>
void store_lanes(V value, void* to) {
  std::memcpy(to, &value, sizeof value);
}

inline Float4 clamp_lanes(Float4 value, Float4 low, Float4 high) {
#ifdef __SSE__
  // GCC would compare and blend.
  return __builtin_ia32_minps(__builtin_ia32_maxps(value, low), high);
#else
  value = value > low ? value : low;
  return value < high ? value : high;
#endif
}

}  // namespace linnet::data
