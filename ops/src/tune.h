#pragma once
#include <cstdint>
#include <cstdlib>
namespace linnet {
template <int>
inline std::int64_t tune(const char* name, std::int64_t usual) {
  static const std::int64_t value = std::getenv(name) ? std::atol(std::getenv(name)) : usual;
  return value;
}
}  // namespace linnet
