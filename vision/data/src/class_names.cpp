#include "vision/data/src/class_names.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"

namespace linnet::data {

void check_labels(const Source& source, const OpenOptions& options) {
  const std::vector<std::string>& labels = options.labels;
  std::set<std::string> distinct;
  for (const std::string& name : labels) {
    if (!distinct.insert(composed(name)).second) fail("--labels has '{}' twice", name);
  }
  if (source.target_kind != TargetKind::Mask) return;
  // A mask's classes go by their order, so this is the only check that could catch swapped names.
  if (labels.size() != source.classes.size()) {
    fail("--labels has {} names, but the masks have {} classes: {}", labels.size(),
         source.classes.size(), list_of(source.classes));
  }
  const ClassIndex own(source.classes);
  for (std::int64_t label = 0; label < std::ssize(labels); ++label) {
    if (own.find(labels[label]).value_or(label) != label)
      fail("--labels moves '{}', but must keep the masks' order: {}", labels[label],
           list_of(source.classes));
  }
}

std::string name_numbered_classes(Source& source, const std::vector<std::string>& names) {
  if (source.target_kind != TargetKind::Label || source.classes.empty() ||
      !are_numbers(source.classes))
    return {};
  const ClassIndex index(names);
  std::vector<std::string> named;
  std::vector<std::string> pairs;
  for (const std::string& digits : source.classes) {
    std::size_t number = names.size();
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (number >= names.size() || index.find(digits)) return {};
    named.push_back(names[number]);
    pairs.push_back(fmt::format("{} is {}", digits, names[number]));
  }
  source.classes = named;
  return "The data's classes are numbers, which count from 0 along the names: " + list_of(pairs, 5);
}

}  // namespace linnet::data
