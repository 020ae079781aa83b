#pragma once

#include <linnet/tensor.h>

// The sums and products that can read a pending operand. The operands have one dtype. Each returns
// none where it does not apply.
namespace linnet {

/// A residual connection: left + right, of one shape.
Tensor add_pending(const Tensor& left, const Tensor& right);

/// Squeeze-excite: [N, C, H, W] * [N, C, 1, 1], in either order.
Tensor multiply_pending(const Tensor& left, const Tensor& right);

}  // namespace linnet
