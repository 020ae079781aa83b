#pragma once

#include <linnet/dataset.h>
#include <linnet/prediction.h>
#include <linnet/task_scores.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

/// A task's defaults. A count of 0 is the one for classifiers.
struct TaskRecipe {
  std::int64_t epochs = 0;
  std::int64_t batch_size = 0;
  // Peak learning rates, at a batch of 32.
  double scratch_lr = 0.005;
  /// As a share of the typical size of the weights. Those without batch norm get at most this
  /// default.
  double pretrained_lr = 0.003;
  double head_lr = 0.003;  ///< Of the new layers, beside pretrained ones.
};

/// What a task draws its part of the report from.
struct ReportInput {
  const TaskScores& scores;
  const data::Dataset& dataset;
  TaskModel model;
  std::function<data::Image(std::int64_t index)> thumbnail;  ///< Empty if the file has gone.
};

/// What a network is trained to do. It has no state: what it learns of the data goes into the
/// ModelInfo, which is stored. docs/tasks.md shows how to write one.
class Task {
 public:
  virtual ~Task() = default;

  /// As model files record it.
  virtual std::string name() const = 0;
  virtual data::TargetKind target_kind() const = 0;

  /// Before a run, and again before a resume: sets what else `info` needs, adds findings, or
  /// refuses the data.
  virtual void prepare(data::Splits& splits, ModelInfo& info) const;
  virtual TaskRecipe recipe(const data::Dataset& train) const;

  /// The built-in `info.architecture`; by default with an output for each class.
  virtual std::unique_ptr<nn::Module> network(const ModelInfo& info) const;
  /// The part of a network that is not the backbone; by default its last Linear. May be null.
  virtual nn::Module* head(nn::Module& network) const;

  /// The mean over a batch. `targets` are its `labels`.
  virtual Tensor loss(const Tensor& outputs, const Tensor& targets,
                      const TaskModel& model) const = 0;

  /// For each image of a batch, what `summarise` needs of it; by default, its outputs.
  virtual std::vector<std::vector<double>> measure(const Tensor& outputs,
                                                   const data::Dataset& dataset,
                                                   const std::vector<std::int64_t>& indices,
                                                   const TaskModel& model) const;
  /// Fills the metrics, of which there is at least one, and each image's error. During a run,
  /// `info` has no thresholds, so a task that needs some chooses them.
  virtual void summarise(TaskScores& scores, const data::Dataset& dataset,
                         const ModelInfo& info) const = 0;
  /// Compares two models' results for one image: above 0 if `after` does better on the class
  /// `label`, below 0 if worse, and otherwise 0. `thresholds` are those of the scores. By default
  /// it compares the image's whole error.
  virtual double class_gain(const ImageScore& before, const ImageScore& after,
                            std::size_t /*label*/,
                            const std::vector<double>& /*thresholds*/) const {
    return before.error - after.error;
  }
  /// What the final scores of a run show about its data.
  virtual std::vector<data::Finding> review(const TaskScores& scores, data::Augment augment) const;

  /// By default, the outputs as `values`.
  virtual TaskPrediction predict(const data::Image& image, const TaskModel& model,
                                 const PredictOptions& options) const;
  /// HTML for the report, below its curves and its table of classes.
  virtual std::string panels(const ReportInput& input) const;
};

}  // namespace linnet
