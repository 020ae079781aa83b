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

/// A task's defaults for the training options that the user leaves unset.
struct TaskRecipe {
  std::int64_t epochs = 0;  ///< The number of epochs. 0 stands for the classifiers' default of 10.
  /// The batch size. 0 stands for the classifiers' default: 32, or 128 for many small images.
  std::int64_t batch_size = 0;
  /// The peak learning rate for training from scratch, at a batch size of 32. All three learning
  /// rates scale with the square root of the batch size.
  double scratch_lr = 0.005;
  /// The peak learning rate for pretrained layers at a batch size of 32, as a fraction of the
  /// typical size of their weights. A network without batch norm gets at most 0.003. Half the
  /// default lost 2 to 4 points on flower photos.
  double pretrained_lr = 0.003;
  /// The peak learning rate for new layers on a pretrained backbone, at a batch size of 32. Three
  /// times the default lost 2 to 4 points on flower photos.
  double head_lr = 0.003;
  /// Whether a short fine-tune may freeze the backbone's early stages by default.
  bool freezes_early_stages = false;
  /// Whether the loss reads `TaskModel::label_smoothing`. If it does not, asking for label
  /// smoothing is an Error.
  bool smooths_labels = false;
  /// The threshold for every class when there is no validation set to choose one on, or 0 if the
  /// task has no thresholds.
  double plain_threshold = 0;
};

/// What `Task::panels` receives to draw its part of a report.
struct ReportInput {
  const TaskScores& scores;      ///< The scores of `model` on `dataset`.
  const data::Dataset& dataset;  ///< The images that were scored.
  TaskModel model;               ///< The model that was scored.
  /// Returns a small copy of the dataset's image at an index, or an empty image if its file has
  /// gone.
  std::function<data::Image(std::int64_t index)> thumbnail;
  /// The most pictures that a gallery should show. A training run allows few, since it draws them
  /// at each new best epoch.
  std::size_t most_pictures = 16;
};

/// What a network is trained to do: its loss, metrics, default options and report. A task has no
/// state, so what it learns of the data goes into the `ModelInfo`, which is saved. docs/tasks.md
/// shows how to write one.
class Task : public virtual InferenceTask {
 public:
  /// Returns the kind of target that the task trains on.
  virtual data::TargetKind target_kind() const = 0;

  /// Prepares a new or resumed run once its data is open. It may complete `info`, add findings to
  /// `splits`, or throw to refuse the data. By default it refuses only `Resize::Tile`.
  virtual void prepare(data::Splits& splits, ModelInfo& info) const;
  /// Returns the task's default epochs, batch size and learning rates for this training set. By
  /// default it returns a default `TaskRecipe`.
  virtual TaskRecipe recipe(const data::Dataset& train) const;

  /// Returns the network's head, which is what trains when the backbone is frozen, or null if it
  /// has none. By default it is the last `nn::Linear`.
  virtual nn::Module* head(nn::Module& network) const;

  /// Returns a batch's mean loss as a scalar, from the network's first output and
  /// `data::Batch::labels`. A task must override either this or `batch_loss`.
  virtual Tensor loss(const Tensor& outputs, const Tensor& targets, const TaskModel& model) const;
  /// Returns a batch's mean loss as a scalar, for a task with several outputs or targets. By
  /// default it calls `loss`.
  virtual Tensor batch_loss(const std::vector<Tensor>& outputs, const data::Batch& batch,
                            const TaskModel& model) const;

  /// Returns the share of each cell of a grid over the input that each class covers, as
  /// [N, classes, rows, columns], for targets such as masks and boxes. The preset "best" compares
  /// backbones on it. By default it returns an undefined tensor.
  virtual Tensor coverage(const Tensor& /*targets*/, Size2d /*grid*/,
                          const ModelInfo& /*info*/) const {
    return {};
  }

  /// Returns, for each image of a batch, the numbers that `summarise` needs, which become its
  /// `ImageScore::values`. `outputs` is the network's first output [N, ...], and `indices` are the
  /// images' indices in the dataset. By default it returns each image's flattened output.
  virtual std::vector<std::vector<double>> measure(const Tensor& outputs,
                                                   const data::Dataset& dataset,
                                                   const std::vector<std::int64_t>& indices,
                                                   const TaskModel& model) const;
  /// Returns each image's numbers for `summarise`, from all the network's outputs and the whole
  /// batch. By default it calls `measure` with the first output.
  virtual std::vector<std::vector<double>> measure_batch(const std::vector<Tensor>& outputs,
                                                         const data::Batch& batch,
                                                         const data::Dataset& dataset,
                                                         const TaskModel& model) const;
  /// Computes `scores.metrics`, of which there must be at least one, and each image's `error` from
  /// the `values` in `scores.images`. During training `info` has no thresholds, so a task that
  /// needs some chooses them and stores them in `scores`.
  virtual void summarise(TaskScores& scores, const data::Dataset& dataset,
                         const ModelInfo& info) const = 0;
  /// Compares two models' results for one image, to find the classes that quantisation hurts. It
  /// returns a positive number if `after` does better on the class `label`, a negative one if it
  /// does worse, and otherwise 0. `thresholds` are those of the scores. By default it compares the
  /// images' `error`.
  virtual double class_gain(const ImageScore& before, const ImageScore& after,
                            std::size_t /*label*/,
                            const std::vector<double>& /*thresholds*/) const {
    return before.error - after.error;
  }
  /// Returns warnings about the final validation scores of a run. By default there are none.
  virtual std::vector<data::Finding> review(const TaskScores& scores, data::Augment augment) const;

  /// Returns HTML for the task's own part of a report, which follows the curves and the table of
  /// classes. By default it is empty.
  virtual std::string panels(const ReportInput& input) const;
  /// Returns the presenter that formats this task's data and results for the command and for
  /// Python.
  virtual const Presenter& presenter() const;

  /// Returns what the network's first output means, for quantisation and ONNX export. By default it
  /// is plain values.
  virtual deploy::OutputKind output_kind() const { return deploy::OutputKind::Values; }
  /// Returns random targets in the shape of `data::Batch::labels`, for timing a step. `objects` is
  /// the number of objects in an image, for tasks that have any. By default it returns float32
  /// [batch, classes] of 0 and 1.
  virtual Tensor random_targets(const ModelInfo& info, std::int64_t batch,
                                std::int64_t objects) const;
};

/// Returns the names of the built-in tasks: "classify", "multilabel", "regress", "segment" and
/// "detect".
std::vector<std::string> task_names();
/// Returns the built-in task of this name. Any other name is an Error.
std::shared_ptr<const Task> find_task(std::string_view name);

}  // namespace linnet
