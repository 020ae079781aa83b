#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace linnet::data {

inline constexpr std::int64_t kMaxTextBytes = std::int64_t{1} << 26;

/// Reads a text file as UTF-8, without any byte order mark. `encoding` is the file's, as iconv
/// names it, or empty for UTF-8. Bytes that do not fit the encoding are an Error, and so is a file
/// that is larger than `max_bytes`. The Error gives the cause but not the file's name.
std::string read_text(const std::filesystem::path& file, const std::string& encoding = {},
                      std::int64_t max_bytes = kMaxTextBytes);

/// UTF-8 as it is. In any other name, each byte past ASCII becomes `\xNN`.
std::string to_utf8(std::string_view name);

/// Returns `to_utf8(name)` with its control characters spelled out too, so that it cannot move a
/// terminal's cursor or start a line.
std::string printable(std::string_view name);

/// Unicode's case folding. Text that is not UTF-8 stays as it is.
std::string lower_case(const std::string& text);

}  // namespace linnet::data
