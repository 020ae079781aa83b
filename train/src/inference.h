#pragma once

#include <linnet/module.h>

#include <cstddef>
#include <string_view>
#include <vector>

namespace linnet::training {

/// The images in the dtype of the network's parameters.
Tensor as_input_of(const nn::Module& network, const Tensor& images);

/// Runs a network on float32 images, and checks that it gives [N, classes]. 0 allows any number.
Tensor logits_of(std::string_view op, nn::Module& network, const Tensor& images,
                 std::size_t classes);

/// The log-probabilities [N * classes] of each image. One that is NaN is an Error.
std::vector<double> log_probabilities(std::string_view op, nn::Module& network,
                                      const Tensor& images, std::size_t classes);

}  // namespace linnet::training
