#pragma once

#include <linnet/task.h>

#include <string>

// What several tasks share.
namespace linnet {

/// The mean of a metric over the classes for which it is a number, under `as` or its own name.
TaskMetric mean_over_classes(const TaskScores& scores, const std::string& name,
                             const std::string& as = {});

/// The chance of at least `worse` heads in `worse + better` tosses of a fair coin.
double sign_test(std::int64_t worse, std::int64_t better);

/// For tags and numbers, which are further from what a backbone has learned than classes are. Few
/// images get small batches and more epochs, for some 350 steps.
TaskRecipe table_recipe(const data::Dataset& train);

/// Returns a share from 0 to 1 as text such as "72.10%".
std::string percent(double share);
/// Returns the name and the probability of each of the prediction's `labels`.
std::vector<std::string> label_columns(const Prediction& prediction, const ModelInfo& info);

/// The child named "decoder", if there is one.
nn::Module* find_decoder(nn::Module& network);

}  // namespace linnet
