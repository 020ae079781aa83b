#pragma once

#include <filesystem>
#include <pugixml.hpp>
#include <string>

#include "core/internal/check.h"
#include "vision/data/src/file_list.h"

namespace linnet::data {

/// Parses a label file, and returns its top element, which has to have this name.
inline pugi::xml_node load_xml(const FileList& files, const std::filesystem::path& file,
                               const char* top, pugi::xml_document& document) {
  const std::string text = files.text_of(file, 2 * kMaxTextBytes);
  const auto result =
      document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!result) fail("{} at byte {}", result.description(), result.offset);
  if (!document.child(top)) fail("it has no <{}>", top);
  return document.child(top);
}

}  // namespace linnet::data
