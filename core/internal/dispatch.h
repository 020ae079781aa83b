#pragma once

#include <linnet/dtype.h>

#include <cstdint>

namespace linnet {

/// Calls `body.operator()<T>()` with T as float or double. The caller has checked the dtype.
template <typename Body>
decltype(auto) with_floating(DType dtype, Body&& body) {
  if (dtype == DType::Float32) return body.template operator()<float>();
  return body.template operator()<double>();
}

/// As `with_floating`, for every dtype.
template <typename Body>
decltype(auto) with_element(DType dtype, Body&& body) {
  if (dtype == DType::Int64) return body.template operator()<std::int64_t>();
  if (dtype == DType::UInt8) return body.template operator()<std::uint8_t>();
  if (dtype == DType::Bool) return body.template operator()<bool>();
  return with_floating(dtype, body);
}

}  // namespace linnet
