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

/// The progress of a run after a training step, as `TrainOptions::on_step` receives it.
struct StepReport {
  std::int64_t epoch = 0;   ///< The current epoch, from 1.
  std::int64_t step = 0;    ///< The number of steps done so far, over all epochs.
  std::int64_t steps = 0;   ///< The number of steps in the whole run.
  double loss = 0;          ///< The mean training loss of the current epoch so far.
  double images_per_s = 0;  ///< The training images per second in the current epoch so far.
  double seconds_left = 0;  ///< An estimate of the seconds until the run ends.
};

class Trainer;

/// A training callback: a function of a report, or of a report and the `Trainer`. The network is in
/// evaluation mode during the call, and still holds the latest step's gradients.
template <typename Report>
struct TrainCallback : std::function<void(const Report& report, Trainer& trainer)> {
  using std::function<void(const Report&, Trainer&)>::function;

  TrainCallback() = default;
  /// Wraps a function that takes only the report.
  template <std::invocable<const Report&> Function>
  TrainCallback(Function callback) {
    const std::function<void(const Report&)> of_report = std::move(callback);
    if (of_report) *this = [of_report](const Report& report, Trainer&) { of_report(report); };
  }
};

/// The options of a training run, as the fields of both `TrainOptions` and `Recipe`. `Option<T>` is
/// `std::optional<T>` in `TrainOptions`, and a plain T in `Recipe`. Designated initialisers must
/// follow the order of the fields.
template <template <typename> typename Option>
struct TrainFields {
  /// The architecture, from `nn::model_names()`. By default it is that of `weights`, or else the
  /// first of those names.
  std::string model = {};
  std::shared_ptr<nn::Module> network = {};  ///< A network of your own, in place of `model`.
  /// The weights to fine-tune: a safetensors file, a run's folder or a Hugging Face hub name. By
  /// default the network keeps its initial weights.
  std::filesystem::path weights = {};
  /// Whether to train only the head, which is a classifier's last Linear or the decoder for masks
  /// and boxes. The default is false.
  Option<bool> freeze_backbone = {};

  /// How images become the network's input. Each field that is left at its default follows the
  /// weights, or else the data.
  // With `= {}`, GCC 12 warns that a temporary TrainOptions may be used uninitialised.
  data::Preprocessing preprocessing = data::Preprocessing();
  /// The ready-made augmentation. By default it follows the data, and never flips.
  Option<data::Augment> augment = {};
  /// Your own augmentation of each training sample. See `data::LoaderOptions::transform`.
  data::Transform transform = {};
  Option<bool> balance = {};  ///< Whether to draw each class equally often. The default is false.
  /// The fraction of each class to use for validation, if the data has no validation set. The
  /// default is 0.2. With 0, even a folder's own validation set is trained on: the epochs' scores
  /// are then NaN, and the last epoch counts as the best.
  Option<double> validation_fraction = {};
  /// The most bytes to spend on caching decoded images, and as many again on cached features. The
  /// default is `data::default_cache_bytes()`.
  Option<std::int64_t> cache_bytes = {};

  /// The number of epochs. The default follows the task and the data, and is 10 for a classifier.
  Option<std::int64_t> epochs = {};
  /// The images in a batch, over all ranks. The default follows the task and the data. For a
  /// classifier it is 32, or 128 for 5,000 or more images of up to 64 x 64 pixels.
  Option<std::int64_t> batch_size = {};
  /// The peak learning rate. The default follows the task, the batch size and the weights; see
  /// `TaskRecipe`.
  Option<double> lr = {};
  /// The decoupled weight decay, for all parameters but biases and norms. The default is 0.05.
  Option<double> weight_decay = {};
  /// The label smoothing of a classifier's cross-entropy. The default is 0.1.
  Option<double> label_smoothing = {};
  /// The seed of the split, the initial weights, the order and the augmentation. The default is 0.
  Option<std::uint64_t> seed = {};

  /// The output folder, for the models, the checkpoint and the report. If it is empty, nothing is
  /// written.
  std::filesystem::path out = {};
  bool resume = false;     ///< Whether to resume from the checkpoint in `out`, if there is one.
  bool overwrite = false;  ///< Whether to allow replacing another run's files in `out`.
  /// The seconds between checkpoints within an epoch. The default is 180. Each epoch also ends with
  /// one.
  Option<double> checkpoint_seconds = {};

