#pragma once

#include <linnet/history.h>
#include <linnet/model_info.h>
#include <linnet/random.h>

#include <cstdint>
#include <filesystem>
#include <string>

namespace linnet {

/// How far training has come within an unfinished epoch.
struct EpochProgress {
  std::int64_t batches = 0;  ///< The number of batches trained on so far.
  std::int64_t images = 0;   ///< The number of images in those batches, over all ranks.
  double loss_sum = 0;       ///< The training loss, summed over the epoch's images so far.
  double seconds = 0;        ///< The seconds that the epoch's steps have taken so far.
};

/// All the state that a run needs to resume with bit-identical results. Its file also opens as a
/// model.
struct Checkpoint {
  /// The model's task, classes and preprocessing, and the record of the split.
  ModelInfo info = {};
  nn::TensorMap model = {};  ///< The network's parameters and buffers, from `nn::Module::state`.
  nn::TensorMap optimizer = {};  ///< The optimizer's state, from `nn::Optimizer::state`.
  History history = {};          ///< The finished epochs, and the best epoch's weights.
  RandomState random = {};       ///< The process-wide random state, from `random_state`.
  EpochProgress progress = {};   ///< The position within the current epoch.
  /// Any other state, such as a teacher's weights or a weight average. A name must not be "split",
  /// or start with "model.", "optimizer." or "best.".
  nn::TensorMap extra = {};
  std::string settings = {};  ///< JSON text in which the `Trainer` keeps its options.

  /// Writes the checkpoint as a safetensors file, atomically. A weight that is not finite is an
  /// Error, and leaves any old file in place.
  void save(const std::filesystem::path& path) const;
  /// Reads a file that `save` wrote. Any other file, including a plain model, is an Error.
  static Checkpoint load(const std::filesystem::path& path);
};

}  // namespace linnet
