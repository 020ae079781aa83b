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

/// Trains a classifier, or a model of another `Task`, with AdamW, a warm-up and a cosine schedule:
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
  /// Any folder or table that `data::open` takes. An empty path resumes with the folder of the
  /// checkpoint.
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
  TrainResult run();
#ifdef __cpp_lib_jthread  // Apple's standard library has no std::stop_token.
  /// Trains like `run()`, and takes a stop of the token as a call of `request_stop`.
  TrainResult run(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { request_stop(); });
    return run();
  }
#endif
  /// Stops the present call of `run`, or else the next. A callback or any thread may call it.
  void request_stop();

  /// The network as it stands. It can predict in a callback, and whenever `run` is not running.
  Predictor predictor() const;
  /// Returns that network as a classifier. Any other task is an Error.
  const Classifier& classifier() const;
  /// Its findings include those about the weights.
  const data::Splits& data() const;
  /// Returns the options, with every default filled in.
  const Recipe& options() const;
  /// Whether a checkpoint was found and loaded.
  bool resumed() const;

 private:
  class Run;
  std::unique_ptr<Run> run_;
};

}  // namespace linnet
