#pragma once

#include <linnet/evaluation.h>
#include <linnet/graph.h>
#include <linnet/image.h>
#include <linnet/module.h>
#include <linnet/preprocessing.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace linnet {

/// What a model file records beside the weights.
struct ModelInfo {
  std::string architecture = {};          ///< Empty for a network of one's own.
  std::vector<std::string> classes = {};  ///< Empty if their names are unknown.
  data::Preprocessing preprocessing = {};
  std::string split = {};  ///< Which images were held out in training: `data::Splits::split`.
};

struct Prediction {
  std::int64_t index = 0;                  ///< Of the most probable class.
  std::string label = {};                  ///< Its name.
  std::vector<double> probabilities = {};  ///< In class order.
};

struct LoadOptions {
  std::string model = {};                    ///< The architecture, for a file that names none.
  std::shared_ptr<nn::Module> network = {};  ///< Or a network of one's own to load into.
  std::vector<std::string> classes = {};     ///< Replaces the names of the classes.
};

/// A network with its classes and preprocessing. Copies share the network, and several threads may
/// predict at once.
class Classifier {
 public:
  /// Puts the network in evaluation mode.
  Classifier(std::shared_ptr<nn::Module> network, ModelInfo info);
  /// Its network is then a module without parameters, which runs the graph in a session.
  Classifier(const deploy::Graph& graph, ModelInfo info);

  /// Opens a model file, checkpoint or graph of Linnet's, or timm's weights, following the
  /// config.json beside them. With no record of the preprocessing, it is timm's default for
  /// ImageNet.
  static Classifier load(const std::filesystem::path& path, const LoadOptions& options = {});
  /// Replaces the file in one step. Unless it is a graph, PyTorch loads it as a plain state dict.
  void save(const std::filesystem::path& path) const;

  /// The network as it stands, captured at the size of the preprocessing.
  deploy::Graph graph() const;
  /// A classifier of that graph. It predicts faster, and its file opens without the network's
  /// source.
  Classifier captured() const { return {graph(), info_}; }

  /// Takes a `data::Frame` too.
  Prediction predict(const data::Image& image) const;
  /// Scores the held-out images of a folder; see `data::open_validation`.
  Evaluation evaluate(const std::filesystem::path& folder,
                      const EvaluateOptions& options = {}) const;

  /// The name of a class, or its number if the names are unknown.
  std::string label(std::int64_t index) const;
  const ModelInfo& info() const { return info_; }
  nn::Module& network() const { return *network_; }

 private:
  std::shared_ptr<nn::Module> network_;
  ModelInfo info_;
};

/// Reads class names from a UTF-8 text file, one a line.
std::vector<std::string> read_labels(const std::filesystem::path& path);

}  // namespace linnet
