#pragma once

#include <linnet/model_info.h>
#include <linnet/safetensors.h>
#include <linnet/train_options.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "vision/model/internal/model_file.h"

// The files that Linnet writes. docs/formats.md specifies them. A file of any earlier version has
// to open, so a field is only ever added, with a default.
namespace linnet::training {

void write_model(const std::filesystem::path& path, const ModelFile& model);
/// Returns what is stored beside a model's graph.
nn::Metadata graph_metadata(const ModelInfo& info);

/// Beside the ModelInfo, all that decides the result of a run.
struct Recipe {
  std::int64_t epochs = 0;
  std::int64_t batch_size = 0;
  double lr = 0;
  double classifier_lr_scale = 1;
  std::int64_t warmup_steps = 0;
  double weight_decay = 0;
  double label_smoothing = 0;
  data::Augment augment = data::Augment::None;
  bool balance = false;
  bool freeze_backbone = false;
  std::uint64_t seed = 0;
  std::string weights = {};  ///< A fingerprint of those that the run began with, if any.
  std::string train_images = {};
  std::string validation_images = {};
  // The defaults of these are what a run did before they existed.
  std::string optimizer = "adamw";
  bool whiten = false;
  bool alternate_flips = false;
  bool shifts = true;
  /// Of each image, whose features a frozen backbone keeps. With 0, it draws one in every epoch.
  std::int64_t views = 0;
  bool own_loss = false;
  bool own_optimizer = false;
  std::string own_metric = {};
  /// The parameters that `classifier_lr_scale` and `freeze_backbone` mean. Empty for the task's
  /// head.
  std::vector<std::string> head = {};
  bool freeze_early_stages = false;
  bool even_batches = false;
};

/// The other settings of a run, which a resume takes over too but may change.
struct Setup {
  std::string folder = {};  ///< Absolute; empty for a program's own dataset.
  bool folders_are_classes = false;
  double validation_fraction = -1;  ///< Negative if unknown.
  bool mixed_precision = false;
  bool sync_batch_norm = false;
  std::int64_t patience = 0;
  int threads = 0;
  std::int64_t cache_bytes = data::kDefaultCacheBytes;
  /// Whether the starting weights lay in the output folder, where the run replaces them.
  bool replaces_weights = true;
  double start_time = 0;  ///< In seconds since 1970.
};

/// How far a run has come.
struct Progress {
  std::vector<EpochReport> epochs = {};  ///< The finished ones.
  std::int64_t best_epoch = 0;
  RandomState random = {};
  // Within the current epoch.
  std::int64_t batches = 0;
  std::int64_t images = 0;
  double loss_sum = 0;
  double seconds = 0;
};

struct Checkpoint {
  ModelFile model = {};
  nn::TensorMap optimizer = {};
  nn::TensorMap best = {};
  Recipe recipe = {};
  Progress progress = {};
  Setup setup = {};
  std::vector<std::int64_t> masks = {};  ///< From `mask_digests`; empty before version 3.
};

Checkpoint read_checkpoint(const std::filesystem::path& path);
void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

/// A phrase such as "lr is 0.1, but was 0.01" for each setting in which the two runs differ.
std::vector<std::string> conflicts(const ModelInfo& info, const Recipe& recipe,
                                   const Checkpoint& checkpoint);

/// Sets the fields of the two accuracies too.
void set_metrics(EpochReport& report, std::vector<TaskMetric> metrics);

/// The text of metrics.jsonl.
std::string metrics_lines(const std::vector<EpochReport>& epochs);

}  // namespace linnet::training
