#pragma once

#include <map>
#include <string>
#include <vector>

#include "vision/model/internal/json_file.h"
#include "vision/train/src/setup.h"

// How a resume, or another rank, tells that it has the same run.
namespace linnet::training {

/// What a checkpoint's settings record beside the options.
struct RunRecord {
  std::string weights = {};  ///< A fingerprint of the weights that the run began with, if any.
  std::string train_images = {};
  std::string validation_images = {};
  std::vector<std::string> head = {};  ///< See `RunSetup::head_parameters`.
  std::string folder = {};             ///< The data's absolute path; empty for a dataset.
  /// Whether the starting weights lay in the output folder, where the run replaces them.
  bool replaces_weights = true;
};

/// Returns all of a checkpoint's settings as one object. `out` is its folder, for messages.
Json stored_settings(const Checkpoint& checkpoint, const std::filesystem::path& out);
RunRecord record_in(const Json& settings);

/// Sets the run's `settings` and `digests`, from its recipe, its data and the rest of `record`.
void record_data(RunSetup& run, RunRecord record, bool is_resumed);
/// Brings the `settings` up to date with a recipe that has changed since.
void record_recipe(RunSetup& run);

/// Throws an Error that lists each difference, unless the checkpoint is of this run.
void check_same_as(const Checkpoint& checkpoint, const RunSetup& run);
/// Returns, by name, the text of each setting on which the ranks of a run have to agree.
std::map<std::string, std::string> shared_settings(const RunSetup& run);

}  // namespace linnet::training
