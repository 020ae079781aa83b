#pragma once

#include <linnet/classifier.h>
#include <linnet/train_options.h>

#include <filesystem>
#include <memory>
#include <version>
#ifdef __cpp_lib_jthread
#include <stop_token>
#endif

namespace linnet {

/// Trains a classifier, or a model of another `Task`. By default it uses AdamW, with a warm-up and
/// a cosine schedule:
///
///     Trainer trainer("photos", {.weights = "mobilenet/model.safetensors", .epochs = 5});
///     trainer.run();
///     const Prediction prediction = trainer.classifier().predict(image);
///
/// It sets Linnet's random state, and holds a lock on the output folder while it lives.
///
/// Under mpirun every rank makes the same Trainer and calls `run`. Callbacks run on every rank, a
/// stop on one rank stops them all, and only rank 0 touches the output folder.
class Trainer {
 public:
  /// Prepares a run on any folder or table that `data::open` takes. It checks the images and builds
  /// the network, but does not train yet. On a resume, an empty path means the checkpoint's data.
  explicit Trainer(const std::filesystem::path& folder, const TrainOptions& options = {});
  /// Prepares a run on a dataset, of which it takes `validation_fraction` of each class for
  /// validation.
  explicit Trainer(const data::Dataset& dataset, const TrainOptions& options = {});
  /// Prepares a run on separate training and validation sets.
  Trainer(const data::Dataset& train, const data::Dataset& validation,
          const TrainOptions& options = {});
  /// Prepares a run on data that `data::open` or `data::split` has already opened.
  explicit Trainer(const data::Splits& splits, const TrainOptions& options = {});
  ///@{
  /// Moves the run, together with its lock on the output folder.
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ///@}
  /// Releases the lock on the output folder.
  ~Trainer();

  /// Trains to the end, and returns the scores. If a stop is requested, it saves a checkpoint and
  /// returns early, and another call continues the run. After an Error, continue with a new Trainer
  /// that has `resume` set.
  TrainResult run();
#ifdef __cpp_lib_jthread  // Apple's standard library has no std::stop_token.
  /// Trains as `run()` does, and treats a stop of the token as a call of `request_stop`. It exists
  /// only where the standard library has `std::stop_token`.
  TrainResult run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { request_stop(); });
    return run();
  }
#endif
  /// Asks the current call of `run` to stop soon, or the next call if none is running. A callback
  /// or any thread may call it.
  void request_stop();

  /// Returns a predictor that shares the network, with its latest weights and not those of the best
  /// epoch. Use it in a callback, or while `run` is not running.
  Predictor predictor() const;
  /// Returns a classifier that shares the network, with its latest weights. Any other task is an
  /// Error.
  const Classifier& classifier() const;
  /// Returns the run's training, validation and test sets. Their `findings` include any warnings
  /// about the pretrained weights.
  const data::Splits& data() const;
  /// Returns the run's options, with every default filled in.
  const Recipe& options() const;
  /// Returns whether a checkpoint was found and loaded.
  bool resumed() const;

 private:
  class Run;
  std::unique_ptr<Run> run_;
};

}  // namespace linnet
