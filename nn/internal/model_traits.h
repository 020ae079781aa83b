#pragma once

#include <cstdint>
#include <string_view>

namespace linnet::nn {

/// What training has to know of a built-in model.
struct ModelTraits {
  /// The side of the smallest image that the model takes. Strided layers without padding raise it.
  std::int64_t least_side = 1;
  /// Whether a short fine-tune loses nothing with frozen early stages. In 5 epochs on 200 photos,
  /// MobileNetV2, V3 and EfficientNet changed by -0.2 to +2.6 points, but MobileNetV4 lost 4.5 and
  /// ResNet-18 6.0 at telling blur from noise.
  bool bears_freezing = false;
  /// Whether it trains from scratch with Muon, whitening and alternating flips. In models with
  /// wider layers, Muon's matrix products cost more time than Muon saves. In 3 or 4 epochs on
  /// Fashion-MNIST, Muon and whitening gained 0.7 points each, and the flips 0.3.
  bool has_short_recipe = false;
  /// The hub name of its published weights, unless they are timm's.
  std::string_view hub_name = {};
  /// Another model whose weights fit this one, apart from the classifier.
  std::string_view weights_of = {};
  /// If the classifier reads features from several depths, this many of its last inputs come from
  /// the deepest layer.
  std::int64_t late_features = 0;
  bool is_listed = true;  ///< Whether `model_names` has it. Models that only presets use are not.
};

/// Returns the defaults for a name that is not a built-in model's.
ModelTraits model_traits(std::string_view name);

}  // namespace linnet::nn
