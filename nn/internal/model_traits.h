#pragma once

#include <cstdint>
#include <string_view>

namespace linnet::nn {

/// What training has to know of a built-in model.
struct ModelTraits {
  std::int64_t least_side = 1;  ///< The smallest image; more where strides have no padding.
  /// Whether a short fine-tune loses nothing with frozen early stages. The other models became
  /// worse at telling blur from noise.
  bool bears_freezing = false;
  /// Whether it trains from scratch with Muon, whitening and alternating flips. With wider layers,
  /// Muon's own products cost more than they gain.
  bool has_short_recipe = false;
  std::string_view hub_name = {};  ///< Its published weights, unless they are timm's.
  /// Another model whose weights fit this one, apart from the classifier.
  std::string_view weights_of = {};
  /// Where the classifier reads several depths, how many of its last inputs are the deepest.
  std::int64_t late_features = 0;
  bool is_listed = true;  ///< Not for a model that only a preset puts together.
};

/// Returns the defaults for a name that is not a built-in model's.
ModelTraits model_traits(std::string_view name);

}  // namespace linnet::nn
