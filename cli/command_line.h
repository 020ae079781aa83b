#pragma once

#include <stdexcept>
#include <string>
#include <vector>

// The ways into the commands, for `main` and for Python.
namespace linnet::cli {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

/// Runs a command line, such as {"train", "--data", "photos"}, on this thread's `Console`, and
/// returns the exit status. Flags that it cannot take are a `UsageError`.
int run_command(std::vector<std::string> arguments);

/// Runs a command line as the whole process: on its streams, with its signals, and printing errors.
int run_program(std::vector<std::string> arguments);

struct UsageError : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

struct FlagInfo {
  std::string name;  ///< Such as "batch-size".
  std::string help;
  std::string value_name;  ///< Such as "N" or "crop|pad", and empty for a switch.
  bool repeats = false;    ///< Whether each value adds to a list.
};

/// Returns the flags that a command, such as "train", takes.
std::vector<FlagInfo> flags_of(const std::string& command);

}  // namespace linnet::cli
