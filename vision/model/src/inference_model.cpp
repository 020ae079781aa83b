#include <linnet/inference_model.h>
#include <linnet/models.h>

#include "core/internal/parallel.h"
#include "deploy/internal/stored_graph.h"
#include "nn/internal/metadata_keys.h"
#include "vision/model/internal/graph_network.h"
#include "vision/model/internal/record.h"
#include "vision/model/internal/tasks.h"

namespace linnet {
namespace {

ModelFile model_of(const nn::TensorFile& file) {
  if (!file.metadata.contains(nn::kRecordKey)) {
    fail("it records no classes or preprocessing. Open it with Predictor::load, and save that");
  }
  return model_in(parse_record(file.metadata.at(nn::kRecordKey)), file.tensors);
}

deploy::Graph graph_to_run(const nn::TensorFile& file, const ModelFile& model) {
  if (file.metadata.contains(nn::kGraphKey)) return deploy::graph_in(file);
  if (model.info.architecture.empty()) {
    fail("it is of a program's own network, which has to save it as `captured()`");
  }
  ModelInfo sized = model.info;
  if (sized.classes.empty()) {
    sized.classes.resize(nn::infer_model_options(sized.architecture, model.state).classes);
  }
  const std::unique_ptr network = inference_for(sized.task).network(sized);
  network->load_state(model.state);
  return capture_model(*network, sized);
}

}  // namespace

struct InferenceModel::State {
  explicit State(const nn::TensorFile& file) : State(file, model_of(file)) {}
  State(const nn::TensorFile& file, const ModelFile& model)
      : info(model.info), network(graph_to_run(file, model)) {}

  ModelInfo info;
  GraphNetwork network;
};

InferenceModel InferenceModel::load(const std::filesystem::path& path) {
  const nn::TensorFile file = nn::read_tensor_file(path);
  return InferenceModel(reading(path, [&] { return std::make_shared<State>(file); }));
}

InferenceModel InferenceModel::from_bytes(std::span<const std::byte> bytes) {
  return InferenceModel(reading("the model in memory", [&] {
    return std::make_shared<State>(nn::decode_tensor_file(bytes));
  }));
}

TaskPrediction InferenceModel::predict(const data::Image& image,
                                       const PredictOptions& options) const {
  check_prediction(image, info(), options);
  return inference_for(info().task).predict(image, {state_->network, info()}, options);
}

std::vector<TaskPrediction> InferenceModel::predict_batch(std::span<const data::Frame> frames,
                                                          const PredictOptions& options) const {
  std::vector<TaskPrediction> predictions(frames.size());
  parallel_for(std::ssize(frames), 1, [&](Range range) {
    for (std::int64_t i = range.begin; i < range.end; ++i)
      predictions[i] = predict(frames[i], options);
  });
  return predictions;
}

const ModelInfo& InferenceModel::info() const { return state_->info; }

}  // namespace linnet
