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

struct EvaluateOptions {
  /// Called after each batch. It may throw to give up.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
  data::Part part = data::Part::Validation;  ///< Of a folder.
  /// Columns and an ignored index to use in place of those that the model was trained with.
  data::TargetFormat targets = {};
  /// Whether to find masks or boxes tile by tile, as in `PredictOptions`.
  std::optional<bool> tiles = {};
  /// If it is given, `Predictor::evaluate` draws a report, and passes its HTML to this.
  std::function<void(const std::string& page)> on_report = {};
};

/// Scores a network that maps [N, C, H, W] to logits [N, classes], and leaves it in evaluation
/// mode.
TaskScores evaluate(nn::Module& network, const data::Dataset& dataset,
                    const EvaluateOptions& options = {});

}  // namespace linnet
