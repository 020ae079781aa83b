#pragma once

#include <linnet/dataset.h>
#include <linnet/model_info.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

/// The 95% confidence interval of a score.
struct ScoreInterval {
  double low = 0;   ///< The lower bound.
  double high = 0;  ///< The upper bound.
};

/// One named metric, such as the accuracy.
struct TaskMetric {
  std::string name = {};  ///< The metric's name, such as "accuracy" or "mean_iou".
  double value = 0;       ///< The metric's value, or NaN if it could not be computed.
  /// Whether the value is a fraction from 0 to 1, which is shown as a percentage.
  bool is_share = false;
  /// The 95% confidence interval, if one was computed. Accuracy always has one. So does the first
  /// metric in the final scores of the other built-in tasks.
  std::optional<ScoreInterval> interval = {};

  /// Returns the value as text, such as "72.10%" or "0.6125", or "-" for NaN.
  std::string text() const;
  /// Returns the interval as text, such as "61.20% to 80.90%", or an empty string if there is none.
  std::string interval_text() const;
};

/// The metrics of one class, or of one regression target.
struct ClassScores {
  std::string name = {};    ///< The name of the class.
  std::int64_t images = 0;  ///< The number of scored images that have the class.
  /// The class's metrics. The first is at most 1, and higher is better. It ranks the classes in
  /// reports and after quantisation.
  std::vector<TaskMetric> metrics = {};
};

/// One true class's row of a confusion matrix. It stores no zeros, so that the matrix of many
/// classes takes little memory.
struct ConfusionRow {
  std::size_t classes = 0;  ///< The number of classes, which is the length of the row.
  /// The nonzero counts of images, by their predicted class.
  std::map<std::size_t, std::int64_t> counts = {};

  /// Returns the number of images that were predicted as this class. An index past the classes is
  /// an Error.
  std::int64_t operator[](std::size_t predicted) const;
  /// Returns the number of classes.
  std::size_t size() const { return classes; }
  bool operator==(const ConfusionRow&) const = default;

  /// An iterator over the counts of all the classes, including zeros.
  struct Iterator {
    /// Returns the count of the current class.
    std::int64_t operator*() const { return (*row)[predicted]; }
    /// Moves to the next class.
    Iterator& operator++() { return ++predicted, *this; }
    bool operator==(const Iterator&) const = default;

    const ConfusionRow* row;  ///< The row that is being read.
    std::size_t predicted;    ///< The index of the current predicted class.
  };
  ///@{
  /// Returns an iterator over the counts of all the classes, for a range-based for loop.
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, classes}; }
  ///@}
  /// Converts the row to a vector with a count for every class, including zeros.
  operator std::vector<std::int64_t>() const;
};

/// A model's result on one scored image.
struct ImageScore {
  std::int64_t index = 0;  ///< The image's index in the dataset.
  std::string name = {};   ///< The image's name, which for a file is its path.
  /// The numbers that `Task::measure` gave for the image. A classifier's are the true class, the
  /// predicted class and that class's probability.
  std::vector<double> values = {};
  double error = 0;  ///< How wrong the result is: 0 if it is perfect, and higher if it is worse.
};

/// The scores of a model of any task on a dataset.
struct TaskScores {
  double loss = 0;  ///< The mean loss over the scored images.
  /// The metrics of the whole dataset. The first picks the best epoch, and for the built-in tasks
  /// higher is better.
  std::vector<TaskMetric> metrics = {};
  /// The metrics of each class, in the order of the classes.
  std::vector<ClassScores> per_class = {};
  std::vector<ImageScore> images = {};  ///< The result on each image that was scored.
  /// The threshold that was used for each class, which the model keeps. It is empty if the task has
  /// no thresholds.
  std::vector<double> thresholds = {};
  std::vector<data::Skipped> skipped = {};   ///< The files that could not be scored.
  std::vector<data::Finding> findings = {};  ///< Warnings about the data or the scores.
  /// A classifier's confusion matrix: counts of images, as [true class][predicted class]. It is
  /// empty for other tasks.
  std::vector<ConfusionRow> confusion = {};
  /// The calibration that a classifier was scored with, which the model keeps.
  Confidence confidence = {};

  /// Returns the value of the metric with this name. An unknown name is an Error.
  double metric(std::string_view name) const;
  /// Returns the value of a metric for the class with the index `label`. It is NaN if no image
  /// defines it, and an unknown name is an Error.
  double metric(std::string_view name, std::size_t label) const;
  /// Returns the images whose error is above 0, the worst first.
  std::vector<ImageScore> mistakes() const;
  /// Returns the indices of the classes, sorted by their first metric with the worst first. Classes
  /// that could not be scored come last.
  std::vector<std::size_t> worst_classes() const;

  /// Returns the fraction of the images that a classifier got right.
  double accuracy() const { return metric("accuracy"); }
  /// Returns a classifier's mean recall over the classes that have images.
  double balanced_accuracy() const { return metric("balanced_accuracy"); }
  /// Returns the precision for the class with the index `label`, from 0 to 1.
  double precision(std::size_t label) const { return metric("precision", label); }
  /// Returns the recall for the class with the index `label`, from 0 to 1.
  double recall(std::size_t label) const { return metric("recall", label); }
  /// Returns the number of images of the class `label` that a classifier predicted as `predicted`.
  std::int64_t count(std::size_t label, std::size_t predicted) const;
};
/// Another name for `TaskScores`.
using Evaluation = TaskScores;

}  // namespace linnet
