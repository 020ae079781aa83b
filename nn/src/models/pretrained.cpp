#include <linnet/models.h>

#include "core/src/check.h"
#include "nn/src/state_check.h"

namespace linnet::nn {
namespace {

struct NamedClassifier {
  std::string prefix;
  Linear* layer = nullptr;
};

NamedClassifier last_linear(std::string_view op, Module& model) {
  NamedClassifier found;
  for (const auto& [name, layer] : model.named_modules()) {
    if (auto* linear_layer = dynamic_cast<Linear*>(layer)) {
      found = {name.empty() ? "" : name + ".", linear_layer};
    }
  }
  if (found.layer == nullptr) fail("{}: the model has no Linear layer", op);
  return found;
}

/// Whether the weights lack the classifier, or have one that differs only in its number of classes.
bool is_for_other_classes(const TensorMap& weights, const NamedClassifier& classifier) {
  const auto found = weights.find(classifier.prefix + "weight");
  if (found == weights.end()) return !weights.contains(classifier.prefix + "bias");
  const Tensor& given = found->second;
  const Tensor& own = classifier.layer->weight();
  return given.defined() && given.dim() == 2 && given.size(0) != own.size(0) &&
         given.size(1) == own.size(1);
}

}  // namespace

Linear& find_classifier(Module& model) { return *last_linear("find_classifier", model).layer; }

bool load_pretrained(Module& model, const TensorMap& weights, const PretrainedOptions& options) {
  const NamedClassifier classifier = last_linear("load_pretrained", model);
  const bool replace = options.new_classifier || is_for_other_classes(weights, classifier);

  const TensorMap own = model.state();
  TensorMap merged = weights;
  if (replace) {
    for (const auto& [name, value] : classifier.layer->state()) {
      merged[classifier.prefix + name] = value;
    }
  }
  // Batch norm's counters affect no result. Older files lack them, and converting a whole file to
  // half precision turns them into floats.
  for (const auto& [name, value] : own) {
    if (!name.ends_with(".num_batches_tracked")) continue;
    Tensor& counter = merged[name];
    if (!counter.defined() || counter.dtype() != value.dtype()) counter = value;
  }
  check_state("load_pretrained", own, merged);

  model.load_state(merged);
  if (replace) classifier.layer->reset_parameters();
  return !replace;
}

}  // namespace linnet::nn
