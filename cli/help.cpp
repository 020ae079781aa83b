#include "help.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <sstream>

namespace linnet::cli {
namespace {

constexpr std::size_t kFlagColumns = 28;
constexpr std::size_t kCommandColumns = 12;

/// Returns the terminal's width, within what reads well, and 80 for a pipe or a file.
std::size_t help_width() {
  winsize size = {};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return 80;
  return std::clamp<std::size_t>(size.ws_col, 60, 110);
}

/// Returns `name` and then `text`, which starts in `column` and wraps back to it.
std::string help_entry(const std::string& name, const std::string& text, std::size_t column) {
  const std::size_t width = help_width();
  std::string lines;
  std::string line = name;
  const auto end_line = [&] { lines += std::exchange(line, {}) + '\n'; };
  if (!name.empty() && name.size() + 2 > column) end_line();
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > column && line.size() + 1 + word.size() > width) end_line();
    line.resize(line.size() > column ? line.size() + 1 : column, ' ');
    line += word;
  }
  end_line();
  return lines;
}

std::string flag_entry(const CLI::Option& flag) {
  std::string name;
  for (const std::string& each : flag.get_lnames()) name += (name.empty() ? "--" : ", --") + each;
  std::string text = flag.get_description();
  std::string value = value_name(flag);
  // A long list of choices goes into the text, where it can wrap.
  if (value.find('|') != std::string::npos && name.size() + value.size() + 5 > kFlagColumns) {
    text.insert(std::min(text.find(". Default:"), text.size()),
                ". One of " + CLI::detail::find_and_replace(value, "|", ", "));
    value = "NAME";
  }
  if (flag.get_positional()) {
    name = value + "...";
  } else if (!value.empty()) {
    name += " " + value;
  }
  return help_entry("  " + name, text, kFlagColumns);
}

std::string usage_line(const CLI::App& app) {
  if (app.get_parent() == nullptr) return "linnet COMMAND [FLAGS]";
  std::string line = "linnet " + app.get_name();
  std::string arguments;
  for (const CLI::Option* flag : app.get_options()) {
    if (flag->get_positional()) {
      arguments += fmt::format(" {}...", flag->get_type_name());
    } else if (flag->get_required()) {
      line += fmt::format(" {} {}", flag->get_name(), flag->get_type_name());
    }
  }
  return line + " [FLAGS]" + arguments;
}

std::string flags_by_group(const CLI::App& app) {
  std::string text;
  for (int group = 0; group <= static_cast<int>(OptionGroup::Machine); ++group) {
    const std::string heading = to_string(static_cast<OptionGroup>(group));
    std::string entries;
    for (const CLI::Option* flag : listed_flags(app)) {
      if (flag->get_group() == heading) entries += flag_entry(*flag);
    }
    if (!entries.empty()) text += fmt::format("\n{}:\n{}", heading, entries);
  }
  return text;
}

class GroupedHelp final : public CLI::FormatterBase {
 public:
  std::string make_help(const CLI::App* app, std::string /*name*/,
                        CLI::AppFormatMode /*mode*/) const override {
    const std::string start =
        fmt::format("{}\nUsage: {}\n\nExamples:\n{}", help_entry("", app->get_description(), 0),
                    usage_line(*app), app->get_footer());
    if (app->get_parent() != nullptr) return start + flags_by_group(*app);
    std::string commands;
    for (const CLI::App* command : app->get_subcommands({}))
      commands +=
          help_entry("  " + command->get_name(), command->get_description(), kCommandColumns);
    return fmt::format(
        "{}\nCommands:\n{}\nlinnet COMMAND --help lists its flags, and linnet --version gives the "
        "version.\n",
        start, commands);
  }
};

}  // namespace

std::vector<const CLI::Option*> listed_flags(const CLI::App& command) {
  std::vector<const CLI::Option*> flags =
      command.get_options([&](const CLI::Option* flag) { return flag != command.get_help_ptr(); });
  // The parser reads --config before it knows the command, so that flag is the parent's.
  if (command.get_fallthrough()) flags.push_back(command.get_parent()->get_config_ptr());
  return flags;
}

std::string value_name(const CLI::Option& flag) {
  return flag.get_items_expected_max() == 0 ? "" : flag.get_type_name();
}

void use_grouped_help(CLI::App& app) { app.formatter(std::make_shared<GroupedHelp>()); }

void set_examples(CLI::App& command, const std::vector<std::string>& examples) {
  const std::string name = command.get_parent() == nullptr ? "" : command.get_name() + " ";
  std::string lines;
  for (const std::string& example : examples)
    lines += fmt::format("  linnet {}{}\n", name, example);
  command.footer(lines);
}

void start_group(CLI::App& command, OptionGroup group) {
  command.option_defaults()->group(to_string(group));
}

}  // namespace linnet::cli
