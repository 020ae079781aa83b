#pragma once

#include <linnet/model_info.h>
#include <linnet/module.h>
#include <linnet/sample.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

/// A network and its metadata, as the functions of a `Task` receive them. It owns neither.
struct TaskModel {
  nn::Module& network;         ///< The network to run.
  const ModelInfo& info;       ///< The model's classes, preprocessing and other metadata.
  double label_smoothing = 0;  ///< The run's label smoothing in a training step, and 0 elsewhere.
  /// Whether an evaluation asks for tiled prediction, as `PredictOptions::tiles` does.
  std::optional<bool> tiles = {};
  /// The network's inputs after the images, each [N, ...], if it has any.
  std::vector<Tensor> inputs = {};

  /// Runs the network on float32 images [N, C, H, W] and `inputs`, and returns all its outputs. It
  /// applies `info.output_scale` and `info.output_shift` to the first.
  std::vector<Tensor> outputs(const Tensor& images) const;
  /// Runs the network on images [N, C, H, W], and returns the first of `outputs(images)`.
  Tensor operator()(const Tensor& images) const { return outputs(images)[0]; }
};

/// The options of a prediction. Setting one that a built-in task does not use is an Error.
struct PredictOptions {
  /// The least probability, from 0 to 1, of a classifier's answer, a multi-label class, a box, or
  /// the foreground of a two-class mask. By default, multi-label models and detectors use
  /// `ModelInfo::thresholds`.
  std::optional<double> threshold = {};
  /// Whether to predict masks or boxes tile by tile, at the scale of training, and not on the whole
  /// image shrunk. By default it is on only if the model was trained on tiles.
  std::optional<bool> tiles = {};
  /// How many classes a classifier lists in `Prediction::labels`, the most probable first. The
  /// default is 1.
  std::optional<std::int64_t> top = {};
  /// Whether a classifier answers "unknown" when its best probability is below the stored
  /// `Confidence::threshold`. See `Prediction::is_unknown`.
  bool reject_unknown = false;
};

/// A model's result for one image. Each task fills only the fields that apply to it.
struct Prediction {
  /// The indices of the predicted classes: a classifier's most probable ones, or a multi-label
  /// model's that reach their thresholds.
  std::vector<std::int64_t> labels = {};
  /// The probability of each class, from a classifier or a multi-label model.
  std::vector<double> probabilities = {};
  std::vector<double> values = {};  ///< A regression model's outputs, in the units of the targets.
  /// A segmentation model's class for each pixel, as an 8-bit grey image of the original image's
  /// size.
  data::Image mask = {};
  /// A detector's boxes, in the original image's pixels, with the highest score first.
  std::vector<data::BoundingBox> boxes = {};
  std::vector<std::string> warnings = {};  ///< Reasons to doubt this prediction, as text.
  std::int64_t index = 0;                  ///< The index of a classifier's most probable class.
  /// The name of a classifier's most probable class. It is empty if `is_unknown` is set.
  std::string label = {};
  data::Fields fields = {};  ///< The results of a custom task, such as `data::Points`.
  /// Whether a classifier's best probability fell below the threshold, so that the image may show
  /// none of the classes.
  bool is_unknown = false;
};
/// Another name for `Prediction`.
using TaskPrediction = Prediction;

}  // namespace linnet
