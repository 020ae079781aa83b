#include "vision/model/internal/model_file.h"

#include <linnet/models.h>

#include "deploy/internal/stored_graph.h"
#include "nn/internal/metadata_keys.h"
#include "vision/model/internal/record.h"
#include "vision/tasks/registry.h"

namespace linnet {

ModelFile model_of(const nn::TensorFile& file) {
  const bool is_graph = file.metadata.contains(nn::kGraphKey);
  if (!file.metadata.contains(nn::kRecordKey)) {
    if (!is_graph) return {.state = file.tensors, .from_linnet = false};
    fail(
        "it is a graph without classes or preprocessing. Run deploy::load_graph(path) in a "
        "deploy::Session, or make a model of it with InferenceModel(graph, info)");
  }
  const Json record = parse_record(file.metadata.at(nn::kRecordKey));
  if (!is_graph) return model_in(record, file.tensors);
  return {.info = model_in(record, {}).info, .graph = deploy::graph_in(file)};
}

std::unique_ptr<nn::Module> network_of(const ModelFile& file, const InferenceTask& task) {
  ModelInfo sized = file.info;
  if (sized.architecture.empty()) {
    fail("it is of a program's own network, which has to save it as `captured()`");
  }
  // Published weights may name no classes, so the number of outputs comes from their shapes.
  if (!file.from_linnet || (sized.classes.empty() && is_built_in(sized.task))) {
    const std::int64_t outputs = nn::infer_model_options(sized.architecture, file.state).classes;
    if (outputs == 0) fail("it lacks the classifier of {}", sized.architecture);
    sized.classes.resize(outputs);
  }
  if (sized.preprocessing.channels == 0) {
    sized.preprocessing.channels =
        static_cast<int>(nn::infer_model_options(sized.architecture, file.state).in_channels);
  }
  std::unique_ptr network = task.network(sized);
  if (file.from_linnet) {
    network->load_state(file.state);
  } else {
    nn::load_pretrained(*network, file.state);  // This tolerates batch norm's missing counters.
  }
  return network;
}

nn::TensorMap tensors_under(std::string_view prefix, const nn::TensorMap& tensors) {
  nn::TensorMap part;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) part[name.substr(prefix.size())] = tensor;
  }
  return part;
}

}  // namespace linnet
