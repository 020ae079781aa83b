#pragma once

#include <linnet/dataset.h>
#include <linnet/module.h>
#include <linnet/task_scores.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

struct Mistake {
  std::int64_t index = 0;  ///< In the dataset.
  std::int64_t predicted = 0;
  double probability = 0;  ///< Of the predicted class.
};

struct MistakenImage {
  std::string name = {};
  std::int64_t label = 0;  ///< Its true class.
};

/// A row of the confusion matrix without its zeros, and the sum of the column.
struct ClassTally {
  std::map<std::int64_t, std::int64_t> predicted_as = {};
  std::int64_t predictions = 0;
};

/// How a model did on labelled images. A share of no images is NaN.
struct Evaluation {
  std::vector<std::string> classes = {};
  std::vector<std::vector<std::int64_t>> confusion = {};  ///< [true class][predicted class]
  double loss = 0;                                        ///< Mean cross-entropy, not smoothed.
  std::vector<Mistake> mistakes = {};                     ///< Most confident first.
  std::vector<data::Skipped> skipped = {};
  std::vector<ClassTally> tallies = {};             ///< For each class, even without `confusion`.
  std::vector<MistakenImage> mistaken_images = {};  ///< One for each of `mistakes`.
  std::vector<data::Finding> findings = {};

  /// The images of class `label` that were taken for `predicted`.
  std::int64_t count(std::size_t label, std::size_t predicted) const;
  std::int64_t images() const;
  std::int64_t images(std::size_t label) const;
  double accuracy() const;
  /// The mean recall of the classes that have images.
  double balanced_accuracy() const;
  double precision(std::size_t label) const;
  double recall(std::size_t label) const;
};

/// A classifier's scores in that form. `dense_confusion` is as in `EvaluateOptions`.
Evaluation to_evaluation(const TaskScores& scores, bool dense_confusion = true);

struct EvaluateOptions {
  /// Called after each batch. It may throw to give up.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
  data::Part part = data::Part::Validation;  ///< Of a folder.
  /// Whether to fill `Evaluation::confusion`, whose size is the square of the number of classes.
  bool dense_confusion = true;
  /// Columns and an ignored index to use in place of those that the model was trained with.
  data::TargetFormat targets = {};
  /// Whether to find masks or boxes tile by tile, as in `PredictOptions`.
  std::optional<bool> tiles = {};
};

/// Scores a network that maps [N, C, H, W] to logits [N, classes], and leaves it in evaluation
/// mode.
Evaluation evaluate(nn::Module& network, const data::Dataset& dataset,
                    const EvaluateOptions& options = {});

}  // namespace linnet
