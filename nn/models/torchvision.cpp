#include "nn/models/torchvision.h"

#include <linnet/arithmetic.h>
#include <linnet/backbone.h>
#include <linnet/norm_layers.h>
#include <linnet/view.h>

#include <algorithm>
#include <map>

#include "core/internal/check.h"
#include "nn/internal/unwrap.h"

namespace linnet::nn {
namespace {

constexpr const char* kTorchvisionStem = "features.0.0.weight";
constexpr const char* kTimmStem = "conv_stem.weight";
/// MobileNetV3 has this weight, and MobileNetV2 and EfficientNet do not.
constexpr const char* kMarkOfV3 = "features.1.block.0.0.weight";
/// The eps of the batch norms in torchvision's MobileNetV3. The other networks keep the default.
constexpr double kEpsOfV3 = 1e-3;

std::string layer_of(const std::string& name) { return name.substr(0, name.rfind('.')); }

/// Returns the weights without the prefixes of wrappers if they are torchvision's, and the model
/// with the state `own` is a MobileNet or an EfficientNet. Otherwise it returns no tensors.
TensorMap torchvision_weights(const TensorMap& weights, const TensorMap& own) {
  if (!own.contains(kTimmStem)) return {};
  TensorMap plain = unwrap(weights, {{kTorchvisionStem, {}}});
  if (!plain.contains(kTorchvisionStem)) plain.clear();
  return plain;
}

/// Returns the name of torchvision's last Linear.
std::string torchvision_classifier(const TensorMap& weights) {
  return weights.contains(kMarkOfV3) ? "classifier.3" : "classifier.1";
}

/// Lists the layers before the classifier in the order in which they run. That is the order of
/// their names, if numbers go by value and "features" comes first.
std::vector<std::string> torchvision_layers(const TensorMap& weights) {
  std::map<std::pair<bool, std::string>, std::string> ordered;
  for (const auto& [name, tensor] : weights) {
    if (!name.starts_with("features.") && !name.starts_with("classifier.0.")) continue;
    const std::string layer = layer_of(name);
    std::string padded;
    for (std::size_t begin = 0, end = 0; begin < layer.size(); begin = end + 1) {
      end = std::min(layer.find('.', begin), layer.size());
      padded += fmt::format("{:>10}", layer.substr(begin, end - begin));
    }
    ordered[{name.starts_with("classifier."), padded}] = layer;
  }
  std::vector<std::string> layers;
  layers.reserve(ordered.size());
  for (const auto& [key, layer] : ordered) layers.push_back(layer);
  return layers;
}

/// Lists the model's layers with weights, before the classifier, in the order in which they run.
std::vector<std::string> timm_layers(Module& model, const TensorMap& own) {
  std::vector<std::string> layers;
  for (const auto& [name, layer] : model.named_modules()) {
    if (name != "classifier" && own.contains(name + ".weight")) layers.push_back(name);
  }
  return layers;
}

TensorMap with_layers_renamed(const TensorMap& weights,
                              const std::map<std::string, std::string>& new_names) {
  TensorMap renamed;
  for (const auto& [name, tensor] : weights) {
    const auto found = new_names.find(layer_of(name));
    renamed[found == new_names.end() ? name : found->second + name.substr(found->first.size())] =
        tensor;
  }
  return renamed;
}

/// Converts the renamed weights of MobileNetV3, in which the two libraries differ in more than
/// names.
void convert_v3(TensorMap& weights) {
  for (auto& [name, tensor] : weights) {
    if (!tensor.defined()) continue;
    // Evaluation divides by sqrt(variance + eps), so the variance can make up for a smaller eps.
    if (name.ends_with(".running_var")) tensor = tensor + (kEpsOfV3 - BatchNormOptions().eps);
    // torchvision has a Linear where timm has a 1x1 convolution.
    if (name == "conv_head.weight") tensor = unsqueeze(unsqueeze(tensor.detach(), -1), -1);
  }
}

}  // namespace

TensorMap rename_torchvision(const TensorMap& weights, Module& model) {
  const TensorMap own = model.state();
  const TensorMap plain = torchvision_weights(weights, own);
  if (plain.empty() || dynamic_cast<Backbone*>(&model) == nullptr) return unwrap(weights, own);

  const std::vector<std::string> theirs = torchvision_layers(plain);
  const std::vector<std::string> ours = timm_layers(model, own);
  if (theirs.size() != ours.size()) {
    fail(
        "load_pretrained: the weights have torchvision's names, but for another network. They have "
        "{} layers before the classifier, and the model has {}",
        theirs.size(), ours.size());
  }
  std::map<std::string, std::string> new_names = {{torchvision_classifier(plain), "classifier"}};
  for (std::size_t i = 0; i < ours.size(); ++i) new_names[theirs[i]] = ours[i];
  TensorMap renamed = with_layers_renamed(plain, new_names);
  if (plain.contains(kMarkOfV3)) convert_v3(renamed);
  return renamed;
}

TensorMap rename_torchvision_ends(const TensorMap& weights, const TensorMap& own) {
  const TensorMap plain = torchvision_weights(weights, own);
  if (plain.empty()) return unwrap(weights, own);
  return with_layers_renamed(plain, {{layer_of(kTorchvisionStem), layer_of(kTimmStem)},
                                     {torchvision_classifier(plain), "classifier"}});
}

}  // namespace linnet::nn
