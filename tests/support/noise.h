#pragma once

#include <fmt/ranges.h>
#include <linnet/tensor.h>

#include <cstdint>
#include <string>

namespace linnet::test {

/// Uniform in [-1, 1), by a hash of the name, the shape and each row-major position.
/// tests/golden/noise.py gives the same.
inline Tensor noise(const std::string& name, const Shape& shape) {
  std::uint64_t seed = 0;
  for (const char byte : fmt::format("{}{}", name, shape)) seed = seed * 131 + byte;
  Tensor result = empty(shape, DType::Float64);
  auto* values = result.mutable_data<double>();
  for (std::uint64_t i = 0, count = result.numel(); i < count; ++i) {
    std::uint64_t bits = (i + seed) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 32) * 0xBF58476D1CE4E5B9;
    values[i] = static_cast<double>(static_cast<std::int32_t>(bits >> 40)) * 0x1p-23 - 1;
  }
  return result;
}

}  // namespace linnet::test
