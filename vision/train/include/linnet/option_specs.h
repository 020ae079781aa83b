#pragma once

#include <linnet/train_options.h>

#include <functional>
#include <string>
#include <vector>

// The options as text, from which a front such as the command makes its flags.
namespace linnet {

/// What an option is for. A list of options shows the groups in this order.
enum class OptionGroup { Data, Model, Output, Length, Images, Optimizer, Tables, Task, Machine };

/// Returns the heading of a group, such as "Length of the run".
std::string to_string(OptionGroup group);

/// One option of `Options`.
template <typename Options>
struct OptionSpec {
  std::string flag;  ///< Its name, such as "batch-size".
  std::string help;
  /// What the value looks like, such as "N" or "crop|pad". It is empty for a switch, which takes
  /// "true" or "false".
  std::string value_name;
  bool repeats = false;  ///< Whether each value adds to a list.
  /// Sets the option from text. A value that it cannot take is an Error, which does not name the
  /// flag.
  std::function<void(Options& options, const std::string& text)> set;
  OptionGroup group = OptionGroup::Model;
};

/// Returns the options of a run, apart from those of its `targets`.
std::vector<OptionSpec<TrainOptions>> train_option_specs();
/// Returns the options that say how to read a data set.
std::vector<OptionSpec<data::TargetFormat>> target_option_specs();

/// Parses a size such as "224" or "480x640". Anything else is an Error.
Size2d parse_image_size(const std::string& text);

}  // namespace linnet
