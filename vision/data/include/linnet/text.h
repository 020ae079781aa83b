#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace linnet::data {

/// The largest file that `read_text` reads by default, in bytes: 64 MiB.
inline constexpr std::int64_t kMaxTextBytes = std::int64_t{1} << 26;

/// Reads a text file and returns it as UTF-8, without any byte order mark. `encoding` is the
/// file's, as iconv names it, or empty for UTF-8. Throws if the bytes do not fit the encoding, or
/// if the file is larger than `max_bytes`. The error gives the cause but not the file's name.
std::string read_text(const std::filesystem::path& file, const std::string& encoding = {},
                      std::int64_t max_bytes = kMaxTextBytes);

/// Makes a name, such as a file's, valid UTF-8. A name that is valid already stays as it is. In any
/// other, each byte past ASCII becomes `\xNN`.
std::string to_utf8(std::string_view name);

/// Returns `to_utf8(name)` with its control characters spelled out too, so that it cannot move a
/// terminal's cursor or start a line.
std::string printable(std::string_view name);

/// Applies Unicode's case folding, so that names can be compared without regard to case. Text that
/// is not UTF-8 stays as it is.
std::string lower_case(const std::string& text);

/// Reads the whole of `text` as a decimal number, such as "-1.5", "2e-3", "inf" or "nan", whatever
/// the program's locale. Returns nothing for any other text, including one with spaces or a leading
/// plus, and for a number that is too large or too small for a double.
std::optional<double> parse_double(std::string_view text);

}  // namespace linnet::data
