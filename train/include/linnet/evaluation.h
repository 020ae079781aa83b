#pragma once

#include <linnet/dataset.h>
#include <linnet/module.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace linnet {

struct Mistake {
  std::int64_t index = 0;  ///< In the dataset.
  std::int64_t predicted = 0;
  double probability = 0;  ///< Of the predicted class.
};

/// How a model did on labelled images. A share of no images is NaN.
struct Evaluation {
  std::vector<std::string> classes = {};
  std::vector<std::vector<std::int64_t>> confusion = {};  ///< [true class][predicted class]
  double loss = 0;                                        ///< Mean cross-entropy, not smoothed.
  std::vector<Mistake> mistakes = {};                     ///< Most confident first.
  std::vector<data::Skipped> skipped = {};

  std::int64_t images() const;
  std::int64_t images(std::size_t label) const;
  double accuracy() const;
  /// The mean recall of the classes that have images.
  double balanced_accuracy() const;
  double precision(std::size_t label) const;
  double recall(std::size_t label) const;
};

struct EvaluateOptions {
  /// Called after each batch. It may throw to give up.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
};

/// Scores a network that maps [N, C, H, W] to logits [N, classes], and leaves it in evaluation
/// mode.
Evaluation evaluate(nn::Module& network, const data::Dataset& dataset,
                    const EvaluateOptions& options = {});

}  // namespace linnet
