#include <linnet/classifier.h>
#include <linnet/models.h>
#include <linnet/session.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "core/src/check.h"
#include "train/src/inference.h"
#include "train/src/pretrained.h"
#include "train/src/stored.h"

namespace linnet {
namespace {

struct GraphNetwork final : nn::Module {
  explicit GraphNetwork(const deploy::Graph& graph)
      : session(graph, {.layout = Layout::ChannelsLast}) {}
  Tensor forward(const Tensor& input) override { return session(input); }

  deploy::Session session;
};

const deploy::Graph* graph_behind(const nn::Module& network) {
  const auto* const captured = dynamic_cast<const GraphNetwork*>(&network);
  return captured != nullptr ? &captured->session.graph() : nullptr;
}

void check_names(const std::filesystem::path& path, std::int64_t classes, const ModelInfo& info) {
  if (!info.classes.empty() && std::ssize(info.classes) != classes) {
    fail("Classifier::load: {} has {} classes, but there are {} names for them", path.string(),
         classes, info.classes.size());
  }
}

}  // namespace

Classifier::Classifier(const deploy::Graph& graph, ModelInfo info)
    : Classifier(std::make_shared<GraphNetwork>(graph), std::move(info)) {}

Classifier::Classifier(std::shared_ptr<nn::Module> network, ModelInfo info)
    : network_(std::move(network)), info_(std::move(info)) {
  if (!network_) fail("Classifier: the network is null");
  network_->eval();
}

Classifier Classifier::load(const std::filesystem::path& path, const LoadOptions& options) {
  if (options.network && !options.model.empty()) {
    fail("Classifier::load: give either the model {} or a network, not both", options.model);
  }
  if (auto file = options.network ? std::nullopt : training::read_graph(path)) {
    if (!options.model.empty() && options.model != file->info.architecture) {
      fail("Classifier::load: the model is given as {}, but {} is a graph of another",
           options.model, path.string());
    }
    if (!options.classes.empty()) file->info.classes = options.classes;
    check_names(path, file->graph.output_shape().back(), file->info);
    return {file->graph, file->info};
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
    check_names(path, shape.classes, info);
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
  if (const deploy::Graph* graph = graph_behind(*network_)) {
    return training::write_graph(path, {info_, *graph});
  }
  training::write_model(path, {info_, network_->state()});
}

deploy::Graph Classifier::graph() const {
  if (const deploy::Graph* graph = graph_behind(*network_)) return *graph;
  const data::Preprocessing& input = info_.preprocessing;
  if (input.size == Size2d() || input.channels == 0) {
    fail(
        "Classifier: a graph takes one size of image, but the preprocessing lacks its size or "
        "channels");
  }
  const Tensor example = zeros({1, input.channels, input.size.height, input.size.width});
  return deploy::capture(*network_, training::as_input_of(*network_, example));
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
