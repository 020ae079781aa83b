#pragma once

#include <linnet/dataset.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

struct TaskMetric {
  std::string name = {};
  double value = 0;
  bool is_share = false;  ///< From 0 to 1, and shown as a percentage.

  /// "72.10%" or "0.6125", and "-" for NaN.
  std::string text() const;
};

struct ClassScores {
  std::string name = {};
  std::int64_t images = 0;  ///< That have the class.
  /// The first is at most 1, and higher is better. It tells which class int8 hurts most.
  std::vector<TaskMetric> metrics = {};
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

  /// An unknown name is an Error.
  double metric(std::string_view name) const;
  /// The images with any error, the largest first.
  std::vector<ImageScore> mistakes() const;
};

}  // namespace linnet
