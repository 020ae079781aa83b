#pragma once

#include <bit>
#include <cstdint>

namespace linnet {

/// The upper half of a float.
struct BFloat16 {
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

  std::uint16_t bits;
};

/// Whether the CPU has AVX-512's conversion to bfloat16, and its dot product.
inline const bool kCpuHasBFloat16 = [] {
#ifdef __x86_64__
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx512bf16") != 0;
#else
  return false;
#endif
}();

}  // namespace linnet
