#include "vision/data/src/parts.h"

#include <algorithm>
#include <cctype>

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

// If two folders are named for one split, the one whose whole name comes earlier in this list wins.
constexpr std::pair<std::string_view, Part> kPartWords[] = {{"train", Part::Train},
                                                            {"training", Part::Train},
                                                            {"trn", Part::Train},
                                                            {"trainval", Part::Train},
                                                            {"val", Part::Validation},
                                                            {"valid", Part::Validation},
                                                            {"validation", Part::Validation},
                                                            {"validate", Part::Validation},
                                                            {"validating", Part::Validation},
                                                            {"dev", Part::Validation},
                                                            {"test", Part::Test},
                                                            {"testing", Part::Test},
                                                            {"tests", Part::Test},
                                                            {"tst", Part::Test},
                                                            {"eval", Part::Test},
                                                            {"evaluation", Part::Test},
                                                            {"holdout", Part::Test}};
constexpr std::string_view kJoinedEndings[] = {"",       "set",  "data", "dataset",
                                               "images", "imgs", "dir",  "split"};
constexpr auto kInexact = std::ssize(kPartWords);

struct Role {
  Part part;
  std::ptrdiff_t preference;  ///< Lower is better. It is kInexact if the name has other words too.
};

/// Returns the split of the last word in a folder's name that names one, since a dataset's own name
/// comes first.
std::optional<Role> role_of(const fs::path& folder) {
  const std::string name = folder.filename().string();
  std::optional<Role> role;
  for (const std::string& word : words_of(name)) {
    for (std::ptrdiff_t place = 0; place < kInexact; ++place) {
      const auto& [stem, part] = kPartWords[place];
      if (word.starts_with(stem) && std::ranges::count(kJoinedEndings, word.substr(stem.size()))) {
        role = {part, lower_case(name) == stem ? place : kInexact};
      }
    }
  }
  return role;
}

}  // namespace

std::vector<std::string> words_of(const std::string& name) {
  const auto is_letter = [](unsigned char byte) { return std::isalpha(byte) != 0 || byte >= 0x80; };
  std::vector<std::string> words;
  unsigned char last = 0;
  for (const unsigned char next : name) {
    const bool goes_on = std::isdigit(next) != 0
                             ? std::isdigit(last) != 0
                             : is_letter(last) && !(std::isupper(next) && std::islower(last));
    if (is_letter(next) || std::isdigit(next) != 0) {
      (goes_on ? words.back() : words.emplace_back()) += static_cast<char>(next);
    }
    last = next;
  }
  std::ranges::transform(words, words.begin(), lower_case);
  return words;
}

std::optional<Part> part_named(const std::string& name) {
  const std::optional<Role> role = role_of(name);
  return role ? std::optional(role->part) : std::nullopt;
}

bool is_plain_part_name(const std::string& name) {
  const std::optional<Role> role = role_of(name);
  return role && role->preference != kInexact;
}

std::map<Part, fs::path> folders_by_part(const std::vector<fs::path>& folders) {
  std::map<Part, std::multimap<std::ptrdiff_t, fs::path>> candidates;
  for (const fs::path& folder : folders) {
    if (const auto role = role_of(folder)) candidates[role->part].emplace(role->preference, folder);
  }
  std::map<Part, fs::path> chosen;
  for (const auto& [part, ranked] : candidates) {
    if (ranked.count(ranked.begin()->first) == 1) chosen[part] = ranked.begin()->second;
  }
  // Beside a plain train/ and test/, a folder such as val_masks/ is not the validation set.
  const auto is_exact = [&](Part part) {
    return chosen.contains(part) && role_of(chosen[part])->preference != kInexact;
  };
  if (is_exact(Part::Train) && is_exact(Part::Test) && !is_exact(Part::Validation)) {
    chosen.erase(Part::Validation);
  }
  return chosen;
}

}  // namespace linnet::data
