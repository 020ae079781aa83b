#include <linnet/classifier.h>
#include <linnet/models.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "core/src/check.h"
#include "train/src/inference.h"
#include "train/src/pretrained.h"
#include "train/src/stored.h"

namespace linnet {

Classifier::Classifier(std::shared_ptr<nn::Module> network, ModelInfo info)
    : network_(std::move(network)), info_(std::move(info)) {
  if (!network_) fail("Classifier: the network is null");
  network_->eval();
}

Classifier Classifier::load(const std::filesystem::path& path, const LoadOptions& options) {
  if (options.network && !options.model.empty()) {
    fail("Classifier::load: give either the model {} or a network, not both", options.model);
  }
  auto [info, state, from_linnet] =
      training::read_weights(path, options.model, options.network != nullptr);
  if (!options.classes.empty()) info.classes = options.classes;
  if (!from_linnet) {
    info.preprocessing = training::merge(info.preprocessing, {.size = 224,
                                                              .channels = 3,
                                                              .resize = data::Resize::Crop,
                                                              .crop_fraction = 0.875,
                                                              .mean = {0.485, 0.456, 0.406},
                                                              .deviation = {0.229, 0.224, 0.225}});
  }

  std::shared_ptr<nn::Module> network = options.network;
  if (!network) {
    const nn::ModelOptions shape = nn::infer_model_options(info.architecture, state);
    if (shape.classes == 0) {
      fail("Classifier::load: {} lacks the classifier of {}", path.string(), info.architecture);
    }
    if (!info.classes.empty() && std::ssize(info.classes) != shape.classes) {
      fail("Classifier::load: {} has {} classes, but there are {} names for them", path.string(),
           shape.classes, info.classes.size());
    }
    network = nn::create_model(info.architecture, shape);
    // The classifier fits, so this differs from `load_state` only in excusing batch norm's
    // counters.
    nn::load_pretrained(*network, state);
  } else {
    network->load_state(state);
  }
  return {network, info};
}

void Classifier::save(const std::filesystem::path& path) const {
  training::write_model(path, {info_, network_->state()});
}

Prediction Classifier::predict(const data::Image& image) const {
  std::vector<double> scores = training::log_probabilities(
      "predict", *network_, data::preprocess(image, info_.preprocessing), info_.classes.size());
  const std::int64_t index = std::max_element(scores.begin(), scores.end()) - scores.begin();
  for (double& score : scores) score = std::exp(score);
  return {index, label(index), std::move(scores)};
}

Evaluation Classifier::evaluate(const std::filesystem::path& folder,
                                const EvaluateOptions& options) const {
  data::Splits splits = data::open_validation(folder, {.preprocessing = info_.preprocessing,
                                                       .augment = data::Augment::None,
                                                       .split = info_.split,
                                                       .classes = info_.classes,
                                                       .on_progress = options.on_progress});
  // Opening fills in defaults from the data, which `predict` has no way to do.
  Evaluation result =
      linnet::evaluate(*network_, splits.validation.with(info_.preprocessing), options);
  result.skipped.insert(result.skipped.begin(), splits.skipped.begin(), splits.skipped.end());
  return result;
}

std::string Classifier::label(std::int64_t index) const {
  if (info_.classes.empty()) return std::to_string(index);
  if (index < 0 || index >= std::ssize(info_.classes)) {
    fail("Classifier::label: there is no class {} among {}", index, info_.classes.size());
  }
  return info_.classes[index];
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
