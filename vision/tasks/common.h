#pragma once

#include <linnet/task.h>

#include <string>

// What several tasks share.
namespace linnet {

/// Returns the mean of a per-class metric over the classes for which it is not NaN. The result is
/// named `as`, or by default `name`.
TaskMetric mean_over_classes(const TaskScores& scores, const std::string& name,
                             const std::string& as = {});

/// Returns the p-value of a one-sided sign test: the chance of at least `worse` heads in
/// `worse + better` tosses of a fair coin.
double sign_test(std::int64_t worse, std::int64_t better);

/// Returns the defaults for multi-label classification and regression, which are further from what
/// a backbone has learned than classification is. Few images get small batches and more epochs, for
/// some 350 steps.
TaskRecipe table_recipe(const data::Dataset& train);

/// Returns a share from 0 to 1 as text such as "72.10%".
std::string percent(double share);
/// Returns the name and the probability of each of the prediction's `labels`.
std::vector<std::string> label_columns(const Prediction& prediction, const ModelInfo& info);

/// Returns the network's child named "decoder", or null if there is none.
nn::Module* find_decoder(nn::Module& network);

}  // namespace linnet
