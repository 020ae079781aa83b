#pragma once

#include <linnet/dataset.h>
#include <linnet/history.h>
#include <linnet/optimizer.h>
#include <linnet/scorer.h>
#include <linnet/task.h>
#include <linnet/train_hook.h>
#include <linnet/weights.h>

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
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

/// The fields of `TrainOptions` and of `Recipe`. docs/training.md has the defaults.
template <template <typename> typename Option>
struct TrainFields {
  std::string model = {};                    ///< A name from `nn::model_names`.
  std::shared_ptr<nn::Module> network = {};  ///< A network of one's own, in place of `model`.
  std::filesystem::path weights = {};  ///< What to fine-tune: a file, a run's folder or a hub name.
  Option<bool> freeze_backbone = {};   ///< Train only the head: a classifier's last Linear.

  // With `= {}`, GCC 12 warns that a temporary TrainOptions may be used uninitialised.
  data::Preprocessing preprocessing = data::Preprocessing();
  Option<data::Augment> augment = {};
  data::Transform transform = {};  ///< Edits each training sample; see `data::LoaderOptions`.
  Option<bool> balance = {};       ///< Draw each class equally often.
  /// See `data::OpenOptions`. With 0, a folder's own validation set is trained on too. The epochs'
  /// scores are then NaN, and the last epoch counts as the best.
  Option<double> validation_fraction = {};
  Option<std::int64_t> cache_bytes = {};  ///< Memory for decoded images, and as much for features.

  Option<std::int64_t> epochs = {};
  Option<std::int64_t> batch_size = {};  ///< The images of all ranks together.
  Option<double> lr = {};                ///< The peak learning rate.
  Option<double> weight_decay = {};
  Option<double> label_smoothing = {};
  Option<std::uint64_t> seed = {};

  std::filesystem::path out = {};  ///< The output folder. If empty, nothing is written.
  bool resume = false;             ///< Carry on from the checkpoint in `out`, if there is one.
  bool overwrite = false;          ///< Allow replacing another run's files in `out`.
  Option<double> checkpoint_seconds = {};  ///< The time between checkpoints within an epoch.

  /// Called while the constructor checks the images.
  std::function<void(std::int64_t done, std::int64_t total)> on_open = {};
  TrainCallback<StepReport> on_step = {};
  TrainCallback<EpochReport> on_epoch = {};

  /// Under mpirun, whether the ranks share one run. If not, each has its own and MPI is not used.
  bool data_parallel = true;
  Option<bool> sync_batch_norm = {};  ///< Normalise over the whole batch, not each rank's shard.
  /// Take the steps, but not the scoring, under `MixedPrecision`. By default, where that is faster.
  /// `precision` names the type.
  Option<bool> mixed_precision = {};

  Option<std::int64_t> patience = {};     ///< End after so many epochs without a better score.
  Option<int> threads = {};               ///< For `set_num_threads`, unless it is 0.
  Option<bool> folders_are_classes = {};  ///< See `data::OpenOptions`.

  /// "adamw", or "muon" for the hidden layers' weights and AdamW for the rest.
  Option<std::string> optimizer = {};
  /// Set the first convolution to whiten the patches of the training images, and freeze it.
  Option<bool> whiten = {};

  /// A task from `find_task`, or one's own. By default, the one that suits the data.
  std::shared_ptr<const Task> task = {};
  data::TargetFormat targets = data::TargetFormat();
  LossFunction loss = {};                  ///< Replaces the task's loss.
  MetricOptions metric = MetricOptions();  ///< Picks the best epoch, in place of the task's metric.
  /// Replaces the optimizer. The groups carry the ratios of the learning rates, and no weight decay
  /// for biases. The run sets the learning rate.
  std::function<std::unique_ptr<nn::Optimizer>(const std::vector<nn::ParameterGroup>& groups)>
      make_optimizer = {};

