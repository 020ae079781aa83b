#pragma once

#include <cxxabi.h>
#include <linnet/module.h>

#include <cstdlib>
#include <string>
#include <string_view>
#include <typeinfo>

namespace linnet::nn {

/// The class of a layer, without namespaces or template arguments.
inline std::string class_name(const Module& layer) {
  const char* const mangled = typeid(layer).name();
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  std::string name;
  int depth = 0;
  for (const char letter : std::string_view(readable ? readable.get() : mangled)) {
    depth += letter == '<' ? 1 : 0;
    if (depth == 0) name += letter;
    depth -= letter == '>' ? 1 : 0;
  }
  return name.substr(name.rfind(':') + 1);
}

}  // namespace linnet::nn
