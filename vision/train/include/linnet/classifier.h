#pragma once

#include <linnet/predictor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace linnet {

/// A `Predictor` that is known to classify. Making one of another task is an Error.
class Classifier : public Predictor {
 public:
  explicit Classifier(Predictor predictor);
  Classifier(std::shared_ptr<nn::Module> network, const ModelInfo& info)
      : Classifier(Predictor(std::move(network), info)) {}
  Classifier(const deploy::Graph& graph, const ModelInfo& info)
      : Classifier(Predictor(graph, info)) {}

  static Classifier load(const std::filesystem::path& path, const LoadOptions& options = {}) {
    return Classifier(Predictor::load(path, options));
  }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): only the type is narrower.
  Classifier captured() const { return Classifier(Predictor::captured()); }
};

/// Reads class names from a UTF-8 text file, one a line.
std::vector<std::string> read_labels(const std::filesystem::path& path);

}  // namespace linnet
