#pragma once

#include <linnet/dtype.h>

#include <cstddef>
#include <string_view>

namespace linnet::nn::safetensors {

/// A dtype as files store it.
struct ElementType {
  std::string_view name;
  std::size_t size;
  DType loaded_as;
  /// Turns `count` stored elements into `loaded_as`. Null if their bytes are the same.
  void (*convert)(const char* stored, void* loaded, std::size_t count);
};

/// Throws if Linnet cannot read the type.
const ElementType& element_type_named(std::string_view name);
const ElementType& element_type_of(DType dtype);

}  // namespace linnet::nn::safetensors
