// The files in which tools name the classes of masks.
#include <algorithm>
#include <charconv>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/text.h"
#include "vision/data/masks/legend.h"
#include "vision/data/masks/list_masks.h"

namespace linnet::data {
namespace {

/// A file whose lines each hold a name, and one number or three for a colour.
struct LegendFormat {
  std::string_view file_name;
  std::string_view separators;
  bool starts_with_name;
  /// Whether the lines are in the order of the classes' numbers, which masks may hold instead.
  bool is_numbered;
};
constexpr LegendFormat kLegendFormats[] = {{"labelmap.txt", ",:;\t", true, true},  // car:0,128,0::
                                           {"label_colors.txt", " \t", false, true},  // 0 128 0 car
                                           {"_classes.csv", ",;\t", false, false},    // 2, car
                                           {"class_dict.csv", ",;\t", true, false}};  // car,0,128,0

std::vector<std::string> fields_of(std::string_view line, std::string_view separators) {
  std::vector<std::string> fields;
  while (!line.empty()) {
    const std::size_t end = std::min(line.find_first_of(separators), line.size());
    std::string field(line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
    std::erase(field, '"');
    if (!trimmed(field).empty()) fields.push_back(with_plain_spaces(field));
  }
  return fields;
}

/// Parses one line of a legend into a mask value and its name. Returns nothing if the line does not
/// hold both.
std::optional<std::pair<std::int64_t, std::string>> value_and_name(const std::string& line,
                                                                   const LegendFormat& format) {
  std::vector<std::string> fields = fields_of(line, format.separators);
  const auto number_in = [](const std::string& field) -> std::optional<std::int64_t> {
    std::uint16_t number = 0;
    const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), number);
    if (error != std::errc() || end != field.data() + field.size()) return {};
    return number;
  };
  // The name may itself be a number, so it is told by its position in the line.
  std::string name;
  if (format.starts_with_name && !fields.empty()) {
    name = fields[0];
    fields.erase(fields.begin());
  }
  std::vector<std::int64_t> numbers;
  for (const std::string& field : fields) {
    const bool is_name = !format.starts_with_name && &field == &fields.back();
    const std::optional<std::int64_t> number = is_name ? std::nullopt : number_in(field);
    if (number && numbers.size() < 3) {
      numbers.push_back(*number);
    } else if (!format.starts_with_name) {
      name += (name.empty() ? "" : " ") + field;
    }
  }
  if (name.empty() || (numbers.size() != 1 && numbers.size() != 3)) return {};
  if (numbers.size() == 1) return std::pair(numbers[0], name);
  if (std::ranges::max(numbers) > 255) return {};
  return std::pair(level_of(numbers[0] << 16 | numbers[1] << 8 | numbers[2]), name);
}

void read_legend(const std::vector<std::string>& lines, const LegendFormat& format, MaskSet& set) {
  const auto has_digit = [](const std::string& line) {
    return line.find_first_of("0123456789") != line.npos;
  };
  std::int64_t index = 0;
  for (std::size_t row = 0; row < lines.size(); ++row) {
    const std::string& line = lines[row];
    if (line.empty() || line.starts_with('#')) continue;
    const auto entry = value_and_name(line, format);
    if (!entry && index == 0 && !has_digit(line)) continue;  // The line is a heading.
    if (!entry) fail("line {} needs a name, and a number or three for a colour", row + 1);
    set.names[entry->first] = entry->second;
    if (format.is_numbered) set.names.emplace(index, entry->second);
    ++index;
  }
}

}  // namespace

void read_mask_names(const FileList& files, MaskSet& set) {
  for (const std::filesystem::path& file : files.others()) {
    const std::string name = lower_case(file.filename());
    const auto* const format = std::ranges::find(kLegendFormats, name, &LegendFormat::file_name);
    const bool is_list = name == "class_names.txt" || name == "classes.txt";
    if (format == std::end(kLegendFormats) && !is_list) continue;
    set.listing.label_files.push_back(file);
    try {
      const std::vector<std::string> lines = lines_of(files.text_of(file));
      if (!is_list) read_legend(lines, *format, set);
      for (std::int64_t index = 0; is_list && index < std::ssize(lines); ++index) {
        set.names[index] = lines[index];
      }
    } catch (const Error& error) {
      fail("{}: {}", file.string(), error.what());
    }
  }
}

}  // namespace linnet::data
