#include <linnet/option_specs.h>

#include <array>

#include "vision/train/src/option_text.h"

namespace linnet {
namespace {

using training::OptionRow;

template <typename T>
std::string value_name_of(const OptionRow& row, const T& /*field*/) {
  std::vector<std::string> names = row.choices;
  std::erase(names, "");
  if (!names.empty()) return fmt::format("{}", fmt::join(names, "|"));
  if constexpr (training::kIsOptional<T>) return value_name_of(row, typename T::value_type());
  if (std::is_same_v<T, bool>) return "";
  if (std::is_arithmetic_v<T>) return std::is_integral_v<T> ? "N" : "X";
  return std::is_same_v<T, std::filesystem::path> ? "PATH" : "NAME";
}

/// `for_each(visit, options)` goes through a table.
template <typename Options, typename ForEach>
std::vector<OptionSpec<Options>> specs_of(const ForEach& for_each) {
  std::vector<OptionSpec<Options>> specs;
  Options blank;
  for_each(
      [&]<typename T>(const OptionRow& row, const T& field) {
        if (row.flag.empty()) return;
        const bool shows_default = !row.fallback.empty() && row.fallback != "false";
        specs.push_back({row.flag,
                         shows_default ? row.help + ". Default: " + row.fallback : row.help,
                         value_name_of(row, field),
                         std::is_same_v<T, std::vector<std::string>>,
                         {},
                         row.group});
      },
      blank);
  for (OptionSpec<Options>& spec : specs) {
    spec.set = [for_each, flag = spec.flag](Options& options, const std::string& text) {
      for_each(
          [&](const OptionRow& row, auto& field) {
            if (row.flag == flag) training::parse_option(row, text, field);
          },
          options);
    };
  }
  return specs;
}

/// Returns an option that is no single field, and whose value is one of some names.
OptionSpec<TrainOptions> choice(std::string flag, OptionGroup group, std::string help,
                                std::vector<std::string> names,
                                void (*store)(TrainOptions&, const std::string&)) {
  const OptionRow row{.choices = std::move(names)};
  return {std::move(flag),
          std::move(help),
          value_name_of(row, std::string()),
          false,
          [row, store](TrainOptions& options, const std::string& text) {
            std::string name;
            training::parse_option(row, text, name);
            store(options, name);
          },
          group};
}

/// A bare number is refused, since other tools read it as seconds, or as hours.
double parse_duration(const std::string& text) {
  const std::size_t unit = std::string_view("smh").find(text.empty() ? ' ' : text.back());
  if (unit == std::string_view::npos || text.size() < 2)
    fail("\"{}\" is no time, such as 90s, 10m or 2h", text);
  double count = 0;
  training::parse_option({.least = 0.01, .most = 1e4}, text.substr(0, text.size() - 1), count);
  return count * std::array{1.0, 60.0, 3600.0}.at(unit);
}

}  // namespace

std::string to_string(OptionGroup group) {
  constexpr std::array kHeadings = {
      "Data",      "Model",          "Output",   "Length of the run", "Images and augmentation",
      "Optimizer", "Data in tables", "Settings", "This machine"};
  return kHeadings.at(static_cast<std::size_t>(group));
}

Size2d parse_image_size(const std::string& text) {
  const auto side = [](const std::string& part) {
    std::int64_t pixels = 0;
    training::parse_option({.least = 1, .most = 8192}, part, pixels);
    return pixels;
  };
  const std::size_t cross = text.find_first_of("xX");
  const std::int64_t height = side(text.substr(0, cross));
  return {height, cross == std::string::npos ? height : side(text.substr(cross + 1))};
}

std::vector<OptionSpec<TrainOptions>> train_option_specs() {
  std::vector specs = specs_of<TrainOptions>([](const auto& visit, TrainOptions& options) {
    training::for_each_train_option(visit, options);
  });
  specs.insert(specs.begin(),
               choice("task", OptionGroup::Data, "What to learn. Default: follows the data",
                      task_names(), [](TrainOptions& options, const std::string& name) {
                        options.task = find_task(name);
                      }));
  specs.push_back(
      {"time", "Plan the run to end within this time, in place of --epochs", "90s|10m|2h", false,
       [](TrainOptions& options, const std::string& text) { options.time = parse_duration(text); },
       OptionGroup::Length});
  specs.push_back({"image-size", "What the model sees. Default: follows the weights or the data",
                   "N|HxW", false,
                   [](TrainOptions& options, const std::string& text) {
                     options.preprocessing.size = parse_image_size(text);
                   },
                   OptionGroup::Images});
  specs.push_back(choice("resize", OptionGroup::Images, "How an image reaches that size",
                         {"crop", "squash", "pad", "tile"},
                         [](TrainOptions& options, const std::string& name) {
                           options.preprocessing.resize = data::parse_resize(name);
                         }));
  return specs;
}

std::vector<OptionSpec<data::TargetFormat>> target_option_specs() {
  return specs_of<data::TargetFormat>([](const auto& visit, data::TargetFormat& format) {
    training::for_each_target_option(visit, format);
  });
}

}  // namespace linnet
