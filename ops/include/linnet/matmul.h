#pragma once

#include <linnet/tensor.h>

namespace linnet {

/// Multiplies matrices: [..., M, K] x [..., K, N] -> [..., M, N], where the leading axes broadcast.
/// A vector [K] counts as one row on the left or one column on the right, and the result lacks that
/// axis.
Tensor matmul(const Tensor& left, const Tensor& right);

/// Applies a fully connected layer: input [..., K], weight [N, K] and an optional bias [N] -> [...,
/// N].
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});

}  // namespace linnet
