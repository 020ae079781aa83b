#pragma once

#include <linnet/checkpoint.h>
#include <linnet/mixed_precision.h>
#include <linnet/train_options.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "vision/train/src/epoch_length.h"
#include "vision/train/src/time_budget.h"

namespace linnet::training {

/// Where a run's data comes from.
struct DataSource {
  std::filesystem::path folder = {};          ///< Empty for a dataset, or to take the checkpoint's.
  std::optional<data::TargetKind> kind = {};  ///< Known only for a dataset.
  std::function<data::Splits(const std::filesystem::path& folder, const data::OpenOptions&)> open;
  data::Dataset images = {};  ///< A dataset's training images.

  /// Returns the median size of a few of the images.
  Size2d typical_size(const data::OpenOptions& options) const;
};

class SolvedHead;

/// All that is settled before a run's first step.
struct RunSetup {
  Recipe recipe;
  EpochLength epoch;
  data::Splits splits;
  ModelInfo info;
  std::shared_ptr<nn::Module> network;  ///< With its starting weights.
  nn::Module* head = nullptr;
  std::vector<std::string> head_parameters;  ///< The names of those that `head_lr_scale` is for.
  std::string settings;                      ///< For `Checkpoint::settings`.
  std::shared_ptr<SolvedHead> solved_head;   ///< With the features that a trial gave, if any.
  nn::TensorMap digests;                     ///< For `Checkpoint::extra`.
};

/// Returns a batch that shows the shapes of a run's tensors.
data::Batch example_batch(const data::Splits& splits, std::int64_t images);

/// Whether the run's head is a last Linear, whose features fit in so much memory while it is
/// solved.
bool has_room_to_solve(const RunSetup& run, std::int64_t bytes);

/// Opens the data and the weights, builds the network and resolves the options. With a checkpoint,
/// it throws unless that is of the same run.
RunSetup set_up(TrainOptions options, DataSource source,
                const std::optional<Checkpoint>& checkpoint, Precision automatic_precision,
                const TimeBudget& budget);
/// Adds the findings that depend on the run's final length.
void review_length(RunSetup& run);

}  // namespace linnet::training
