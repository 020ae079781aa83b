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

/// A result in the forms that the command and Python give it in.
struct Description {
  std::string json = "{}";                         ///< An object, as one line of ASCII.
  std::vector<std::string> columns = {};           ///< For a line of text.
  std::map<std::string, data::Image> images = {};  ///< What Python gives as arrays, beside `json`.
};

/// Shows a task's data and results, so that the command and Python need not know the task. The
/// defaults suit a task whose predictions are values.
class Presenter {
 public:
  /// What a task's tables and files consist of.
  struct Terms {
    std::string item = "class";  ///< What each of `ModelInfo::classes` names.
    std::string items = "classes";
    std::string unit = "images";  ///< What `counts` counts.
    /// The metrics that JSON gives as null where nothing could be scored.
    std::vector<std::string> metrics = {};
    bool is_drawn = false;                  ///< Whether `draw` shows predictions.
    std::vector<std::string> formats = {};  ///< The values of `WriteOptions::format` that it takes.
  };

  virtual ~Presenter() = default;

  virtual Terms terms() const { return {}; }
  /// Returns how much of each class a dataset holds. By default it adds up the images' values.
  virtual std::vector<std::int64_t> counts(const data::Dataset& dataset) const;

  /// Sums up scores in a line. `part` says what was scored, such as "held-out".
  virtual std::string headline(const TaskScores& scores, std::string_view part) const;
  virtual Description describe(const Prediction& prediction, const ModelInfo& info) const;
  /// Returns a prediction as rows. By default there is one, with a column for each value.
  virtual PredictionTable tabulate(const Prediction& prediction, const ModelInfo& info) const;
  /// Says what went wrong for one of `scores.mistakes()`.
  virtual Description describe_mistake(const ImageScore& image, const TaskScores& scores) const;

  /// Returns the image with a prediction drawn on it.
  virtual data::Image draw(const data::Image& image, const Prediction& prediction,
                           const ModelInfo& info) const;
  /// Returns an image of a dataset with its targets drawn on it, or an empty one if a drawing would
  /// not help to check them.
  virtual data::Image draw_targets(const data::Dataset& dataset, std::int64_t index) const;

  /// Returns the writers of the files that `options` asks for, and refuses what would do nothing.
  /// It may rename the images to suit a format. The presenter and the model must outlive the
  /// writers.
  virtual std::vector<std::unique_ptr<PredictionWriter>> writers(
      const InferenceModel& model, const WriteOptions& options,
      std::vector<InputImage>& images) const;
};

}  // namespace linnet
