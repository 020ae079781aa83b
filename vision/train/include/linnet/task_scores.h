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

/// The range in which a score would lie on unlimited images of the same kind, with 95% confidence.
struct ScoreInterval {
  double low = 0;
  double high = 0;
};

struct TaskMetric {
  std::string name = {};
  double value = 0;
  bool is_share = false;  ///< From 0 to 1, and shown as a percentage.
  /// Accuracy has one. In the final scores of another built-in task, the first metric has.
  std::optional<ScoreInterval> interval = {};

  /// "72.10%" or "0.6125", and "-" for NaN.
  std::string text() const;
  /// "61.20% to 80.90%", or "" without an interval.
  std::string interval_text() const;
};

struct ClassScores {
  std::string name = {};
  std::int64_t images = 0;  ///< That have the class.
  /// The first is at most 1, and higher is better. It tells which class int8 hurts most.
  std::vector<TaskMetric> metrics = {};
};

/// One true class's row of a confusion matrix. It stores no zeros, so that the matrix of many
/// classes takes little memory.
struct ConfusionRow {
  std::size_t classes = 0;
  std::map<std::size_t, std::int64_t> counts = {};  ///< The images, by their predicted class.

  /// Returns the number of images that were taken for this class.
  std::int64_t operator[](std::size_t predicted) const;
  std::size_t size() const { return classes; }
  bool operator==(const ConfusionRow&) const = default;

  /// Steps through the counts of all the classes, zeros included.
  struct Iterator {
    std::int64_t operator*() const { return (*row)[predicted]; }
    Iterator& operator++() { return ++predicted, *this; }
    bool operator==(const Iterator&) const = default;

    const ConfusionRow* row;
    std::size_t predicted;
  };
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, classes}; }
  /// Gives the whole row, zeros included.
  operator std::vector<std::int64_t>() const;
};

struct ImageScore {
  std::int64_t index = 0;  ///< In the dataset.
  std::string name = {};
  std::vector<double> values = {};  ///< From `Task::measure`.
  double error = 0;                 ///< 0 for a perfect result, and higher for a worse one.
};

/// How a model of any task did.
struct TaskScores {
  double loss = 0;
  std::vector<TaskMetric> metrics = {};  ///< The first picks the best epoch; higher is better.
  std::vector<ClassScores> per_class = {};
  std::vector<ImageScore> images = {};
  std::vector<double> thresholds = {};  ///< Those that were used, for the model to keep.
  std::vector<data::Skipped> skipped = {};
  std::vector<data::Finding> findings = {};
  /// A classifier's count of images, as [true class][predicted class]. Empty for other tasks.
  std::vector<ConfusionRow> confusion = {};
  Confidence confidence = {};  ///< The one that was used, for the model to keep.

  /// Returns the value of a metric. An unknown name is an Error.
  double metric(std::string_view name) const;
  /// Returns the value of a metric for one class. A share of no images is NaN.
  double metric(std::string_view name, std::size_t label) const;
  /// Returns the images with any error, the largest first.
  std::vector<ImageScore> mistakes() const;
  /// Returns the indices of `per_class` by their first metric, the worst first. Classes that could
  /// not be scored come last.
  std::vector<std::size_t> worst_classes() const;

  /// Returns the share of the images that a classifier got right.
  double accuracy() const { return metric("accuracy"); }
  /// Returns a classifier's mean recall over the classes that have images.
  double balanced_accuracy() const { return metric("balanced_accuracy"); }
  double precision(std::size_t label) const { return metric("precision", label); }
  double recall(std::size_t label) const { return metric("recall", label); }
  /// Returns the number of images of class `label` that a classifier took for `predicted`.
  std::int64_t count(std::size_t label, std::size_t predicted) const;
};
using Evaluation = TaskScores;

}  // namespace linnet
