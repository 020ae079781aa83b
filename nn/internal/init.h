#pragma once

#include <linnet/tensor.h>

#include <string_view>

// What the layers' constructors share.
namespace linnet::nn {

void check_size(std::string_view layer, std::string_view role, std::int64_t size);

/// Fills a layer's weight, and its bias if it has one, uniformly within 1 / sqrt(the number of
/// elements in weight[0]). This is PyTorch's default initialisation.
void reset_weight_and_bias(const Tensor& weight, const Tensor& bias);

}  // namespace linnet::nn
