// The files in which tools name the classes of masks.
#include <algorithm>
#include <charconv>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/internal/text.h"
#include "data/src/masks/catalogue_masks.h"
#include "data/src/masks/legend.h"

namespace linnet::data {
namespace {

/// A line holds a name, and one number or three for a colour, in any order: "2, car",
/// "car:0,128,0::" or "0 128 0 car". None for a heading or a comment.
std::optional<std::pair<std::int64_t, std::string>> value_and_name(std::string_view line,
                                                                   std::string_view breaks) {
  if (line.starts_with('#')) return {};
  std::vector<std::uint32_t> numbers;
  std::string name;
  while (!line.empty()) {
    const std::size_t end = std::min(line.find_first_of(breaks), line.size());
    const std::string field = trimmed(line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
    if (std::uint16_t number = 0;
        are_numbers({field}) &&
        std::from_chars(field.data(), field.data() + field.size(), number).ec == std::errc()) {
      numbers.push_back(number);
    } else if (name.empty() || breaks == " ") {
      name += (name.empty() ? "" : " ") + field;
    }
  }
  if (name.empty() || (numbers.size() != 1 && numbers.size() != 3)) return {};
  if (numbers.size() == 1) return std::pair(numbers[0], name);
  return std::pair(
      level_of((numbers[0] & 255) << 16 | (numbers[1] & 255) << 8 | (numbers[2] & 255)), name);
}

}  // namespace

void read_mask_names(const FileList& files, MaskSet& set) {
  for (const std::filesystem::path& file : files.others()) {
    const std::string name = lower_case(file.filename());
    const bool has_values = name == "labelmap.txt" || name == "label_colors.txt" ||
                            name == "_classes.csv" || name == "class_dict.csv";
    if (!has_values && name != "class_names.txt" && name != "classes.txt") continue;
    set.catalogue.label_files.push_back(file);
    std::int64_t index = 0;
    try {
      for (const std::string& line : lines_of(files.text_of(file))) {
        const auto entry = has_values
                               ? value_and_name(line, name == "label_colors.txt" ? " " : ",:;\t")
                               : std::pair(index, line);
        if (!entry) continue;
        set.names[entry->first] = entry->second;
        // A table of colours lists the classes in the order of their numbers, which masks may hold
        // instead.
        if (name.ends_with(".txt")) set.names.emplace(index, entry->second);
        ++index;
      }
    } catch (const Error& error) {
      fail("{}: {}", file.string(), error.what());
    }
  }
}

}  // namespace linnet::data
