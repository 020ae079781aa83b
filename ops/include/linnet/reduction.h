#pragma once

#include <linnet/tensor.h>

#include <vector>

namespace linnet {

/// No axes means all of them. Integers and bools sum to int64.
Tensor sum(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
Tensor mean(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);

/// The first of equal maxima; NaN is the largest value.
Tensor argmax(const Tensor& input, int axis, bool keepdim = false);

Tensor softmax(const Tensor& input, int axis);
Tensor log_softmax(const Tensor& input, int axis);

}  // namespace linnet
