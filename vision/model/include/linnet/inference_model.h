#pragma once

#include <linnet/graph.h>
#include <linnet/inference_task.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace linnet {

struct ModelFile;

/// A trained network with its task, classes and preprocessing, ready to predict. A program that
/// only predicts needs just this class and the library linnet::runtime; `Predictor` adds scoring,
/// saving and published weights. Copies share the network, and any number of threads may predict at
/// once.
class InferenceModel {
 public:
  /// Wraps a network, and puts it in evaluation mode. By default the task is the built-in one that
  /// `info.task` names.
  InferenceModel(std::shared_ptr<nn::Module> network, ModelInfo info,
                 std::shared_ptr<const InferenceTask> task = {});
  /// Wraps a captured graph, which runs in a session. `network()` is then a module without
  /// parameters.
  InferenceModel(const deploy::Graph& graph, ModelInfo info,
                 std::shared_ptr<const InferenceTask> task = {});

  /// Opens a model, checkpoint, graph or int8 file that Linnet wrote, and prepares a session for
  /// it. A file of a custom task needs that `task`, and is an Error without it.
  static InferenceModel load(const std::filesystem::path& path,
                             const std::shared_ptr<const InferenceTask>& task = {});
  /// Opens a model file that is already in memory, as `load` opens one on disk. The bytes are not
  /// needed afterwards.
  static InferenceModel from_bytes(std::span<const std::byte> bytes,
                                   const std::shared_ptr<const InferenceTask>& task = {});

  /// Preprocesses an image of any size, or a `data::Frame`, and returns the model's prediction.
  Prediction predict(const data::Image& image, const PredictOptions& options = {}) const;
  /// Predicts for a sample's image and its `inputs`, for a network that takes several inputs.
  Prediction predict_sample(const data::Sample& sample, const PredictOptions& options = {}) const;
  /// Predicts for several frames in parallel. Each result equals what `predict` gives for that
  /// frame alone.
  std::vector<Prediction> predict_batch(std::span<const data::Frame> frames,
                                        const PredictOptions& options = {}) const;
  /// Throws the Error with which `predict` would refuse these options.
  void check_options(const PredictOptions& options) const;

  /// Captures the network with its current weights, at the input size of its preprocessing. If the
  /// model already runs a graph, it returns that graph.
  deploy::Graph graph() const;
  /// Returns the network. Since the caller may change its weights, a `Predictor` that was loaded
  /// from weights runs it eagerly from then on, and no longer in a session.
  nn::Module& network() const;
  /// Returns the model's task, classes, preprocessing and other metadata.
  const ModelInfo& info() const { return info_; }
  /// Returns the name of a class, or its number if the names are unknown.
  std::string label(std::int64_t index) const { return info_.label(index); }

 protected:
  /// Builds the task's network and loads a file's weights into it. If `network` is not null, it
  /// loads them into that instead.
  InferenceModel(const ModelFile& file, const std::shared_ptr<const InferenceTask>& task,
                 std::shared_ptr<nn::Module> network);

  /// Makes predictions run in a session, which is prepared at the first prediction.
  void use_session();
  /// Returns the network without ending the use of a session, so the caller must not change it.
  nn::Module& module() const { return *network_; }
  /// Returns the module that computes the outputs: the session if there is one, and otherwise the
  /// network.
  nn::Module& runner() const;

 private:
  struct LazySession;

  static InferenceModel planned(const ModelFile& file,
                                const std::shared_ptr<const InferenceTask>& task);
  Prediction run(const data::Image& image, std::vector<Tensor> inputs,
                 const PredictOptions& options) const;

  ModelInfo info_;
  std::shared_ptr<const InferenceTask> task_;
  std::shared_ptr<nn::Module> network_;
  std::shared_ptr<LazySession> session_;
};

}  // namespace linnet