  /// Stop training a backbone's early stages after a fifth of the epochs. By default, in the short
  /// fine-tunes where that costs no accuracy.
  Option<bool> freeze_early_stages = {};
  /// See `data::LoaderOptions`. By default, unless a `batch_size` is given.
  Option<bool> even_batches = {};

  Option<double> mixup = {};  ///< The alpha of mixup's beta distribution; 0 is none.
  Option<double> cutmix =
      {};  ///< The alpha of CutMix. With mixup too, each gets half of the batches.
  /// The decay of an exponential moving average of the weights, which is then what is scored and
  /// saved; 0 is none.
  Option<double> ema = {};
  Option<double> clip = {};  ///< The largest joint norm of the gradients; 0 is no limit.
  Option<std::int64_t> accumulate = {};  ///< The batches whose gradients make one update.
  /// How the learning rate falls after the warm-up: "cosine", "linear", "step", "constant" or
  /// "one_cycle".
  Option<std::string> schedule = {};
  Option<std::int64_t> warmup_steps = {};   ///< In updates. By default, a tenth of them.
  Option<double> head_lr_scale = {};        ///< The head's learning rate, over `lr`.
  Option<std::int64_t> mosaic_epochs = {};  ///< See `data::LoaderOptions`.
  Option<bool> alternate_flips = {};        ///< See `data::LoaderOptions`.
  Option<bool> shifts = {};                 ///< See `data::LoaderOptions`.
  /// The views of each image whose features a frozen backbone keeps. The first is not augmented.
  /// With 0 it keeps none.
  Option<std::int64_t> views = {};

  data::Sampler sampler = {};  ///< Chooses each epoch's training samples, and their order.
  /// Edits or replaces each training batch, before mixup.
  std::function<void(data::Batch& batch, Generator& generator)> on_batch = {};
  /// Replaces the whole training step.
  std::function<void(TrainStep& step)> step = {};
  /// Further parts of the recipe, which may have state to keep.
  std::vector<std::shared_ptr<TrainHook>> hooks = {};

  /// The `Precision` of the steps: "fp32", "bf16", "int16", "bf16+int16", or "auto" for
  /// `fastest_precision()`. By default, a resumed run keeps its own, and a new one takes "auto".
  Option<std::string> precision = {};
  /// A file with the names of the classes, one a line; see `data::OpenOptions::labels`.
  std::filesystem::path labels = {};

  /// Lets the Trainer choose and download the weights: "best" for the most accurate model that a
  /// few minutes give, or "small" for a fine-tuned MobileNet. By default "none".
  Option<std::string> preset = {};
  bool from_scratch = false;  ///< Use no pretrained weights, as is the default without a preset.
  /// Fit a frozen backbone's last Linear by ridge regression, in one pass over the images. By
  /// default, unless an option such as `epochs` or `lr` asks for gradient steps.
  Option<bool> solve_head = {};
  /// The batches in an epoch, or 0 for one pass over the images. An epoch takes up the passes where
  /// the one before left off. Fewer, longer epochs score and save less often.
  Option<std::int64_t> steps_per_epoch = {};
  /// The seconds, from the Trainer's construction, within which the run is to end; 0 is no limit.
  /// The constructor times a few steps, undoes them, and sets `epochs` and `steps_per_epoch`.
  Option<double> time = {};
  FetchOptions fetch = {};  ///< Its callbacks follow the download of weights.
  /// Called while the constructor runs a frozen backbone, for the preset "best" or for a `time`.
  std::function<void(std::int64_t done, std::int64_t total)> on_trial = {};
};

/// What a run is asked for. An option that is set is obeyed. One that is left unset or empty
/// follows the checkpoint, then the weights, then the task, and then the data. A resume needs the
/// program's own network, task, functions and hooks again.
using TrainOptions = TrainFields<std::optional>;
/// The options of a run, with every default filled in.
using Recipe = TrainFields<std::type_identity_t>;

/// How a run ended. Its scores are of the validation set, or of the test set if the data brings
/// only that: see `data::Splits::scored_part`. The scores in `epochs` are always of the validation
/// set.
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
