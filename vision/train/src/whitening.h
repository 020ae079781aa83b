#pragma once

#include <linnet/dataset.h>
#include <linnet/module.h>

#include <cstdint>

namespace linnet::training {

/// The weight of the network's first convolution.
Tensor stem_weight(nn::Module& network);

/// Makes the filters of that weight the principal components of the images' patches, each scaled to
/// unit variance. Each comes with both signs, so that the activation after it loses nothing.
void whiten_stem(const Tensor& weight, const data::Dataset& images, std::uint64_t seed);

}  // namespace linnet::training
