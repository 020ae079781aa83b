#pragma once

#include <linnet/backbone.h>
#include <linnet/evaluation.h>
#include <linnet/inference_model.h>
#include <linnet/task.h>
#include <linnet/weights.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace linnet {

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

/// A trained model of any task, which can also be scored and saved.
class Predictor : public InferenceModel {
 public:
  /// Puts the network in evaluation mode. By default the task is the built-in one that `info`
  /// names.
  Predictor(std::shared_ptr<nn::Module> network, const ModelInfo& info,
            const std::shared_ptr<const Task>& task = {});
  /// Runs the graph in a session. The `network()` is then a module without parameters.
  Predictor(const deploy::Graph& graph, const ModelInfo& info,
            const std::shared_ptr<const Task>& task = {});

  /// Opens a model file, checkpoint or graph of Linnet's, a run's folder, a hub name, or published
  /// weights with the config.json beside them. Weights whose preprocessing is unknown are an Error.
  /// A built-in network is captured for its first prediction, and runs in a session.
  static Predictor load(const std::filesystem::path& path, const LoadOptions& options = {});
  /// Replaces the file in one step. Unless it is a graph, PyTorch loads it as a plain state dict.
  void save(const std::filesystem::path& path) const;

  /// Returns this model on its `graph()`. It predicts faster, and its file opens without the
  /// network's source.
  Predictor captured() const;

  /// Scores the held-out images of a folder or table; see `data::open_validation`. A model without
  /// class names can be scored only on classes that are numbers.
  TaskScores evaluate(const std::filesystem::path& path, const EvaluateOptions& options = {}) const;
  /// Scores every image.
  TaskScores evaluate(const data::Dataset& dataset, const EvaluateOptions& options = {}) const;

  const std::shared_ptr<const Task>& task() const { return task_; }
  /// Returns how `load` read weights that other tools might read differently.
  const std::vector<data::Finding>& findings() const { return findings_; }

 private:
  Predictor(const ModelFile& file, const LoadOptions& options);

  /// Scores the validation set, and adds the notes of the splits. `subject` names it in a report.
  TaskScores score_validation(const data::Splits& splits, std::string_view subject,
                              const EvaluateOptions& options) const;

  std::shared_ptr<const Task> task_;
  std::vector<data::Finding> findings_;
};

/// A backbone with trained weights, and how to prepare its input.
struct PretrainedBackbone {
  std::unique_ptr<nn::Backbone> backbone;  ///< Headless, and in evaluation mode.
  ModelInfo info;                          ///< With its `architecture` and `preprocessing`.
};

/// Loads the backbone of whatever `Predictor::load` opens, except graphs; the weights need have no
/// classifier. Of the options, it reads `model` and `preprocessing`.
PretrainedBackbone load_backbone(const std::filesystem::path& path,
                                 const LoadOptions& options = {});

/// The image in colour, with each class of the mask but the first tinted in a colour of its own.
data::Image overlay(const data::Image& image, const data::Image& mask);

}  // namespace linnet
