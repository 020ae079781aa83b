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

/// The options of `Predictor::load` and `load_backbone`.
struct LoadOptions {
  /// The architecture, from `nn::model_names()`, for a file that does not name its own.
  std::string model = {};
  /// A network of your own to load the weights into. It cannot be combined with `model`.
  std::shared_ptr<nn::Module> network = {};
  /// Names for the classes, in the order of the outputs, which replace any that the file records.
  /// Giving one of the model's own names to another output is an Error.
  std::vector<std::string> classes = {};
  /// The task, for a file that was trained with a custom one.
  std::shared_ptr<const Task> task = {};
  /// The preprocessing, which replaces the recorded one as a whole if any of its fields is set.
  /// Weights that record no preprocessing need it.
  data::Preprocessing preprocessing = {};
};

/// A trained model of any task. It predicts as an `InferenceModel` does, and can also be loaded
/// from published weights, scored and saved.
class Predictor : public InferenceModel {
 public:
  /// Wraps a network, and puts it in evaluation mode. By default the task is the built-in one that
  /// `info.task` names.
  Predictor(std::shared_ptr<nn::Module> network, const ModelInfo& info,
            const std::shared_ptr<const Task>& task = {});
  /// Wraps a captured graph, which runs in a session. `network()` is then a module without
  /// parameters.
  Predictor(const deploy::Graph& graph, const ModelInfo& info,
            const std::shared_ptr<const Task>& task = {});

  /// Opens a model file, checkpoint or graph that Linnet wrote, a run's folder, a Hugging Face hub
  /// name, or published weights with their config.json beside them. Weights whose preprocessing is
  /// unknown are an Error. A built-in network is captured at its first prediction, and runs in a
  /// session.
  static Predictor load(const std::filesystem::path& path, const LoadOptions& options = {});
  /// Writes the model and its metadata as a safetensors file, atomically. Unless the model is a
  /// graph, PyTorch can load the file as a plain state dict.
  void save(const std::filesystem::path& path) const;

  /// Returns a predictor that runs this model's captured `graph()`. It predicts faster than an
  /// eager network, and its file opens without the network's source code.
  Predictor captured() const;

  /// Scores the images of a folder or table that `data::open_validation` selects, which are usually
  /// its validation set. A model without class names can be scored only on classes whose names are
  /// numbers.
  TaskScores evaluate(const std::filesystem::path& path, const EvaluateOptions& options = {}) const;
  /// Scores every image of a dataset, with the model's own preprocessing.
  TaskScores evaluate(const data::Dataset& dataset, const EvaluateOptions& options = {}) const;

  /// Returns the model's task.
  const std::shared_ptr<const Task>& task() const { return task_; }
  /// Returns warnings from `load`, about weights that other tools might interpret differently.
  const std::vector<data::Finding>& findings() const { return findings_; }

 private:
  Predictor(const ModelFile& file, const LoadOptions& options);

  /// Scores the validation set, and adds the notes of the splits. `subject` names it in a report.
  TaskScores score_validation(const data::Splits& splits, std::string_view subject,
                              const EvaluateOptions& options) const;

  std::shared_ptr<const Task> task_;
  std::vector<data::Finding> findings_;
};

/// A backbone with pretrained weights, and the preprocessing that it expects.
struct PretrainedBackbone {
  /// The backbone, without a classifier and in evaluation mode.
  std::unique_ptr<nn::Backbone> backbone;
  /// The backbone's metadata, which includes its `architecture` and `preprocessing`.
  ModelInfo info;
};

/// Loads the backbone from any weights that `Predictor::load` opens, except a graph. They need not
/// include a classifier. Only `model` and `preprocessing` of the options are used.
PretrainedBackbone load_backbone(const std::filesystem::path& path,
                                 const LoadOptions& options = {});

/// Returns an 8-bit RGB copy of the image, with each class of the mask but class 0 tinted in a
/// colour of its own. The mask must be 8-bit grey, and of the image's size.
data::Image overlay(const data::Image& image, const data::Image& mask);

}  // namespace linnet
