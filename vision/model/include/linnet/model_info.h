#pragma once

#include <linnet/preprocessing.h>
#include <linnet/targets.h>

#include <string>
#include <vector>

namespace linnet {

/// One input of a network, for a single sample.
struct InputSpec {
  Shape shape = {};  ///< The shape without the batch axis.
  DType dtype = DType::Float32;

  bool operator==(const InputSpec&) const = default;
};

/// How a classifier's outputs become probabilities that can be acted on.
struct Confidence {
  /// The logits are divided by this. With 0 they are taken as they are, and scoring fits both
  /// fields.
  double temperature = 1;
  /// The least probability of an answer that `reject_unknown` lets through, or 0 if none is known.
  double threshold = 0;

  bool operator==(const Confidence&) const = default;
};

/// What a model file records beside the weights.
struct ModelInfo {
  std::string architecture = {};          ///< Empty for a network of one's own.
  std::vector<std::string> classes = {};  ///< Empty if their names are unknown.
  data::Preprocessing preprocessing = {};
  /// Which images were trained on and held out: `data::Splits::split`. A model file abridges it.
  std::string split = {};
  /// Unnamed classes are numbered as timm numbers class folders, and not as `data::open` does.
  bool timm_order = false;

  std::string task = "classify";    ///< Under another, `classes` names the tags or the values.
  data::TargetFormat targets = {};  ///< How those were read.
  Size2d median_image = {};         ///< These two are of the training run, if known.
  Size2d largest_image = {};
  // Each is empty, or has one number for each class.
  std::vector<double> output_scale = {};  ///< The model gives the network's output * scale + shift.
  std::vector<double> output_shift = {};
  std::vector<double> thresholds = {};  ///< The least probability at which a tag or box counts.
  std::vector<InputSpec> inputs = {};   ///< What the network takes after the image, if anything.
  Confidence confidence = {};

  /// Returns the name of a class, or its number if the names are unknown.
  std::string label(std::int64_t index) const;
};

}  // namespace linnet
