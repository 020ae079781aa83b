#pragma once

#include <linnet/dataset.h>
#include <linnet/evaluation.h>
#include <linnet/module.h>
#include <linnet/optimizer.h>
#include <linnet/random.h>
#include <linnet/task.h>

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// What a run is asked for, and what it reports.
namespace linnet {

/// Where a run stands after a step.
struct StepReport {
  std::int64_t epoch = 0;  ///< From 1.
  std::int64_t step = 0;   ///< Done so far, over all epochs.
  std::int64_t steps = 0;  ///< In the whole run.
  double loss = 0;         ///< The mean of this epoch so far.
  double images_per_s = 0;
  double seconds_left = 0;
};

struct EpochReport {
  std::int64_t epoch = 0;  ///< From 1.
  double lr = 0;           ///< Of the epoch's last step.
  double train_loss = 0;
  double validation_loss = 0;
  double accuracy = 0;  ///< These two are a classifier's metrics, and otherwise 0.
  double balanced_accuracy = 0;
  double images_per_s = 0;  ///< Of the training steps, loading included.
  double seconds = 0;       ///< Of the whole epoch, evaluation included.
  std::vector<TaskMetric> metrics =
      {};  ///< On the held-out images. The first picks the best epoch.
};

class Trainer;

/// Takes a function of the report, or of the report and the Trainer. The network is in evaluation
/// mode during the call, and still holds the latest step's gradients.
template <typename Report>
struct TrainCallback : std::function<void(const Report& report, Trainer& trainer)> {
  using std::function<void(const Report&, Trainer&)>::function;

  TrainCallback() = default;
  template <std::invocable<const Report&> Function>
  TrainCallback(Function callback) {
    const std::function<void(const Report&)> of_report = std::move(callback);
    if (of_report) *this = [of_report](const Report& report, Trainer&) { of_report(report); };
  }
};

/// Of a batch's outputs and its `labels`: the mean loss.
using LossFunction = std::function<Tensor(const Tensor& outputs, const Tensor& targets)>;

/// A program's own measure, which then picks the best epoch.
struct MetricOptions {
  std::string name = {};
  /// Gets the outputs and targets of all the held-out images at once.
  std::function<double(const Tensor& outputs, const Tensor& targets)> function = {};
  bool lower_is_better = false;
};

/// When resuming, a setting left at its default follows the checkpoint. A size, count or rate left
/// at 0, and a name left empty, then follows the weights, and then the data.
struct TrainOptions {
  std::string model = {};                    ///< A name from `nn::model_names`.
  std::shared_ptr<nn::Module> network = {};  ///< Or a network of one's own.
  std::filesystem::path weights = {};        ///< To fine-tune: a file that `Classifier` loads.
  bool freeze_backbone = false;              ///< Train only the head: a classifier's last Linear.

  // With `= {}`, GCC 12 warns that a temporary TrainOptions may be used uninitialised.
  data::Preprocessing preprocessing = data::Preprocessing();
  std::optional<data::Augment> augment = {};
  /// Edits each training image; see `data::LoaderOptions`.
  std::function<void(data::Image& image, Generator& generator)> transform = {};
  bool balance = false;                            ///< Draw each class equally often.
  std::optional<double> validation_fraction = {};  ///< See `data::OpenOptions`.
  std::int64_t cache_bytes = data::kDefaultCacheBytes;

  std::int64_t epochs = 0;
  std::int64_t batch_size = 0;
  double lr = 0;
  double weight_decay = 0.05;
  double label_smoothing = 0.1;
  std::uint64_t seed = 0;

  std::filesystem::path out = {};   ///< The output folder. If empty, nothing is written.
  bool resume = false;              ///< Carry on from the checkpoint in `out`, if there is one.
  bool overwrite = false;           ///< Allow replacing another run's files in `out`.
  double checkpoint_seconds = 180;  ///< Between checkpoints within an epoch.

  /// Called while the constructor checks the images.
  std::function<void(std::int64_t done, std::int64_t total)> on_open = {};
  TrainCallback<StepReport> on_step = {};
  TrainCallback<EpochReport> on_epoch = {};

  /// Under mpirun, whether the ranks share one run. If not, each has its own and MPI is not used.
  bool data_parallel = true;
  bool sync_batch_norm = false;  ///< Normalise over the whole batch, not each rank's shard.
  bool mixed_precision = false;  ///< Take the steps, but not the scoring, under `MixedPrecision`.

  std::int64_t patience = 0;  ///< End after so many epochs without a better score; 0 never does.
  int threads = 0;            ///< For `set_num_threads`, unless 0.
  bool folders_are_classes = false;  ///< See `data::OpenOptions`.
  /// The names of fields that a resume must not take from the checkpoint, though at their default.
  std::vector<std::string> pinned = {};

  /// For a new run, sets `mixed_precision` where `mixed_precision_is_faster()`. A resume does so
  /// only if `mixed_precision` is pinned.
  bool auto_precision = false;
  /// "adamw", or "muon" for the hidden layers' weights and AdamW for the rest.
  std::string optimizer = {};
  /// Set the first convolution to whiten the patches of the training images, and freeze it.
  std::optional<bool> whiten = {};

  std::shared_ptr<const Task> task =
      {};  ///< From `find_task`, or one's own. By default, the data's.
  data::TargetFormat targets = data::TargetFormat();
  // Each replaces just that part of the task or the recipe. A resume needs them again.
  LossFunction loss = {};
  MetricOptions metric = MetricOptions();
  /// The groups carry the rates' ratios, and no decay for biases. The run sets the rate.
  std::function<std::unique_ptr<nn::Optimizer>(const std::vector<nn::ParameterGroup>& groups)>
      make_optimizer = {};

  /// Stop training a backbone's early stages after a fifth of the epochs. `std::nullopt`, the
  /// command's default, does so in the short fine-tunes where it costs no accuracy.
  std::optional<bool> freeze_early_stages = false;
  /// As `LoaderOptions::even_batches`. By default, unless a `batch_size` is given.
  std::optional<bool> even_batches = {};
};

/// The scores and evaluations are of the validation set, or of the test set if the data brings only
/// that: see `data::Splits::scored_part`. Those of `epochs` are always of the validation set.
struct TrainResult {
  bool finished = false;                 ///< False if the run was stopped.
  std::vector<EpochReport> epochs = {};  ///< Those before a resume too.
  std::int64_t best_epoch = 0;           ///< By the first metric, from 1; 0 before the first ends.
  nn::TensorMap best_state = {};         ///< Its weights, for `Module::load_state`.
  TaskScores evaluation = {};            ///< The scores of the last epoch, if the run finished.
  TaskScores best_scores = {};           ///< The scores of the best epoch, if the run finished.
  std::vector<data::Skipped> skipped = {};  ///< When opening, and then during the run.
  std::vector<data::Finding> findings =
      {};  ///< The findings of `Trainer::data`, and then the run's.
};

}  // namespace linnet
