#include "data/src/text.h"

#include <fstream>
#include <sstream>

#include "core/internal/check.h"

namespace linnet::data {

std::string trimmed(std::string_view text) {
  for (std::size_t size = 0; size != text.size();) {
    size = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\xC2\xA0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return std::string(text);
}

std::string read_text(const std::filesystem::path& file, std::uintmax_t most_bytes) {
  std::error_code error;
  const std::uintmax_t size = file_size(file, error);
  if (!error && size > most_bytes) fail("the file is past the limit of {} bytes", most_bytes);
  const std::ifstream stream(file, std::ios::binary);
  if (error || !stream) fail("cannot open the file");
  std::ostringstream bytes;
  bytes << stream.rdbuf();
  std::string text = std::move(bytes).str();
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(trimmed(text.substr(0, end)));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lines;
}

}  // namespace linnet::data
