#pragma once

#include <linnet/tensor.h>

namespace linnet {

/// [M, K] x [K, N] -> [M, N]
Tensor matmul(const Tensor& left, const Tensor& right);

/// input [..., K], weight [N, K], bias [N] or none -> [..., N]
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});

}  // namespace linnet
