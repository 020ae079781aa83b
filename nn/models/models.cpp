#include <linnet/init.h>
#include <linnet/models.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/internal/check.h"
#include "nn/internal/model_traits.h"
#include "nn/models/families.h"
#include "nn/models/torchvision.h"
#include "nn/src/cloner.h"

namespace linnet::nn {
namespace {

struct Architecture {
  std::string_view name;
  std::unique_ptr<Backbone> (*build)(const ModelOptions&);
  ModelTraits traits = {};
  const char* stem_weight = "conv_stem.weight";
  const char* classifier_weight = "classifier.weight";
};

constexpr ModelTraits kBearsFreezing = {.bears_freezing = true};

constexpr std::array kArchitectures = {
    Architecture{"mobilenet_small", build_mobilenet_small},
    Architecture{"mobilenet_tiny", build_mobilenet_tiny, {.has_short_recipe = true}},
    Architecture{"mobilenetv1_100", [](auto& o) { return build_mobilenet_v1(1, o); }},
    Architecture{"mobilenetv2_050", [](auto& o) { return build_mobilenet_v2(0.5, o); },
                 kBearsFreezing},
    Architecture{"mobilenetv2_100", [](auto& o) { return build_mobilenet_v2(1, o); },
                 kBearsFreezing},
    Architecture{"mobilenetv2_140", [](auto& o) { return build_mobilenet_v2(1.4, o); },
                 kBearsFreezing},
    Architecture{"mobilenetv3_small_100", build_mobilenet_v3_small, kBearsFreezing},
    Architecture{"mobilenetv3_large_100", build_mobilenet_v3_large, kBearsFreezing},
    Architecture{"mobilenetv4_conv_small", build_mobilenet_v4_conv_small},
    Architecture{"efficientnet_b0", build_efficientnet_b0, kBearsFreezing},
    Architecture{"resnet18",
                 [](auto& o) {
                   return build_resnet(ResNetBlock::Basic, {2, 2, 2, 2}, o);
                 },
                 {},
                 "conv1.weight",
                 "fc.weight"},
    Architecture{"resnet34",
                 [](auto& o) {
                   return build_resnet(ResNetBlock::Basic, {3, 4, 6, 3}, o);
                 },
                 {},
                 "conv1.weight",
                 "fc.weight"},
    Architecture{"resnet50",
                 [](auto& o) {
                   return build_resnet(ResNetBlock::Bottleneck, {3, 4, 6, 3}, o);
                 },
                 {},
                 "conv1.weight",
                 "fc.weight"},
    Architecture{"convnext_atto",
                 [](auto& o) {
                   return build_convnext({2, 2, 6, 2}, {40, 80, 160, 320}, o);
                 },
                 {.least_side = 32},
                 "stem.0.weight",
                 "head.fc.weight"},
    Architecture{"dinov2_small",
                 [](auto& o) {
                   return build_dinov2({384, 12, 6}, o);
                 },
                 {.least_side = 14, .hub_name = "facebook/dinov2-small"},
                 "embeddings.patch_embeddings.projection.weight"},
    Architecture{"dinov2_small_pooled",
                 [](auto& o) {
                   return build_pooled_dinov2({384, 12, 6}, o);
                 },
                 {.least_side = 14,
                  .hub_name = "facebook/dinov2-small",
                  .weights_of = "dinov2_small",
                  .late_features = 768},
                 "embeddings.patch_embeddings.projection.weight"},
    Architecture{"dinov2_small_hybrid",
                 [](auto& o) {
                   return build_hybrid({384, 12, 6}, 256, o);
                 },
                 {.is_listed = false},
                 "detail.conv_stem.weight",
                 "transformer.classifier.weight"},
    Architecture{"dinov2_small_hybrid_fine",
                 [](auto& o) {
                   return build_hybrid({384, 12, 6}, 440, o);
                 },
                 {.is_listed = false},
                 "detail.conv_stem.weight",
                 "transformer.classifier.weight"},
};

const Architecture& find_architecture(std::string_view op, std::string_view name) {
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.name == name) return architecture;
  }
  fail("{}: there is no model \"{}\"; the models are {}", op, name, fmt::join(model_names(), ", "));
}

