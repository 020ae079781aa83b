#pragma once

#include <linnet/backbone.h>
#include <linnet/layers.h>
#include <linnet/module.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// Image classifiers, [N, C, H, W] -> [N, classes], with the structure and the names of timm's, or
// for DINOv2 of the transformers package's. A layer gives what the one of its name gives there.
namespace linnet::nn {

struct ModelOptions {
  std::int64_t classes = 1000;  ///< 0 leaves the classifier out.
  std::int64_t in_channels = 3;
  double dropout = 0;  ///< Before the classifier.
};

/// Returns the names that `create_model` takes. The first is the default wherever there is one.
std::vector<std::string> model_names();

/// A new model with random weights, in training mode.
std::unique_ptr<Module> create_model(std::string_view name, const ModelOptions& options = {});

/// The same model, under the type that has `features` and `embed`. By default it is headless.
std::unique_ptr<Backbone> create_backbone(std::string_view name,
                                          const ModelOptions& options = {.classes = 0});

/// MobileNetV1 with its channels multiplied by `width`.
std::unique_ptr<Module> mobilenet_v1(double width, const ModelOptions& options = {});

/// The classes and input channels of the model `name` that these weights belong to. Weights
/// without a classifier give 0 classes.
ModelOptions infer_model_options(std::string_view name, const TensorMap& weights);

/// The last Linear that was registered in a model, built-in or not.
Linear& find_classifier(Module& model);

struct PretrainedOptions {
  /// Start a new classifier even if the sizes agree: for other classes of the same number.
  bool new_classifier = false;
};

/// As `load_state`, for fine-tuning: if the weights have another number of classes, or no
/// classifier, the model's classifier is initialised anew. Returns whether it was loaded instead.
/// A headless backbone leaves out the classifier of the weights.
/// A wrapper's prefix on the names is dropped, and a colour stem is fitted to the model's channels.
bool load_pretrained(Module& model, const TensorMap& weights,
                     const PretrainedOptions& options = {});

}  // namespace linnet::nn
