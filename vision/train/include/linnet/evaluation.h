#pragma once

#include <linnet/dataset.h>
#include <linnet/module.h>
#include <linnet/task_scores.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

/// The options of scoring a trained model.
struct EvaluateOptions {
  /// Receives the number of images done, after each batch. It may throw to cancel.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
  /// The split to score, when the data is given as a path.
  data::Part part = data::Part::Validation;
  /// How to read the data, such as its columns or its ignored index. Fields that are left at their
  /// default follow the model's training data.
  data::TargetFormat targets = {};
  /// Whether to predict masks or boxes tile by tile. By default it is on only if the model was
  /// trained on tiles.
  std::optional<bool> tiles = {};
  /// Receives the HTML of a report on the scores. `Predictor::evaluate` draws the report only if
  /// this is set.
  std::function<void(const std::string& page)> on_report = {};
};

/// Scores a classifier network, which maps images [N, C, H, W] to logits [N, classes], on every
/// image of a dataset. It leaves the network in evaluation mode. Only `on_progress` of the options
/// is used.
TaskScores evaluate(nn::Module& network, const data::Dataset& dataset,
                    const EvaluateOptions& options = {});

}  // namespace linnet
