#include <linnet/classifier.h>

#include "core/internal/check.h"
#include "vision/data/internal/text.h"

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

std::vector<std::string> read_labels(const std::filesystem::path& path) try {
  std::vector<std::string> labels = data::lines_of(data::read_text(path));
  std::erase(labels, "");
  if (labels.empty()) fail("it holds no names");
  return labels;
} catch (const Error& error) {
  fail("read_labels: {}: {}", path.string(), error.what());
}

}  // namespace linnet
