#include <linnet/models.h>

#include <array>
#include <cmath>

#include "core/src/check.h"
#include "nn/src/init.h"
#include "nn/src/models/families.h"

namespace linnet::nn {
namespace {

struct Architecture {
  std::string_view name;
  std::unique_ptr<Module> (*build)(const ModelOptions&);
  const char* stem_weight = "conv_stem.weight";
  const char* classifier_weight = "classifier.weight";
};

std::unique_ptr<Module> build_mobilenet_v1_100(const ModelOptions& options) {
  return build_mobilenet_v1(1, options);
}

constexpr std::array kArchitectures = {
    Architecture{"mobilenet_small", build_mobilenet_small},
    Architecture{"mobilenetv1_100", build_mobilenet_v1_100},
    Architecture{"mobilenetv2_100", build_mobilenet_v2},
    Architecture{"mobilenetv3_small_100", build_mobilenet_v3_small},
    Architecture{"mobilenetv3_large_100", build_mobilenet_v3_large},
    Architecture{"resnet18", build_resnet18, "conv1.weight", "fc.weight"},
};

const Architecture& find_architecture(std::string_view op, std::string_view name) {
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.name == name) return architecture;
  }
  fail("{}: there is no model \"{}\"; the models are {}", op, name, fmt::join(model_names(), ", "));
}

void check_model_options(std::string_view op, const ModelOptions& options) {
  if (options.classes < 1 || options.in_channels < 1) {
    fail("{}: classes is {} and in_channels is {}, but both must be at least 1", op,
         options.classes, options.in_channels);
  }
  if (!(options.dropout >= 0 && options.dropout <= 1)) {
    fail("{}: dropout is {}, but must be in [0, 1]", op, options.dropout);
  }
}

}  // namespace

void init_convolutions_by_fan_out(Module& model) {
  for (const auto& [name, layer] : model.named_modules()) {
    const auto* conv = dynamic_cast<const Conv2d*>(layer);
    if (conv == nullptr) continue;
    const Tensor& weight = conv->weight();
    const std::int64_t fan_out = weight.numel() / weight.size(1) / conv->options().groups;
    fill_normal(weight, std::sqrt(2 / static_cast<double>(fan_out)));
    fill_zero(conv->bias());
  }
}

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  names.reserve(kArchitectures.size());
  for (const Architecture& architecture : kArchitectures) names.emplace_back(architecture.name);
  return names;
}

std::unique_ptr<Module> create_model(std::string_view name, const ModelOptions& options) {
  const Architecture& architecture = find_architecture("create_model", name);
  check_model_options("create_model", options);
  return architecture.build(options);
}

std::unique_ptr<Module> mobilenet_v1(double width, const ModelOptions& options) {
  if (!(width > 0 && width <= 16)) fail("mobilenet_v1: width is {}, but must be in (0, 16]", width);
  check_model_options("mobilenet_v1", options);
  return build_mobilenet_v1(width, options);
}

ModelOptions infer_model_options(std::string_view name, const TensorMap& weights) {
  constexpr std::string_view op = "infer_model_options";
  const Architecture& architecture = find_architecture(op, name);
  const auto stem = weights.find(architecture.stem_weight);
  if (stem == weights.end()) {
    fail("{}: these are not weights of {}, which would include {}", op, name,
         architecture.stem_weight);
  }
  check_rank(op, stem->first, stem->second, 4);
  ModelOptions options = {.classes = 0, .in_channels = stem->second.size(1)};
  if (const auto head = weights.find(architecture.classifier_weight); head != weights.end()) {
    check_rank(op, head->first, head->second, 2);
    options.classes = head->second.size(0);
  }
  return options;
}

}  // namespace linnet::nn
