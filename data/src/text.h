#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::data {

/// Without its byte order mark. An Error gives only the cause.
std::string read_text(const std::filesystem::path& file, std::uintmax_t most_bytes = 256 << 20);

std::string trimmed(std::string_view text);

/// Each one trimmed, empty ones too.
std::vector<std::string> lines_of(std::string_view text);

}  // namespace linnet::data
