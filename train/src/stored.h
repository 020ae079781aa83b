#pragma once

#include <linnet/classifier.h>
#include <linnet/trainer.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// The files that Linnet writes, and timm's that it reads. docs/training.md specifies them. A file
// of any earlier version has to open, so a field is only ever added, with a default.
namespace linnet::training {

struct ModelFile {
  ModelInfo info = {};  ///< A field that the file does not give is left at its default.
  nn::TensorMap state = {};
  bool from_linnet = true;
};

/// Reads a model file, the model in a checkpoint, or plain weights and any config.json beside them.
ModelFile read_model(const std::filesystem::path& path);
void write_model(const std::filesystem::path& path, const ModelFile& model);

struct GraphFile {
  ModelInfo info;
  deploy::Graph graph;
};

/// None if the file holds no graph.
std::optional<GraphFile> read_graph(const std::filesystem::path& path);
void write_graph(const std::filesystem::path& path, const GraphFile& file);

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
};

Checkpoint read_checkpoint(const std::filesystem::path& path);
void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

/// A phrase such as "lr is 0.1, but was 0.01" for each setting in which the two runs differ.
std::vector<std::string> conflicts(const ModelInfo& info, const Recipe& recipe,
                                   const Checkpoint& checkpoint);

/// The text of metrics.jsonl.
std::string metrics_lines(const std::vector<EpochReport>& epochs);

}  // namespace linnet::training
