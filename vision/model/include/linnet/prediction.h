#pragma once

#include <linnet/model_info.h>
#include <linnet/module.h>
#include <linnet/sample.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

/// A network as a task sees it.
struct TaskModel {
  nn::Module& network;
  const ModelInfo& info;
  double label_smoothing = 0;       ///< The run's, in a training step.
  std::optional<bool> tiles = {};   ///< What an evaluation asks for, as in `PredictOptions`.
  std::vector<Tensor> inputs = {};  ///< The network's inputs after the images, if it has any.

  /// Runs the network on float32 images [N, C, H, W] and `inputs`. The first output gets the scale
  /// and shift of `info`.
  std::vector<Tensor> outputs(const Tensor& images) const;
  /// Returns the first of `outputs(images)`.
  Tensor operator()(const Tensor& images) const { return outputs(images)[0]; }
};

struct PredictOptions {
  /// The least probability of a classifier's answer, a tag, a box, or the second of a mask's two
  /// classes.
  std::optional<double> threshold = {};
  /// Whether to find masks or boxes tile by tile, at the scale of training. By default, only if the
  /// model was trained on tiles.
  std::optional<bool> tiles = {};
  /// How many classes a classifier lists in `labels`, the most probable first. By default, one.
  std::optional<std::int64_t> top = {};
  /// Lets a classifier answer "none of these" below the threshold that it has stored.
  bool reject_unknown = false;
};

/// What a model says about one image. Each task fills the fields that it has.
struct Prediction {
  std::vector<std::int64_t> labels = {};      ///< The class, or the tags.
  std::vector<double> probabilities = {};     ///< In class order.
  std::vector<double> values = {};            ///< In the units of the targets.
  data::Image mask = {};                      ///< Classes, at the image's size.
  std::vector<data::BoundingBox> boxes = {};  ///< The highest score first.
  std::vector<std::string> warnings = {};     ///< Reasons to doubt this prediction.
  std::int64_t index = 0;                     ///< A classifier's most probable class.
  std::string label = {};                     ///< The name of that class.
  data::Fields fields = {};  ///< What a program's own task predicts, such as `data::Points`.
  /// Whether that class fell short of a classifier's threshold. The `label` is then empty.
  bool is_unknown = false;
};
using TaskPrediction = Prediction;

}  // namespace linnet
