#include <linnet/classifier.h>

#include <fstream>

#include "core/internal/check.h"

namespace linnet {

Classifier::Classifier(Predictor predictor) : predictor_(std::move(predictor)) {
  if (info().task != "classify") {
    fail("Classifier: the model's task is {}, so it takes a Predictor", info().task);
  }
}

Classifier::Classifier(std::shared_ptr<nn::Module> network, ModelInfo info)
    : Classifier(Predictor(std::move(network), std::move(info))) {}

Classifier::Classifier(const deploy::Graph& graph, ModelInfo info)
    : Classifier(Predictor(graph, std::move(info))) {}

Classifier Classifier::load(const std::filesystem::path& path, const LoadOptions& options) {
  return Classifier(Predictor::load(path, options));
}

Prediction Classifier::predict(const data::Image& image) const {
  TaskPrediction prediction = predictor_.predict(image);
  const std::int64_t index = prediction.labels.at(0);
  return {index, label(index), std::move(prediction.probabilities)};
}

Evaluation Classifier::evaluate(const std::filesystem::path& folder,
                                const EvaluateOptions& options) const {
  return to_evaluation(predictor_.evaluate(folder, options), options.dense_confusion);
}

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) fail("read_labels: cannot open {}", path.string());
  std::vector<std::string> labels;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.find('\0') != std::string::npos) fail("read_labels: {} is not UTF-8", path.string());
    line.erase(line.find_last_not_of(" \t\r") + 1);
    if (!line.empty()) labels.push_back(line);
  }
  if (labels.empty()) fail("read_labels: {} holds no names", path.string());
  return labels;
}

}  // namespace linnet
