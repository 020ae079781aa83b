#pragma once

#include <linnet/text.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

// How the names of classes are matched, ordered and shown.
namespace linnet::data {

/// Returns a name in Unicode's composed form (NFC). macOS stores accents decomposed.
std::string composed(const std::string& name);

/// Returns a key that all spellings of a name share: composed, case-folded, and for a number
/// without leading zeros.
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

/// Returns whether every name consists only of digits.
bool are_numbers(const std::vector<std::string>& names);

/// Sorts names as timm sorts class folders: runs of digits by their value, and ignoring letter
/// case.
std::vector<std::string> in_natural_order(std::vector<std::string> names);

/// Joins names as "a, b, c". After the first `most`, it ends with ", ...".
std::string list_of(const std::vector<std::string>& names, std::size_t most = 20);

}  // namespace linnet::data