void check_model_options(std::string_view op, const ModelOptions& options) {
  if (options.classes < 0 || options.in_channels < 1) {
    fail("{}: classes is {} and in_channels is {}, but they must be at least 0 and 1", op,
         options.classes, options.in_channels);
  }
  if (!(options.dropout >= 0 && options.dropout <= 1)) {
    fail("{}: dropout is {}, but must be in [0, 1]", op, options.dropout);
  }
}

std::unique_ptr<Backbone> cloneable(const std::function<std::unique_ptr<Backbone>()>& build) {
  std::unique_ptr<Backbone> model = build();
  detail::Cloner::set_factory(*model, build);
  return model;
}

}  // namespace

void init_convolutions_by_fan_out(Module& model) {
  for (const Conv2d* conv : model.modules<Conv2d>()) {
    const Tensor& weight = conv->weight();
    const std::int64_t fan_out = weight.numel() / weight.size(1) / conv->options().groups;
    normal_(weight, 0, std::sqrt(2 / static_cast<double>(fan_out)));
    if (conv->bias().defined()) zeros_(conv->bias());
  }
}

std::unique_ptr<Backbone> with_mobilenet_init(std::unique_ptr<Backbone> model) {
  init_convolutions_by_fan_out(*model);
  if (const auto* const classifier = dynamic_cast<Linear*>(&model->submodule("classifier"))) {
    const double bound = 1 / std::sqrt(static_cast<double>(classifier->weight().size(0)));
    uniform_(classifier->weight(), -bound, bound);
    zeros_(classifier->bias());
  }
  return model;
}

void init_small_normal(Module& model) {
  for (const auto& [name, tensor] : model.named_parameters()) {
    if (tensor.dim() > 1) normal_(tensor, {.std = 0.02});
    if (name.ends_with("bias")) zeros_(tensor);
  }
}

std::unique_ptr<Module> classifier_layer(std::int64_t features, const ModelOptions& options) {
  if (options.classes == 0) return std::make_unique<Identity>();
  return std::make_unique<Linear>(features, options.classes);
}

ModelTraits model_traits(std::string_view name) {
  const auto found = std::ranges::find(kArchitectures, name, &Architecture::name);
  return found == kArchitectures.end() ? ModelTraits() : found->traits;
}

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  names.reserve(kArchitectures.size());
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.traits.is_listed) names.emplace_back(architecture.name);
  }
  return names;
}

std::unique_ptr<Module> create_model(std::string_view name, const ModelOptions& options) {
  return create_backbone(name, options);
}

std::unique_ptr<Backbone> create_backbone(std::string_view name, const ModelOptions& options) {
  const Architecture& architecture = find_architecture("create_model", name);
  check_model_options("create_model", options);
  return cloneable([build = architecture.build, options] { return build(options); });
}

std::unique_ptr<Module> mobilenet_v1(double width, const ModelOptions& options) {
  if (!(width > 0 && width <= 16)) fail("mobilenet_v1: width is {}, but must be in (0, 16]", width);
  check_model_options("mobilenet_v1", options);
  return cloneable([=] { return build_mobilenet_v1(width, options); });
}

ModelOptions infer_model_options(std::string_view name, const TensorMap& weights) {
  constexpr std::string_view op = "infer_model_options";
  const Architecture& architecture = find_architecture(op, name);
  const TensorMap own = {{architecture.stem_weight, {}}};
  const TensorMap plain = rename_torchvision_ends(weights, own);
  const auto stem = plain.find(architecture.stem_weight);
  if (stem == plain.end()) {
    fail("{}: these are not weights of {}, which would include {}", op, name,
         architecture.stem_weight);
  }
  check_rank(op, stem->first, stem->second, 4);
  ModelOptions options = {.classes = 0, .in_channels = stem->second.size(1)};
  if (const auto head = plain.find(architecture.classifier_weight); head != plain.end()) {
    check_rank(op, head->first, head->second, 2);
    options.classes = head->second.size(0);
  }
  return options;
}

}  // namespace linnet::nn
