#include "data_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace linnet::cli {
namespace {

constexpr std::size_t kMostClassRows = 30;
constexpr std::size_t kMostUnusedNames = 3;

struct PartCounts {
  const char* name;
  std::vector<std::int64_t> by_class;
};

std::vector<PartCounts> count_parts(const Trainer& trainer) {
  const data::Splits& splits = trainer.data();
  std::vector<PartCounts> parts;
  for (const auto& [name, set] : {std::pair{"train", &splits.train},
                                  {"validation", &splits.validation},
                                  {"test", &splits.test}}) {
    if (set->size() > 0) parts.push_back({name, trainer.options().task->presenter().counts(*set)});
  }
  return parts;
}

std::vector<std::string> count_table(const Trainer& trainer) {
  const data::Splits& splits = trainer.data();
  const Presenter::Terms terms = trainer.options().task->presenter().terms();
  const std::vector<std::string>& classes = splits.train.classes();
  const std::vector<PartCounts> parts = count_parts(trainer);
  const auto row = [&](const auto& cell_of, std::string_view label) {
    std::string line;
    for (const PartCounts& part : parts) line += fmt::format("{:>12}", cell_of(part));
    return fmt::format("{}  {}", line, label);
  };
  std::vector<std::string> lines = {
      row([](const PartCounts& part) { return part.name; },
          fmt::format("{} of {} {}", terms.unit, classes.size(), terms.items))};
  for (std::size_t c = 0; c < std::min(classes.size(), kMostClassRows); ++c) {
    lines.push_back(row([c](const PartCounts& part) { return part.by_class[c]; }, classes[c]));
  }
  if (classes.size() > kMostClassRows)
    lines.push_back(row([](const PartCounts&) { return "..."; }, "--json lists all"));
  return lines;
}

std::string describe_parts(const data::Splits& splits) {
  return fmt::format(
      "{} training images, {} held out{}, {}{} skipped", splits.train.size(),
      splits.validation.size(), splits.has_validation_set ? " as the data says" : " by Linnet",
      splits.test.size() == 0 ? "" : fmt::format("{} for the final test, ", splits.test.size()),
      splits.skipped.size());
}

std::string describe_input(const data::Preprocessing& input, data::Augment augment) {
  const auto [black, white] = input.range;
  return fmt::format(
      "Input {}x{} {} ({}{}){}, augment {}", input.size.height, input.size.width,
      input.channels == 1   ? "grey"
      : input.channels == 3 ? "colour"
                            : fmt::format("of {} bands", input.channels),
      to_string(input.resize),
      input.resize == data::Resize::Tile ? fmt::format(", at {:.2g} of the scale", input.tile_scale)
                                         : "",
      white == 0 ? "" : fmt::format(", levels {} to {}", black, white), to_string(augment));
}

}  // namespace

std::vector<std::string> describe_data(const Trainer& trainer) {
  const data::Splits& splits = trainer.data();
  const std::vector<std::string>& columns = splits.targets.columns;
  std::vector<std::string> lines = {
      fmt::format("Task {}, layout {}{}", trainer.options().task->name(), splits.targets.layout,
                  columns.size() == 1 ? fmt::format(", from the column {}", columns[0]) : ""),
      describe_parts(splits)};
  std::ranges::copy(count_table(trainer), std::back_inserter(lines));
  std::ranges::copy(splits.notes, std::back_inserter(lines));
  if (const std::span unused = splits.unused_files; !unused.empty()) {
    lines.push_back(
        fmt::format("{} files are not used: {}{}", unused.size(),
                    fmt::join(unused.first(std::min(unused.size(), kMostUnusedNames)), ", "),
                    unused.size() > kMostUnusedNames ? ", ..." : ""));
  }
  lines.push_back(describe_input(trainer.options().preprocessing, splits.augment));
  return lines;
}

Json data_fields(const Trainer& trainer) {
  const data::Splits& splits = trainer.data();
  const std::vector<std::string>& classes = splits.train.classes();
  Json counts = Json::object();
  for (const PartCounts& part : count_parts(trainer)) {
    // Appending spares the search that an ordered object makes for each new key.
    auto& by_class = (counts[part.name] = Json::object()).get_ref<Json::object_t&>();
    for (std::size_t c = 0; c < classes.size(); ++c)
      by_class.emplace_back(data::to_utf8(classes[c]), part.by_class[c]);
  }
  return {{"task", trainer.options().task->name()},
          {"layout", splits.targets.layout},
          {"classes", classes},
          {"train_images", splits.train.size()},
          {"validation_images", splits.validation.size()},
          {"test_images", splits.test.size()},
          {"counts", counts},
          {"unused_files", splits.unused_files.size()},
          {"notes", splits.notes}};
}

}  // namespace linnet::cli
