#include "vision/data/internal/text.h"

#include <iconv.h>
#if __has_include(<xlocale.h>)
#include <xlocale.h>  // Declares strtod_l on macOS.
#endif

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <span>

#include "core/internal/check.h"

namespace linnet::data {
namespace {

constexpr std::size_t kMostLines = 1 << 22;

std::string converted_to_utf8(std::string bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    fail("there is no encoding named '{}'; `iconv -l` lists them", encoding);
  }
  const std::unique_ptr<void, decltype(&iconv_close)> converter(opened, iconv_close);
  std::string text;
  text.reserve(bytes.size());
  char* from = bytes.data();
  for (std::size_t left = bytes.size(); left > 0;) {
    char buffer[1 << 14];
    char* to = buffer;
    std::size_t room = sizeof(buffer);
    const bool stopped = iconv(opened, &from, &left, &to, &room) == SIZE_MAX && errno != E2BIG;
    text.append(buffer, to);
    if (stopped || std::find(buffer, to, '\0') != to) {
      fail(
          "line {} is not {} text. Save the file as UTF-8 (in a spreadsheet, as \"CSV UTF-8\"), or "
          "name its encoding, as in --encoding windows-1252, shift_jis or utf-16",
          1 + std::ranges::count(std::string_view(text.c_str()), '\n'), encoding);
    }
  }
  return text;
}

}  // namespace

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

std::string with_plain_spaces(std::string_view name) {
  constexpr std::string_view kSpaces[] = {" ",      "\t",     "\r",     "\n",     "\v",
                                          "\u00A0", "\u2007", "\u2009", "\u202F", "\u3000"};
  constexpr std::string_view kInvisible[] = {"\u00AD", "\u200B", "\u200E", "\u2060", "\uFEFF"};
  const auto length_among = [&](std::span<const std::string_view> marks) -> std::size_t {
    if (name[0] > ' ' && name[0] < 0x7F) return 0;
    const auto found =
        std::ranges::find_if(marks, [&](auto mark) { return name.starts_with(mark); });
    return found == marks.end() ? 0 : found->size();
  };
  std::string plain;
  while (!name.empty()) {
    const std::size_t space = length_among(kSpaces);
    const std::size_t skipped = space + length_among(kInvisible);
    if (space > 0 && !plain.empty() && plain.back() != ' ') plain += ' ';
    if (skipped == 0) plain += name[0];
    name.remove_prefix(std::max<std::size_t>(skipped, 1));
  }
  if (plain.ends_with(' ')) plain.pop_back();
  return plain;
}

std::string read_text(const std::filesystem::path& file, const std::string& encoding,
                      std::int64_t max_bytes) {
  std::error_code error;
  const auto size = static_cast<std::int64_t>(file_size(file, error));
  if (error) fail("cannot open the file: {}", error.message());
  if (size > max_bytes) fail("the file is past the limit of {} MiB", max_bytes >> 20);
  std::string bytes(size, '\0');
  if (!std::ifstream(file, std::ios::binary).read(bytes.data(), size)) fail("cannot read the file");
  std::string text = converted_to_utf8(std::move(bytes), encoding.empty() ? "UTF-8" : encoding);
  // iconv keeps the byte order mark of UTF-8, which Windows programs write.
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  return text;
}

// Apple's standard library has no std::from_chars for floating point.
std::optional<double> parse_double(std::string_view text) {
  // strtod_l would also take leading spaces, a leading plus and hexadecimal digits.
  if (text.empty() || text[0] == '+' || text.find_first_of(" \t\n\v\f\rxX") != text.npos) return {};
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const double value = strtod_l(terminated.c_str(), &end, c_locale);
  // ERANGE is also set for a subnormal result, which a double does hold.
  const bool is_out_of_range = errno == ERANGE && (value == 0 || std::isinf(value));
  if (is_out_of_range || end != terminated.c_str() + terminated.size()) return {};
  return value;
}

std::string take_line(std::string_view& rest) {
  const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
  std::string line = trimmed(rest.substr(0, end));
  rest.remove_prefix(std::min(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1), rest.size()));
  return line;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    if (lines.size() == kMostLines) fail("the file is past the limit of {} lines", kMostLines);
    lines.push_back(take_line(text));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

}  // namespace linnet::data
