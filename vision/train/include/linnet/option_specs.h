#pragma once

#include <linnet/train_options.h>

#include <functional>
#include <string>
#include <vector>

// The options as text, from which a front such as the command makes its flags.
namespace linnet {

/// The heading under which the command's help lists an option. The groups are shown in this order.
enum class OptionGroup {
  Data,       ///< The task, the data's layout and the validation split.
  Model,      ///< The architecture, its weights and what is frozen.
  Output,     ///< The output folder, and resuming.
  Length,     ///< The epochs, the batch size and the seed.
  Images,     ///< The image size and augmentation.
  Optimizer,  ///< The optimizer, the learning rate and regularisation.
  Tables,     ///< The columns of a table.
  Task,       ///< The settings of a command other than training, such as tiled prediction.
  Machine,    ///< Memory, precision and other settings of this machine.
};

/// Returns the heading of a group, such as "Length of the run".
std::string to_string(OptionGroup group);

/// Describes one field of `Options` as a command-line flag, and sets the field from text.
template <typename Options>
struct OptionSpec {
  std::string flag;  ///< The flag's name without its leading dashes, such as "batch-size".
  std::string help;  ///< The flag's line of help, including any default.
  /// What the value looks like in the help, such as "N" or "crop|pad". It is empty for a switch,
  /// which takes "true" or "false".
  std::string value_name;
  bool repeats = false;  ///< Whether the flag may be repeated, with each value adding to a list.
  /// Sets the option from text. A value that it cannot take is an Error, which does not name the
  /// flag.
  std::function<void(Options& options, const std::string& text)> set;
  OptionGroup group = OptionGroup::Model;  ///< The heading under which the help lists the flag.
};

/// Returns the flags of `TrainOptions`, apart from those of its `targets`.
std::vector<OptionSpec<TrainOptions>> train_option_specs();
/// Returns the flags of `data::TargetFormat`, which say how to read a dataset.
std::vector<OptionSpec<data::TargetFormat>> target_option_specs();

/// Parses a square size such as "224", or a height and width such as "480x640". Each side must be
/// from 1 to 8192. Anything else is an Error.
Size2d parse_image_size(const std::string& text);

}  // namespace linnet
