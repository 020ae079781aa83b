#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/conv_layers.h>
#include <linnet/indexing.h>
#include <linnet/models.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "nn/internal/state_check.h"
#include "nn/internal/unwrap.h"
#include "nn/models/torchvision.h"

namespace linnet::nn {
namespace {

struct NamedClassifier {
  std::string prefix;
  Linear* layer = nullptr;  // Null in a headless backbone.
};

NamedClassifier last_linear(std::string_view op, Module& model) {
  if (dynamic_cast<Backbone*>(&model) != nullptr) {
    const auto [name, last] = model.named_modules().back();
    if (dynamic_cast<Identity*>(last) != nullptr) return {name + "."};
  }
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

/// Adapts the weight of the first convolution to the model's input channels: from colour to any
/// other number, as timm does, or from grey to colour.
void adapt_stem(Module& model, TensorMap& weights) {
  for (const auto& [name, layer] : model.named_modules()) {
    const auto* const stem = dynamic_cast<const Conv2d*>(layer);
    if (stem == nullptr) continue;
    const auto found = weights.find(name + ".weight");
    Shape given = stem->weight().shape();
    const std::int64_t channels = given[1];
    given[1] = channels == 3 ? 1 : 3;
    if (found == weights.end() || !found->second.defined() || found->second.shape() != given ||
        stem->options().groups != 1) {
      return;
    }
    const NoGrad no_grad;
    Tensor& weight = found->second;
    if (channels == 1) {
      weight = sum(weight, {1}, /*keepdim=*/true);
    } else if (channels == 3) {
      weight = cat({weight, weight, weight}, 1) / 3;
    } else {
      const Tensor repeated = cat(std::vector((channels + 2) / 3, weight), 1);
      weight = slice(repeated, 1, 0, channels) * (3 / static_cast<double>(channels));
    }
    return;
  }
}

}  // namespace

TensorMap unwrap(TensorMap weights, const TensorMap& own) {
  const auto is_own = [&](const auto& has) {
    return std::ranges::any_of(own, [&](const auto& entry) { return has(entry.first); });
  };
  const auto rename = [&](const auto& change) {
    TensorMap renamed;
    for (const auto& [name, tensor] : weights) renamed.emplace(change(name), tensor);
    if (renamed.size() == weights.size()) weights = std::move(renamed);
  };
  // An AveragedModel keeps this count beside its "module.".
  if (!own.contains("n_averaged")) weights.erase("n_averaged");
  // torch.compile may put "_orig_mod." anywhere in a name. The transformers package puts
  // "dinov2." before every name but the classifier's.
  for (const std::string wrapper : {"_orig_mod.", "dinov2."}) {
    if (is_own([&](auto& name) { return name.find(wrapper) != name.npos; })) continue;
    rename([&](std::string name) {
      for (std::size_t at = 0; (at = name.find(wrapper)) != name.npos;)
        name.erase(at, wrapper.size());
      return name;
    });
  }
  while (!weights.empty()) {
    const std::string& first = weights.begin()->first;
    const std::string prefix = first.substr(0, first.find('.') + 1);
    const auto has_prefix = [&](const std::string& name) { return name.starts_with(prefix); };
    if (prefix.empty() || !has_prefix(weights.rbegin()->first) || is_own(has_prefix)) break;
    rename([&](const std::string& name) { return name.substr(prefix.size()); });
  }
  return weights;
}

Linear& find_classifier(Module& model) {
  Linear* const layer = last_linear("find_classifier", model).layer;
  if (layer == nullptr) fail("find_classifier: the model is headless");
  return *layer;
}

bool load_pretrained(Module& model, const TensorMap& weights, const PretrainedOptions& options) {
  const NamedClassifier classifier = last_linear("load_pretrained", model);
  const TensorMap own = model.state();
  TensorMap merged = rename_torchvision(weights, model);
  const bool headless = classifier.layer == nullptr;
  if (headless)
    std::erase_if(merged, [&](auto& entry) { return entry.first.starts_with(classifier.prefix); });
  const bool replace =
      !headless && (options.new_classifier || is_for_other_classes(merged, classifier));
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
  if (std::ranges::equal(own, merged, [](auto& a, auto& b) { return a.first == b.first; }))
    adapt_stem(model, merged);
  check_state("load_pretrained", own, merged);

  model.load_state(merged);
  if (replace) {
    classifier.layer->reset_parameters();
    classifier.layer->set_loaded(false);
  }
  return !replace && !headless;
}

}  // namespace linnet::nn
