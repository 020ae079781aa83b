#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace linnet {

/// The type of a tensor's elements.
enum class DType {
  Float32,  ///< The elements are `float`, which is the default.
  Float64,  ///< The elements are `double`, as gradient checks need.
  Int64,    ///< The elements are `std::int64_t`, as indices and class labels are.
  UInt8,    ///< The elements are `std::uint8_t`, as the pixels of an image are.
  Bool,     ///< The elements are `bool`, as comparisons and masks have.
};

/// A C++ type that a tensor can hold.
template <typename T>
concept Element = std::same_as<T, float> || std::same_as<T, double> ||
    std::same_as<T, std::int64_t> || std::same_as<T, std::uint8_t> || std::same_as<T, bool>;

/// The `DType` of a tensor whose elements have the C++ type T.
template <Element T>
inline constexpr DType dtype_of = std::same_as<T, float>          ? DType::Float32
                                  : std::same_as<T, double>       ? DType::Float64
                                  : std::same_as<T, std::int64_t> ? DType::Int64
                                  : std::same_as<T, std::uint8_t> ? DType::UInt8
                                                                  : DType::Bool;

/// Returns whether the dtype is float32 or float64.
constexpr bool is_floating(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float64;
}

/// Returns the number of bytes in one element of this dtype.
std::size_t size_of(DType dtype);

/// Returns "float32", "float64", "int64", "uint8" or "bool".
std::string_view to_string(DType dtype);

}  // namespace linnet
