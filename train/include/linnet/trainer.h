#pragma once

#include <linnet/classifier.h>
#include <linnet/dataset.h>
#include <linnet/evaluation.h>
#include <linnet/random.h>

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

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
  double accuracy = 0;
  double balanced_accuracy = 0;
  double images_per_s = 0;  ///< Of the training steps, loading included.
  double seconds = 0;       ///< Of the whole epoch, evaluation included.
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

/// A size, count or rate left at 0, and a name left empty, follows the checkpoint when resuming,
/// then the weights, then the data.
struct TrainOptions {
  std::string model = {};                    ///< A name from `nn::model_names`.
  std::shared_ptr<nn::Module> network = {};  ///< Or a network of one's own.
  std::filesystem::path weights = {};        ///< To fine-tune: a file that `Classifier` loads.
  bool freeze_backbone = false;              ///< Train only the last Linear layer.

  // With `= {}`, GCC 12 warns that a temporary TrainOptions may be used uninitialised.
  data::Preprocessing preprocessing = data::Preprocessing();
  std::optional<data::Augment> augment = {};
  /// Edits each training image; see `data::LoaderOptions`.
  std::function<void(data::Image& image, Generator& generator)> transform = {};
  bool balance = false;              ///< Draw each class equally often.
  double validation_fraction = 0.2;  ///< Of each class, if the data brings no validation set.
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
};

struct TrainResult {
  bool finished = false;                 ///< False if the run was stopped.
  std::vector<EpochReport> epochs = {};  ///< Those before a resume too.
  std::int64_t best_epoch = 0;           ///< By balanced accuracy, from 1; 0 before the first ends.
  nn::TensorMap best_state = {};         ///< Its weights, for `Module::load_state`.
  Evaluation evaluation = {};            ///< Of the last epoch, if the run finished.
  std::vector<data::Skipped> skipped = {};  ///< When opening, and then during the run.
};

/// Trains an image classifier with AdamW, a warm-up and a cosine schedule:
///
///     Trainer trainer("photos", {.weights = "mobilenet/model.safetensors", .epochs = 5});
///     trainer.run();
///     const Prediction prediction = trainer.classifier().predict(image);
///
/// It sets Linnet's random state, and holds a lock on the output folder while it lives.
///
/// Under mpirun every rank makes the same Trainer and calls `run`. Callbacks run on all of them, a
/// stop on one stops all, and only rank 0 touches the output folder.
class Trainer {
 public:
  /// Any folder that `data::open` takes.
  explicit Trainer(const std::filesystem::path& folder, const TrainOptions& options = {});
  /// Holds out a share of each class.
  explicit Trainer(const data::Dataset& dataset, const TrainOptions& options = {});
  Trainer(const data::Dataset& train, const data::Dataset& validation,
          const TrainOptions& options = {});
  /// What `data::open` or `data::split` gave.
  explicit Trainer(const data::Splits& splits, const TrainOptions& options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Trains to the end, or saves and returns soon after a stop is requested; another call then
  /// carries on. After an Error, carry on with a new Trainer that resumes.
  TrainResult run(const std::stop_token& stop = {});
  /// Stops the present call of `run`, or else the next. A callback or any thread may call it.
  void request_stop();

  /// The network as it stands. It can predict in a callback, and whenever `run` is not running.
  const Classifier& classifier() const;
  const data::Splits& data() const;
  /// With every default filled in.
  const TrainOptions& options() const;
  /// Whether a checkpoint was found and loaded.
  bool resumed() const;

 private:
  class Run;
  std::unique_ptr<Run> run_;
};

}  // namespace linnet
