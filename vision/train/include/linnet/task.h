#pragma once

#include <linnet/dataset.h>
#include <linnet/inference_task.h>
#include <linnet/loader.h>
#include <linnet/onnx.h>
#include <linnet/presenter.h>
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
  double head_lr = 0.003;  ///< The learning rate of new layers beside pretrained ones.
  /// Whether a short fine-tune may freeze the backbone's early stages unasked.
  bool freezes_early_stages = false;
  /// Whether the loss reads `TaskModel::label_smoothing`. If not, setting that option is an Error.
  bool smooths_labels = false;
  /// Each class's threshold where no images are held out to choose one, or 0 if the task has none.
  double plain_threshold = 0;
};

/// What a task draws its part of the report from.
struct ReportInput {
  const TaskScores& scores;
  const data::Dataset& dataset;
  TaskModel model;
  std::function<data::Image(std::int64_t index)> thumbnail;  ///< Empty if the file has gone.
  /// How many small pictures a gallery may show. A run draws few, since it does so at each best
  /// epoch.
  std::size_t most_pictures = 16;
};

/// What a network is trained to do. It has no state: what it learns of the data goes into the
/// ModelInfo, which is stored. docs/tasks.md shows how to write one.
class Task : public virtual InferenceTask {
 public:
  virtual data::TargetKind target_kind() const = 0;

  /// Before a run, and again before a resume: sets what else `info` needs, adds findings, or
  /// refuses the data. By default it refuses only `Resize::Tile`.
  virtual void prepare(data::Splits& splits, ModelInfo& info) const;
  virtual TaskRecipe recipe(const data::Dataset& train) const;

  /// The part of a network that is not the backbone; by default its last Linear. May be null.
  virtual nn::Module* head(nn::Module& network) const;

  /// Returns the mean loss over a batch, from the network's first output and the batch's `labels`.
  /// A task overrides this or `batch_loss`.
  virtual Tensor loss(const Tensor& outputs, const Tensor& targets, const TaskModel& model) const;
  /// Returns the mean loss of a task with several outputs or targets. By default it calls `loss`.
  virtual Tensor batch_loss(const std::vector<Tensor>& outputs, const data::Batch& batch,
                            const TaskModel& model) const;

  /// For targets that lie somewhere in the image: how much of each cell of a grid each class
  /// covers, as [N, classes, rows, columns]. The preset "best" tries backbones on it. By default it
  /// is undefined.
  virtual Tensor coverage(const Tensor& /*targets*/, Size2d /*grid*/,
                          const ModelInfo& /*info*/) const {
    return {};
  }

  /// For each image of a batch, what `summarise` needs of it; by default, its outputs.
  virtual std::vector<std::vector<double>> measure(const Tensor& outputs,
                                                   const data::Dataset& dataset,
                                                   const std::vector<std::int64_t>& indices,
                                                   const TaskModel& model) const;
  /// Does what `measure` does, with all the outputs and the batch's targets. By default it calls
  /// `measure`.
  virtual std::vector<std::vector<double>> measure_batch(const std::vector<Tensor>& outputs,
                                                         const data::Batch& batch,
                                                         const data::Dataset& dataset,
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

  /// HTML for the report, below its curves and its table of classes.
  virtual std::string panels(const ReportInput& input) const;
  /// Returns what shows this task's data and results in the command and in Python.
  virtual const Presenter& presenter() const;

  /// Says what the first output is, for int8 and ONNX. By default it is plain values.
  virtual deploy::OutputKind output_kind() const { return deploy::OutputKind::Values; }
  /// Returns random `labels` for a batch, to time a step with. `objects` is the count in an image,
  /// where that means anything. By default they are [batch, classes] of 0 and 1.
  virtual Tensor random_targets(const ModelInfo& info, std::int64_t batch,
                                std::int64_t objects) const;
};

/// Returns the names of the built-in tasks, of which the first is for classifiers.
std::vector<std::string> task_names();
/// Returns the built-in task of this name. Any other name is an Error.
std::shared_ptr<const Task> find_task(std::string_view name);

}  // namespace linnet
