#pragma once

#include <linnet/text.h>

#include <string>
#include <string_view>
#include <vector>

namespace linnet::data {

/// Without the spaces at either end, no-break ones included.
std::string trimmed(std::string_view text);

/// A name with each run of spaces, no-break spaces and line breaks as one space, and without
/// invisible characters.
std::string with_plain_spaces(std::string_view name);

/// Removes the first line from `rest`, and returns it trimmed. Lines end in LF, CRLF or CR.
std::string take_line(std::string_view& rest);

/// The lines of a text, each one trimmed, without the empty ones at its end.
std::vector<std::string> lines_of(std::string_view text);

}  // namespace linnet::data
