#pragma once

#include <linnet/tensor.h>

#include <vector>

namespace linnet {

/// No axes means all of them. Integers and bools sum to int64.
Tensor sum(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
Tensor mean(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);

struct VarOptions {
  double correction = 1;  ///< The sum of squares is divided by the count less this.
  bool keepdim = false;
};

Tensor var(const Tensor& input, const std::vector<int>& axes = {}, const VarOptions& options = {});

// PyTorch's amax and amin: values without indices. NaN wins, and ties share the gradient equally.
Tensor max(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);
Tensor min(const Tensor& input, const std::vector<int>& axes = {}, bool keepdim = false);

// The int64 index of the first extreme, or of the first NaN. Without an axis, it counts all the
// elements in row-major order.
Tensor argmax(const Tensor& input);
Tensor argmax(const Tensor& input, int axis, bool keepdim = false);
Tensor argmin(const Tensor& input);
Tensor argmin(const Tensor& input, int axis, bool keepdim = false);

Tensor softmax(const Tensor& input, int axis);
Tensor log_softmax(const Tensor& input, int axis);

}  // namespace linnet
