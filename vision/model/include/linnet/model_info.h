#pragma once

#include <linnet/preprocessing.h>
#include <linnet/targets.h>

#include <string>
#include <vector>

namespace linnet {

/// The shape and dtype of one input of a network, for a single sample.
struct InputSpec {
  Shape shape = {};              ///< The input's shape, without the batch axis.
  DType dtype = DType::Float32;  ///< The input's dtype.

  bool operator==(const InputSpec&) const = default;
};

/// A classifier's calibration: how its logits become probabilities, and when it answers "unknown".
struct Confidence {
  /// The temperature by which the logits are divided before the softmax. With 0 they are left as
  /// they are, and scoring fits both the temperature and the threshold.
  double temperature = 1;
  /// The least probability that `PredictOptions::reject_unknown` accepts, or 0 if none has been
  /// fitted. Scoring sets it to reject 5% of the correct answers.
  double threshold = 0;

  bool operator==(const Confidence&) const = default;
};

/// The metadata that a model file records beside the weights.
struct ModelInfo {
  /// The name of a built-in model, from `nn::model_names()`. It is empty for a network of your own.
  std::string architecture = {};
  /// The names of the classes or regression targets, in the order of the outputs. It is empty if
  /// they are unknown.
  std::vector<std::string> classes = {};
  data::Preprocessing preprocessing = {};  ///< How an image becomes the network's input.
  /// The record of which images were used for training and for validation, from
  /// `data::Splits::split`. A model file stores a shortened form.
  std::string split = {};
  /// Whether unnamed classes are numbered as timm numbers class folders, with "2" before "10", and
  /// not as `data::open` does.
  bool timm_order = false;

  /// The task's name: "classify", "multilabel", "regress", "segment", "detect", or that of a custom
  /// task.
  std::string task = "classify";
  data::TargetFormat targets = {};  ///< How the training data and its targets were read.
  /// The median height and width of the training run's images, or zero if unknown.
  Size2d median_image = {};
  /// The greatest height and width of the training run's images, or zero if unknown.
  Size2d largest_image = {};
  /// For each class, the factor by which the network's first output is multiplied, as regression
  /// does to restore the targets' units. Empty means no scale and no shift.
  std::vector<double> output_scale = {};
  /// For each class, the number that is added to the first output after `output_scale`.
  std::vector<double> output_shift = {};
  /// For each class, the least probability at which a multi-label class or a box is reported. Empty
  /// means the task's default.
  std::vector<double> thresholds = {};
  std::vector<InputSpec> inputs = {};  ///< The network's inputs after the image, if it has any.
  Confidence confidence = {};  ///< A classifier's temperature, and its threshold for "unknown".

  /// Returns the name of a class, or its number if the names are unknown.
  std::string label(std::int64_t index) const;
};

}  // namespace linnet
