#include <linnet/inference_model.h>

#include <atomic>
#include <mutex>

#include "core/internal/parallel.h"
#include "nn/internal/unwrap.h"
#include "vision/model/internal/graph_network.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/json_file.h"
#include "vision/model/internal/model_file.h"
#include "vision/tasks/registry.h"

namespace linnet {

/// The session of a loaded network, which is made at its first prediction.
struct InferenceModel::LazySession {
  std::mutex mutex;
  std::unique_ptr<GraphNetwork> network;
  std::atomic<bool> is_stale = false;  ///< Whether the program may have changed the network.
};

InferenceModel::InferenceModel(std::shared_ptr<nn::Module> network, ModelInfo info,
                               std::shared_ptr<const InferenceTask> task)
    : info_(std::move(info)),
      task_(task_named(info_.task, std::move(task))),
      network_(std::move(network)) {
  if (!network_) fail("a model needs a network, but it is null");
  network_->eval();
}

InferenceModel::InferenceModel(const deploy::Graph& graph, ModelInfo info,
                               std::shared_ptr<const InferenceTask> task)
    : InferenceModel(std::make_shared<GraphNetwork>(graph), std::move(info), std::move(task)) {}

InferenceModel::InferenceModel(const ModelFile& file,
                               const std::shared_ptr<const InferenceTask>& task,
                               std::shared_ptr<nn::Module> network)
    : info_(file.info), task_(task_named(info_.task, task)), network_(std::move(network)) {
  if (network_) {
    network_->load_state(nn::unwrap(file.state, network_->state()));
  } else if (file.graph) {
    network_ = std::make_shared<GraphNetwork>(*file.graph);
  } else {
    network_ = network_of(file, *task_);
  }
  network_->eval();
}

InferenceModel InferenceModel::planned(const ModelFile& file,
                                       const std::shared_ptr<const InferenceTask>& task) {
  if (!file.from_linnet) {
    fail("it records no classes or preprocessing. Open it with Predictor::load, and save that");
  }
  InferenceModel model(file, task, nullptr);
  if (!file.graph) model.network_ = std::make_shared<GraphNetwork>(model.graph());
  return model;
}

InferenceModel InferenceModel::load(const std::filesystem::path& path,
                                    const std::shared_ptr<const InferenceTask>& task) {
  const nn::TensorFile file = nn::read_tensor_file(path);
  return reading(path, [&] { return planned(model_of(file), task); });
}

InferenceModel InferenceModel::from_bytes(std::span<const std::byte> bytes,
                                          const std::shared_ptr<const InferenceTask>& task) {
  return reading("the model in memory",
                 [&] { return planned(model_of(nn::decode_tensor_file(bytes)), task); });
}

void InferenceModel::use_session() {
  if (graph_behind(*network_) == nullptr) session_ = std::make_shared<LazySession>();
}

deploy::Graph InferenceModel::graph() const {
  if (const deploy::Graph* graph = graph_behind(*network_)) return *graph;
  const data::Preprocessing& image = info_.preprocessing;
  if (image.size == Size2d() || image.channels == 0) {
    fail("a graph takes one size of image, but the preprocessing lacks its size or channels");
  }
  std::vector examples = {zeros({1, image.channels, image.size.height, image.size.width})};
  for (InputSpec input : info_.inputs) {
    input.shape.insert(input.shape.begin(), 1);
    examples.push_back(zeros(input.shape, input.dtype));
  }
  return deploy::capture(*network_, as_inputs_of(*network_, examples),
                         [&](const std::vector<Tensor>& inputs) { return (*network_)(inputs); });
}

nn::Module& InferenceModel::network() const {
  if (session_) session_->is_stale = true;
  return *network_;
}

nn::Module& InferenceModel::runner() const {
  if (!session_ || session_->is_stale) return *network_;
  const std::lock_guard lock(session_->mutex);
  if (!session_->network) session_->network = std::make_unique<GraphNetwork>(graph());
  return *session_->network;
}

void InferenceModel::check_options(const PredictOptions& options) const {
  if (options.threshold && !(*options.threshold >= 0 && *options.threshold <= 1)) {
    fail("predict: the threshold is {}, but must be from 0 to 1", *options.threshold);
  }
  if (options.top.value_or(1) < 1) fail("predict: top is {}, but must be 1 or more", *options.top);
  task_->check_options(options, info_);
}

Prediction InferenceModel::run(const data::Image& image, std::vector<Tensor> inputs,
                               const PredictOptions& options) const {
  check_options(options);
  check_levels(image, info_.preprocessing);
  if (inputs.size() != info_.inputs.size()) {
    fail("predict: the model takes {} inputs beside the image, but got {}. Use predict_sample",
         info_.inputs.size(), inputs.size());
  }
  Prediction prediction = task_->predict(
      image, {.network = runner(), .info = info_, .inputs = std::move(inputs)}, options);
  std::ranges::move(task_->warnings(image.size(), info_, options),
                    std::back_inserter(prediction.warnings));
  return prediction;
}

Prediction InferenceModel::predict(const data::Image& image, const PredictOptions& options) const {
  return run(image, {}, options);
}

Prediction InferenceModel::predict_sample(const data::Sample& sample,
                                          const PredictOptions& options) const {
  const std::vector<Tensor> inputs = data::preprocess(sample, info_.preprocessing);
  return run(sample.image, {inputs.begin() + 1, inputs.end()}, options);
}

std::vector<Prediction> InferenceModel::predict_batch(std::span<const data::Frame> frames,
                                                      const PredictOptions& options) const {
  std::vector<Prediction> predictions(frames.size());
  parallel_for(std::ssize(frames), 1, [&](Range range) {
    for (std::int64_t i = range.begin; i < range.end; ++i)
      predictions[i] = predict(frames[i], options);
  });
  return predictions;
}

std::string ModelInfo::label(std::int64_t index) const {
  if (classes.empty()) return std::to_string(index);
  if (index < 0 || index >= std::ssize(classes)) {
    fail("label: there is no class {} among {}", index, classes.size());
  }
  return classes[index];
}

}  // namespace linnet
