#pragma once

#include <linnet/module.h>

// torchvision's MobileNets and EfficientNets are timm's networks under other names. Its ResNets
// have timm's names already.
namespace linnet::nn {

/// Returns the weights without the prefixes of wrappers, as `unwrap` does. If they are
/// torchvision's and `model` is a built-in MobileNet or EfficientNet, they are also converted to
/// fit it.
TensorMap rename_torchvision(const TensorMap& weights, Module& model);

/// Does the part of `rename_torchvision` that needs no model: it renames only the first convolution
/// and the classifier. `own` has to hold the name of the model's first convolution.
TensorMap rename_torchvision_ends(const TensorMap& weights, const TensorMap& own);

}  // namespace linnet::nn
