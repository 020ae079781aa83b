#include <linnet/dtype.h>

#include <array>

#include "core/internal/dispatch.h"

namespace linnet {

std::size_t size_of(DType dtype) {
  return with_element(dtype, []<typename T>() { return sizeof(T); });
}

std::string_view to_string(DType dtype) {
  constexpr std::array kNames = {"float32", "float64", "int64", "uint8", "bool"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

}  // namespace linnet
