#pragma once

#include <linnet/text.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// How the names of classes are matched, ordered and shown.
namespace linnet::data {

/// Unicode's composed form (NFC). macOS spells accents the other way.
std::string composed(const std::string& name);

/// What the spellings of one name share: composed, in one letter case, and a number by its value.
std::string folded(const std::string& name);

/// Finds a class by its exact name, or else by another spelling of it.
class ClassIndex {
 public:
  explicit ClassIndex(const std::vector<std::string>& classes);
  std::optional<std::int64_t> find(const std::string& name) const;

 private:
  std::map<std::string, std::int64_t> exact_;
  std::map<std::string, std::int64_t> folded_;
};

/// Whether every name is nothing but digits.
bool are_numbers(const std::vector<std::string>& names);

/// timm's order for class folders: runs of digits by their value, and letter case ignored.
std::vector<std::string> in_natural_order(std::vector<std::string> names);

/// "a, b, c", or the first `most` and ", ...".
std::string list_of(const std::vector<std::string>& names, std::size_t most = 20);

}  // namespace linnet::data