  /// Receives the number of images checked so far, while the Trainer's constructor opens the data.
  std::function<void(std::int64_t done, std::int64_t total)> on_open = {};
  /// Receives the run's progress after each training step.
  TrainCallback<StepReport> on_step = {};
  /// Receives each epoch's losses and metrics, once the epoch has been scored and saved.
  TrainCallback<EpochReport> on_epoch = {};

  /// Whether the ranks share one run under mpirun. If it is false, each has its own run and MPI is
  /// not used.
  bool data_parallel = true;
  /// Whether batch norm takes its statistics over the whole batch under mpirun, and not over each
  /// rank's shard. The default is false.
  Option<bool> sync_batch_norm = {};
  /// Whether the training steps, but not scoring, run under `MixedPrecision`. By default they do on
  /// a CPU where that is faster. `precision` chooses the type.
  Option<bool> mixed_precision = {};

  /// Early stopping: the run ends after this many epochs without a better validation score. The
  /// default, 0, never stops early.
  Option<std::int64_t> patience = {};
  /// The number of threads, which is passed to `set_num_threads`. The default, 0, leaves that
  /// setting alone.
  Option<int> threads = {};
  /// Whether to take the subfolders as classes even if they are named like splits, such as "train"
  /// and "test". The default is false.
  Option<bool> folders_are_classes = {};

  /// The optimizer: "adamw", or "muon" for Muon on the hidden layers' weights and AdamW on the
  /// rest. The default is "adamw", except for "mobilenet_tiny" trained from scratch.
  Option<std::string> optimizer = {};
  /// Whether to set the first convolution to whiten the patches of the training images, and freeze
  /// it. By default it is on only for "mobilenet_tiny" trained from scratch.
  Option<bool> whiten = {};

  /// The task: one from `find_task`, or your own. By default it is the built-in one for the data's
  /// kind of target.
  std::shared_ptr<const Task> task = {};
  /// How to read the data's layout and targets. By default that is inferred.
  data::TargetFormat targets = data::TargetFormat();
  LossFunction loss = {};  ///< A loss of your own, which replaces the task's.
  /// A metric of your own, which picks the best epoch in place of the task's first metric.
  MetricOptions metric = MetricOptions();
  /// Builds an optimizer of your own from the parameter groups. The groups carry the ratios of the
  /// learning rates, and turn off weight decay for biases and norms. The run sets the learning rate
  /// at each step.
  std::function<std::unique_ptr<nn::Optimizer>(const std::vector<nn::ParameterGroup>& groups)>
      make_optimizer = {};

  /// Whether to stop training a backbone's early stages after a fifth of the epochs. By default it
  /// is on only in short fine-tunes of models that lose no accuracy by it.
  Option<bool> freeze_early_stages = {};
  /// Whether all of an epoch's batches have the same size, to within one image. By default they do,
  /// unless `batch_size` is given.
  Option<bool> even_batches = {};

  /// The alpha of mixup's beta distribution. The default, 0, turns mixup off.
  Option<double> mixup = {};
  /// The alpha of CutMix's beta distribution. The default, 0, turns CutMix off. If mixup is on too,
  /// each gets half of the batches.
  Option<double> cutmix = {};
  /// The decay of an exponential moving average of the weights, which is then what is scored and
  /// saved. The default, 0, keeps no average.
  Option<double> ema = {};
  /// The largest total norm of the gradients, as in PyTorch's `clip_grad_norm_`. The default, 0,
  /// does not clip.
  Option<double> clip = {};
  /// The number of batches whose gradients are accumulated for one update. The default is 1.
  Option<std::int64_t> accumulate = {};
  /// How the learning rate falls after the warm-up: "cosine", which is the default, "linear",
  /// "step", "constant" or "one_cycle".
  Option<std::string> schedule = {};
  /// The length of the learning rate's warm-up, in optimizer updates. The default is a tenth of the
  /// run.
  Option<std::int64_t> warmup_steps = {};
  /// The head's learning rate as a multiple of `lr`. The default is 1, or more when fine-tuning;
  /// see `TaskRecipe::head_lr`.
  Option<double> head_lr_scale = {};
  /// The number of epochs, counted from the first, in which a detector sees mosaics. The default is
  /// four fifths of them. See `data::LoaderOptions::mosaic_epochs`.
  Option<std::int64_t> mosaic_epochs = {};
  /// Whether flips mirror each image in every other epoch, and not at random. By default it is on
  /// only for "mobilenet_tiny" trained from scratch.
  Option<bool> alternate_flips = {};
  /// Whether `data::Augment::Flips` and `Shifts` may shift the images. By default they may, except
  /// when "mobilenet_tiny" is trained from scratch for under 6 epochs.
  Option<bool> shifts = {};
  /// The number of augmented views of each image whose features are cached, with `freeze_backbone`.
  /// The first view is not augmented, and 0 caches nothing. The default follows the epochs and
  /// `cache_bytes`.
  Option<std::int64_t> views = {};

