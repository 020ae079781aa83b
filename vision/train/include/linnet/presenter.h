#pragma once

#include <linnet/prediction_files.h>
#include <linnet/prediction_table.h>
#include <linnet/task_scores.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

/// A prediction or a mistake, in the forms in which the command and the Python package show it.
struct Description {
  std::string json = "{}";                ///< The result as a JSON object, on one line of ASCII.
  std::vector<std::string> columns = {};  ///< The result as the columns of one line of text.
  /// Images by name, such as "mask", which Python returns as arrays beside the fields of `json`.
  std::map<std::string, data::Image> images = {};
};

/// Formats a task's data and results as text, JSON, drawings and files, so that the command and the
/// Python package need not know the task. The defaults suit a task that predicts
/// `Prediction::values`.
class Presenter {
 public:
  /// The words and output formats of a task.
  struct Terms {
    std::string item = "class";     ///< The word for one entry of `ModelInfo::classes`.
    std::string items = "classes";  ///< The plural of `item`.
    /// The word for what `counts` counts, such as "pixels" or "boxes".
    std::string unit = "images";
    /// The names of the metrics that JSON output gives as null if nothing could be scored.
    std::vector<std::string> metrics = {};
    bool is_drawn = false;                  ///< Whether `draw` shows predictions.
    std::vector<std::string> formats = {};  ///< The values of `WriteOptions::format` that it takes.
  };

  virtual ~Presenter() = default;

  /// Returns the task's words and output formats.
  virtual Terms terms() const { return {}; }
  /// Returns how much of each class a dataset holds, in the `unit` of `terms()`. By default it adds
  /// up `Dataset::values` over the images.
  virtual std::vector<std::int64_t> counts(const data::Dataset& dataset) const;

  /// Returns a one-line summary of the scores. `part` is the word for the images that were scored,
  /// such as "test".
  virtual std::string headline(const TaskScores& scores, std::string_view part) const;
  /// Returns a prediction as JSON and as columns of text. By default it pairs each of
  /// `Prediction::values` with its name.
  virtual Description describe(const Prediction& prediction, const ModelInfo& info) const;
  /// Returns a prediction as rows of a table. By default there is one row, with a column for each
  /// value.
  virtual PredictionTable tabulate(const Prediction& prediction, const ModelInfo& info) const;
  /// Describes what went wrong for an image among `scores.mistakes()`. By default it gives the
  /// image's error.
  virtual Description describe_mistake(const ImageScore& image, const TaskScores& scores) const;

  /// Returns the image with a prediction drawn on it. By default it draws nothing.
  virtual data::Image draw(const data::Image& image, const Prediction& prediction,
                           const ModelInfo& info) const;
  /// Returns a dataset's image with its targets drawn on it, for checking the labels. By default it
  /// returns an empty image, which means that a drawing would not help.
  virtual data::Image draw_targets(const data::Dataset& dataset, std::int64_t index) const;

  /// Returns the writers of the files that `options` asks for. An option that would do nothing for
  /// this task is an Error. It may rename the images to suit a format. The presenter and the model
  /// must outlive the writers.
  virtual std::vector<std::unique_ptr<PredictionWriter>> writers(
      const InferenceModel& model, const WriteOptions& options,
      std::vector<InputImage>& images) const;
};

}  // namespace linnet
