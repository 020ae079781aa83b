#pragma once

#include <linnet/option_specs.h>

#include <CLI/App.hpp>
#include <string>
#include <vector>

// What --help prints.
namespace linnet::cli {

/// Makes the help list the flags by group, wrapped to the terminal. Call it before adding commands.
void use_grouped_help(CLI::App& app);

/// Sets the lines that the help shows first. Each is what follows the command's name.
void set_examples(CLI::App& command, const std::vector<std::string>& examples);

/// Puts the flags that are added from now on under this group's heading.
void start_group(CLI::App& command, OptionGroup group);

/// Returns the flags and positional arguments that a command's help lists.
std::vector<const CLI::Option*> listed_flags(const CLI::App& command);
/// Returns what a flag's value looks like, such as "N" or "crop|pad", and nothing for a switch.
std::string value_name(const CLI::Option& flag);

}  // namespace linnet::cli
