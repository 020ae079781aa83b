#pragma once

#include <linnet/predictor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace linnet {

/// A `Predictor` whose task is classification. Making one from a model of another task is an Error.
class Classifier : public Predictor {
 public:
  /// Takes a predictor whose task is "classify".
  explicit Classifier(Predictor predictor);
  /// Wraps a network that maps images [N, C, H, W] to logits [N, classes], and puts it in
  /// evaluation mode.
  Classifier(std::shared_ptr<nn::Module> network, const ModelInfo& info)
      : Classifier(Predictor(std::move(network), info)) {}
  /// Wraps a classifier's captured graph, which runs in a session.
  Classifier(const deploy::Graph& graph, const ModelInfo& info)
      : Classifier(Predictor(graph, info)) {}

  /// Opens a classifier from anything that `Predictor::load` opens.
  static Classifier load(const std::filesystem::path& path, const LoadOptions& options = {}) {
    return Classifier(Predictor::load(path, options));
  }
  /// Returns a classifier that runs this one's captured graph, as `Predictor::captured` does.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): only the type is narrower.
  Classifier captured() const { return Classifier(Predictor::captured()); }
};

/// Reads class names from a UTF-8 text file with one on each line. Blank lines are skipped, and a
/// file without names is an Error.
std::vector<std::string> read_labels(const std::filesystem::path& path);

}  // namespace linnet
