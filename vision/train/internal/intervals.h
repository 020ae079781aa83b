#pragma once

#include <linnet/task.h>

// 95% confidence intervals, which take the scored images to be independent.
namespace linnet {

/// Wilson's interval for a share, which stays wide when few trials all succeed.
ScoreInterval wilson_interval(double successes, double trials);

/// Gives a built-in task's own first metric an interval, unless a metric has one. It follows from
/// the metric's standard deviation when the images are drawn again with replacement.
void add_bootstrap_interval(TaskScores& scores, const Task& task, const data::Dataset& dataset,
                            ModelInfo info);

}  // namespace linnet
