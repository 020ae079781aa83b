#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace linnet {

enum class DType { Float32, Float64, Int64, UInt8, Bool };

/// A C++ type that a tensor can hold.
template <typename T>
concept Element = std::same_as<T, float> || std::same_as<T, double> ||
    std::same_as<T, std::int64_t> || std::same_as<T, std::uint8_t> || std::same_as<T, bool>;

template <Element T>
inline constexpr DType dtype_of = std::same_as<T, float>          ? DType::Float32
                                  : std::same_as<T, double>       ? DType::Float64
                                  : std::same_as<T, std::int64_t> ? DType::Int64
                                  : std::same_as<T, std::uint8_t> ? DType::UInt8
                                                                  : DType::Bool;

constexpr bool is_floating(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float64;
}

/// Bytes per element.
std::size_t size_of(DType dtype);

/// "float32", "int64" and so on.
std::string_view to_string(DType dtype);

}  // namespace linnet
