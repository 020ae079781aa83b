#pragma once

#include <linnet/history.h>
#include <linnet/model_info.h>
#include <linnet/random.h>

#include <cstdint>
#include <filesystem>
#include <string>

namespace linnet {

/// How far an unfinished epoch has come.
struct EpochProgress {
  std::int64_t batches = 0;
  std::int64_t images = 0;
  double loss_sum = 0;  ///< The loss, summed over those images.
  double seconds = 0;
};

/// All that a run needs to carry on to the same bits. Its file also opens as a model.
struct Checkpoint {
  ModelInfo info = {};
  nn::TensorMap model = {};      ///< From `Module::state`.
  nn::TensorMap optimizer = {};  ///< From `Optimizer::state`.
  History history = {};
  RandomState random = {};  ///< From `random_state`.
  EpochProgress progress = {};
  nn::TensorMap extra = {};   ///< Any other state, such as a teacher's or an average's.
  std::string settings = {};  ///< JSON text in which the Trainer keeps its options.

  /// Replaces the file in one step. A weight that is not finite is an Error, and the old file
  /// stays.
  void save(const std::filesystem::path& path) const;
  static Checkpoint load(const std::filesystem::path& path);
};

}  // namespace linnet
