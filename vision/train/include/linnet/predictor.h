#pragma once

#include <linnet/evaluation.h>
#include <linnet/graph.h>
#include <linnet/task.h>
#include <linnet/weights.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

/// "classify", "multilabel", "regress", "segment" and "detect".
std::vector<std::string> task_names();
/// One of those. Any other name is an Error.
std::shared_ptr<const Task> find_task(std::string_view name);

struct LoadOptions {
  std::string model = {};                    ///< The architecture, for a file that names none.
  std::shared_ptr<nn::Module> network = {};  ///< Or a network of one's own to load into.
  /// Names or renames the classes, in the order of the outputs. Giving one of the model's own names
  /// to another output is an Error.
  std::vector<std::string> classes = {};
  std::shared_ptr<const Task> task = {};  ///< For a file of a program's own task.
  /// If any field is set, this replaces the recorded preprocessing as a whole. Weights that come
  /// with no record of theirs need it.
  data::Preprocessing preprocessing = {};
};

/// A network with its task, classes and preprocessing. Copies share the network, and several
/// threads may predict at once.
class Predictor {
 public:
  /// Puts the network in evaluation mode. By default the task is the one that `info` names.
  Predictor(std::shared_ptr<nn::Module> network, ModelInfo info,
            std::shared_ptr<const Task> task = {});
  /// Its network is then a module without parameters, which runs the graph in a session.
  Predictor(const deploy::Graph& graph, ModelInfo info, std::shared_ptr<const Task> task = {});

  /// Opens a model file, checkpoint or graph of Linnet's, a run's folder, or published weights with
  /// the config.json beside them. Weights whose preprocessing is unknown are an Error. A built-in
  /// network is captured for its first prediction, and runs in a session.
  static Predictor load(const std::filesystem::path& path, const LoadOptions& options = {});
  /// Replaces the file in one step. Unless it is a graph, PyTorch loads it as a plain state dict.
  void save(const std::filesystem::path& path) const;

  /// The network as it stands, captured at the size of the preprocessing.
  deploy::Graph graph() const;
  /// The same model on that graph. It predicts faster, and its file opens without the network's
  /// source.
  Predictor captured() const;

  /// Takes a `data::Frame` too.
  TaskPrediction predict(const data::Image& image, const PredictOptions& options = {}) const;
  /// Scores the held-out images of a folder or table; see `data::open_validation`. A model without
  /// class names can be scored only on classes that are numbers.
  TaskScores evaluate(const std::filesystem::path& path, const EvaluateOptions& options = {}) const;
  /// Scores every image.
  TaskScores evaluate(const data::Dataset& dataset, const EvaluateOptions& options = {}) const;

  /// The name of a class, or its number if the names are unknown.
  std::string label(std::int64_t index) const;
  const ModelInfo& info() const { return info_; }
  /// Since the caller may change it, a loaded model predicts through it from then on.
  nn::Module& network() const;
  const std::shared_ptr<const Task>& task() const { return task_; }
  /// How `load` read weights that other tools might read differently.
  const std::vector<data::Finding>& findings() const { return findings_; }

 private:
  struct LazySession;

  std::shared_ptr<nn::Module> network_;
  ModelInfo info_;
  std::shared_ptr<const Task> task_;
  std::vector<data::Finding> findings_;
  std::shared_ptr<LazySession> session_;
};

/// The image in colour, with each class of the mask but the first tinted in a colour of its own.
data::Image overlay(const data::Image& image, const data::Image& mask);

}  // namespace linnet
