#pragma once

#include <linnet/model_info.h>
#include <linnet/module.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace linnet {

/// A network as a task sees it.
struct TaskModel {
  nn::Module& network;
  const ModelInfo& info;
  double label_smoothing = 0;  ///< The run's, in a training step.

  /// Float32 images -> the network's output, with the scale and shift of `info`.
  Tensor operator()(const Tensor& images) const;
};

struct PredictOptions {
  /// For a tag, a box, or the second of a mask's two classes.
  std::optional<double> threshold = {};
  std::optional<bool> tiles = {};  ///< By default, for images far larger than any in training.
};

/// A task fills the fields that it has.
struct TaskPrediction {
  std::vector<std::int64_t> labels = {};      ///< The class, or the tags.
  std::vector<double> probabilities = {};     ///< In class order.
  std::vector<double> values = {};            ///< In the units of the targets.
  data::Image mask = {};                      ///< Classes, at the image's size.
  std::vector<data::BoundingBox> boxes = {};  ///< The highest score first.
};

}  // namespace linnet
