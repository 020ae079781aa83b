#include "vision/data/internal/names.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>

#include "core/internal/check.h"

namespace linnet::data {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool is_number(const std::string& name) {
  return !name.empty() && name.find_first_not_of(kDigits) == std::string::npos;
}

std::string without_leading_zeros(const std::string& digits) {
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

/// Returns a name in composed form, with `more` of utf8proc's options applied, or nothing if it is
/// not UTF-8.
std::optional<std::string> normalised(std::string_view name, int more = 0) {
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t length = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(name.data()), std::ssize(name), &mapped,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | more));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(mapped, std::free);
  if (length < 0) return {};
  return std::string(mapped, mapped + length);
}

/// Returns a sort key of text and numbers in turn. A number is stored as its length and its digits,
/// so that it compares by value.
std::vector<std::pair<std::size_t, std::string>> natural_key(const std::string& name) {
  const std::string text = folded(name);
  std::vector<std::pair<std::size_t, std::string>> key;
  for (std::size_t at = 0;;) {
    const std::size_t digits = text.find_first_of(kDigits, at);
    key.emplace_back(0, text.substr(at, digits - at));
    if (digits == std::string::npos) return key;
    at = std::min(text.find_first_not_of(kDigits, digits), text.size());
    const std::string number = without_leading_zeros(text.substr(digits, at - digits));
    key.emplace_back(number.size(), number);
  }
}

}  // namespace

std::string lower_case(const std::string& text) {
  return normalised(text, UTF8PROC_CASEFOLD).value_or(text);
}

std::string composed(const std::string& name) { return normalised(name).value_or(name); }

std::string folded(const std::string& name) {
  return is_number(name) ? without_leading_zeros(name) : lower_case(name);
}

ClassIndex::ClassIndex(const std::vector<std::string>& classes) {
  for (std::int64_t label = 0; label < std::ssize(classes); ++label) {
    exact_.emplace(composed(classes[label]), label);
    folded_.emplace(folded(classes[label]), label);
  }
}

std::optional<std::int64_t> ClassIndex::find(const std::string& name) const {
  if (const auto found = exact_.find(composed(name)); found != exact_.end()) return found->second;
  if (const auto found = folded_.find(folded(name)); found != folded_.end()) return found->second;
  return {};
}

bool are_numbers(const std::vector<std::string>& names) {
  return std::all_of(names.begin(), names.end(), is_number);
}

std::vector<std::string> in_natural_order(std::vector<std::string> names) {
  // Each key is made once, since a folder of frames may have a million names.
  std::vector<std::pair<decltype(natural_key({})), std::string>> keyed;
  keyed.reserve(names.size());
  for (std::string& name : names)
    keyed.emplace_back(natural_key(name), "").second = std::move(name);
  std::stable_sort(keyed.begin(), keyed.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = std::move(keyed[i].second);
  return names;
}

std::string list_of(const std::vector<std::string>& names, std::size_t most) {
  const auto shown = std::span(names).first(std::min(names.size(), most));
  return fmt::format("{}{}", fmt::join(shown, ", "), shown.size() < names.size() ? ", ..." : "");
}

std::string to_utf8(std::string_view name) {
  if (normalised(name)) return std::string(name);
  std::string text;
  for (const unsigned char byte : name) {
    text += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  }
  return text;
}

std::string printable(std::string_view name) {
  const std::string text = to_utf8(name);
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const unsigned char byte = text[at];
    // U+0080 to U+009F are control characters too.
    if (byte == 0xC2 && at + 1 < text.size() && (text[at + 1] & 0xE0) == 0x80) {
      shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++at]));
    } else if (byte < 0x20 || byte == 0x7F) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[at];
    }
  }
  return shown;
}

}  // namespace linnet::data
