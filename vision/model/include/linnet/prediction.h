#pragma once

#include <linnet/model_info.h>
#include <linnet/module.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

/// A network as a task sees it.
struct TaskModel {
  nn::Module& network;
  const ModelInfo& info;
  double label_smoothing = 0;      ///< The run's, in a training step.
  std::optional<bool> tiles = {};  ///< What an evaluation asks for, as in `PredictOptions`.

  /// Float32 images -> the network's output, with the scale and shift of `info`.
  Tensor operator()(const Tensor& images) const;
};

struct PredictOptions {
  /// For a tag, a box, or the second of a mask's two classes.
  std::optional<double> threshold = {};
  /// Whether to find masks or boxes tile by tile, at the scale of training. By default, only if the
  /// model was trained on tiles.
  std::optional<bool> tiles = {};
};

/// Throws an Error for an option that is out of range, or that the model's task has no use for.
/// Every prediction makes this check, so a program needs it only to fail early.
void check_predict_options(const PredictOptions& options, const ModelInfo& info);

/// A task fills the fields that it has.
struct TaskPrediction {
  std::vector<std::int64_t> labels = {};      ///< The class, or the tags.
  std::vector<double> probabilities = {};     ///< In class order.
  std::vector<double> values = {};            ///< In the units of the targets.
  data::Image mask = {};                      ///< Classes, at the image's size.
  std::vector<data::BoundingBox> boxes = {};  ///< The highest score first.
  std::vector<std::string> warnings = {};     ///< Reasons to doubt this prediction.
};

}  // namespace linnet
