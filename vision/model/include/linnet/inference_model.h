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

/// A network with its task, classes and preprocessing. A program that only predicts needs just this
/// class and linnet::runtime; `Predictor` adds scoring, saving and published weights. Copies share
/// the network, and any number of threads may predict at once.
class InferenceModel {
 public:
  /// Puts the network in evaluation mode. By default the task is the built-in one that `info`
  /// names.
  InferenceModel(std::shared_ptr<nn::Module> network, ModelInfo info,
                 std::shared_ptr<const InferenceTask> task = {});
  /// Runs the graph in a session. The `network()` is then a module without parameters.
  InferenceModel(const deploy::Graph& graph, ModelInfo info,
                 std::shared_ptr<const InferenceTask> task = {});

  /// Opens a model, checkpoint, graph or int8 file that Linnet wrote, and plans its session. A file
  /// of a program's own task is an Error without that `task`.
  static InferenceModel load(const std::filesystem::path& path,
                             const std::shared_ptr<const InferenceTask>& task = {});
  /// Does what `load` does with a file's bytes, which are not needed afterwards.
  static InferenceModel from_bytes(std::span<const std::byte> bytes,
                                   const std::shared_ptr<const InferenceTask>& task = {});

  /// Predicts for an image of any size, or a `data::Frame`.
  Prediction predict(const data::Image& image, const PredictOptions& options = {}) const;
  /// Predicts for a sample's image and its further `inputs`, for a network that takes several.
  Prediction predict_sample(const data::Sample& sample, const PredictOptions& options = {}) const;
  /// Shares the frames out among the threads. Each gives what it gives alone.
  std::vector<Prediction> predict_batch(std::span<const data::Frame> frames,
                                        const PredictOptions& options = {}) const;
  /// Throws the Error with which `predict` would refuse these options.
  void check_options(const PredictOptions& options) const;

  /// Returns the network as it stands, captured at the size of the preprocessing.
  deploy::Graph graph() const;
  /// Returns the network. Since the caller may change it, a loaded model predicts through it from
  /// then on, and no longer in a session.
  nn::Module& network() const;
  const ModelInfo& info() const { return info_; }
  /// Returns the name of a class, or its number if the names are unknown.
  std::string label(std::int64_t index) const { return info_.label(index); }

 protected:
  /// Builds the task's network for a file's weights, or else loads them into `network`.
  InferenceModel(const ModelFile& file, const std::shared_ptr<const InferenceTask>& task,
                 std::shared_ptr<nn::Module> network);

  /// Makes predictions run in a session, which is planned for the first of them.
  void use_session();
  /// Returns the network for a use that does not change it.
  nn::Module& module() const { return *network_; }
  /// Returns what computes the outputs: the session if there is one, and otherwise the network.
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