  data::Sampler sampler = {};  ///< Chooses each epoch's training samples, and their order.
  /// Edits or replaces each training batch, before mixup.
  std::function<void(data::Batch& batch, Generator& generator)> on_batch = {};
  /// A training step of your own, which replaces the Trainer's. It must call `TrainStep::backward`.
  std::function<void(TrainStep& step)> step = {};
  /// Hooks that extend the training loop. Checkpoints keep their state.
  std::vector<std::shared_ptr<TrainHook>> hooks = {};

  /// The `Precision` of the training steps: "fp32", "bf16", "int16", "bf16+int16", or "auto" for
  /// `fastest_precision()`. By default, a resumed run keeps its own, and a new one takes "auto".
  Option<std::string> precision = {};
  /// A text file with the names of the classes, one on each line. It names classes that the data
  /// only numbers, and orders those that it names.
  std::filesystem::path labels = {};

  /// Lets the Trainer choose and download pretrained weights: "best" for the most accurate model
  /// that a few minutes give, or "small" for a fine-tuned MobileNet. The default is "none".
  Option<std::string> preset = {};
  /// Whether to rule out pretrained weights. The library uses none anyway without `weights` or a
  /// `preset`, but the command does.
  bool from_scratch = false;
  /// Whether to fit a frozen backbone's last Linear by ridge regression, in one pass over the
  /// images. By default it does, unless an option such as `epochs` or `lr` asks for gradient steps.
  Option<bool> solve_head = {};
  /// The number of batches in an epoch. The default, 0, means one pass over the images. Each epoch
  /// continues in the data where the one before stopped. Fewer, longer epochs score and save less
  /// often.
  Option<std::int64_t> steps_per_epoch = {};
  /// The seconds, from the Trainer's construction, within which the run is to end. The constructor
  /// times a few steps, undoes them, and sets `epochs` and `steps_per_epoch`. The default, 0, sets
  /// no limit.
  Option<double> time = {};
  FetchOptions fetch = {};  ///< Callbacks that report on the download of pretrained weights.
  /// Receives the progress while the Trainer's constructor runs a frozen backbone, for the preset
  /// "best" or for a `time`.
  std::function<void(std::int64_t done, std::int64_t total)> on_trial = {};
};

/// The options of a `Trainer`; `TrainFields` lists them. An option that is set is obeyed. One that
/// is left unset or empty follows the checkpoint, then the weights, then the task, and then the
/// data. To resume, pass your own network, task, functions and hooks again.
using TrainOptions = TrainFields<std::optional>;
/// The options of a run, with every default filled in.
using Recipe = TrainFields<std::type_identity_t>;

/// The outcome of `Trainer::run`. Its final scores are those of the validation set, or of the test
/// set if the data has one but no validation set; see `data::Splits::scored_part`.
struct TrainResult {
  bool finished = false;  ///< Whether the run reached its end. It is false if a stop was requested.
  /// Each epoch's losses and validation metrics, including the epochs before a resume.
  std::vector<EpochReport> epochs = {};
  /// The number of the epoch with the best first metric, from 1. It is 0 if no epoch has ended.
  std::int64_t best_epoch = 0;
  nn::TensorMap best_state = {};  ///< The best epoch's weights, for `nn::Module::load_state`.
  TaskScores evaluation = {};     ///< The scores of the last epoch, if the run finished.
  TaskScores best_scores = {};    ///< The scores of the best epoch, if the run finished.
  /// The files that were left out, when the data was opened or during the run.
  std::vector<data::Skipped> skipped = {};
  /// Warnings about the data, followed by any about the run's scores.
  std::vector<data::Finding> findings = {};
};

}  // namespace linnet
