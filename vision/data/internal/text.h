#pragma once

#include <linnet/text.h>

#include <string>
#include <string_view>
#include <vector>

namespace linnet::data {

/// Removes the spaces at either end, including no-break spaces.
std::string trimmed(std::string_view text);

/// Replaces each run of spaces, no-break spaces and line breaks by one space, and removes invisible
/// characters.
std::string with_plain_spaces(std::string_view name);

/// Removes the first line from `rest`, and returns it trimmed. Lines end in LF, CRLF or CR.
std::string take_line(std::string_view& rest);

/// Returns the lines of a text, each trimmed, without any empty lines at the end.
std::vector<std::string> lines_of(std::string_view text);

}  // namespace linnet::data
