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

/// Options for creating a built-in model.
struct ModelOptions {
  std::int64_t classes = 1000;   ///< The number of outputs. With 0, the model has no classifier.
  std::int64_t in_channels = 3;  ///< The number of channels of the images.
  double dropout = 0;            ///< The probability of the dropout before the classifier.
};

/// Returns the names that `create_model` takes. The first is the default model for training.
std::vector<std::string> model_names();

/// Creates a built-in classifier, [N, C, H, W] -> [N, classes], with random weights and in training
/// mode. `model_names` lists the names.
std::unique_ptr<Module> create_model(std::string_view name, const ModelOptions& options = {});

/// Creates a built-in model as a `Backbone`, which has `features` and `embed`. It has random
/// weights, and by default no classifier.
std::unique_ptr<Backbone> create_backbone(std::string_view name,
                                          const ModelOptions& options = {.classes = 0});

/// Creates a MobileNetV1 with random weights, whose channels are multiplied by `width`.
std::unique_ptr<Module> mobilenet_v1(double width, const ModelOptions& options = {});

/// Reads the number of classes and input channels from the shapes of weights for the built-in model
/// `name`. Weights without a classifier give 0 classes.
ModelOptions infer_model_options(std::string_view name, const TensorMap& weights);

/// Returns the last Linear that was registered in a model, built-in or not. Throws if there is
/// none.
Linear& find_classifier(Module& model);

/// Options for `load_pretrained`.
struct PretrainedOptions {
  /// Whether to initialise the classifier anew even if its shape fits. Set it when the number of
  /// classes is the same, but the classes differ.
  bool new_classifier = false;
};

/// Loads weights for fine-tuning, and returns whether the classifier was loaded too. Unlike
/// `load_state`, it initialises the classifier anew if the weights have none or have another number
/// of classes, and it skips theirs for a headless backbone. It drops prefixes such as "module."
/// from the names, and adapts the first convolution to the model's input channels. The built-in
/// MobileNetV2, MobileNetV3, EfficientNet and ResNets take torchvision's names as well as timm's.
bool load_pretrained(Module& model, const TensorMap& weights,
                     const PretrainedOptions& options = {});

}  // namespace linnet::nn
