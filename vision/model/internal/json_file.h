#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/internal/check.h"

namespace linnet {

using Json = nlohmann::json;

/// Parses JSON with a limit on its depth, since copying a deeply nested value would overflow the
/// stack.
template <typename Input>
Json parse_json(Input&& input) {
  constexpr int kMaxDepth = 32;
  return Json::parse(std::forward<Input>(input), [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) fail("it is nested more than {} deep", int{kMaxDepth});
    return true;
  });
}

/// Runs `read`, and names the file in what it throws.
template <typename Read>
auto reading(const std::filesystem::path& path, const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    fail("cannot read {}: {}", path.string(), error.what());
  } catch (const Error& error) {
    fail("cannot read {}: {}", path.string(), error.what());
  }
}

}  // namespace linnet
