// Activations that are written with other ops, and so take their gradients and ONNX forms.
#include <linnet/activation.h>
#include <linnet/view.h>

#include "core/internal/check.h"

// At 0, `relu` passes no gradient and `clamp` does, which gives PyTorch's slope: the negative
// side's.
namespace linnet {

Tensor elu(const Tensor& input, double alpha) {
  check_floating("elu", "input", input);
  return relu(input) + alpha * (exp(clamp(input, {}, 0)) - 1);
}

Tensor prelu(const Tensor& input, const Tensor& weight) {
  check_floating("prelu", "input", input);
  check_floating("prelu", "weight", weight);
  const std::int64_t channels = input.dim() > 1 ? input.size(1) : 1;
  if (weight.dim() > 1 || (weight.numel() != 1 && weight.numel() != channels) ||
      weight.dtype() != input.dtype()) {
    fail("prelu: weight is {} {}, but for input {} {} must be [1] or [{}], of that dtype",
         weight.dtype(), weight.shape(), input.dtype(), input.shape(), channels);
  }
  Shape by_channel(input.dim(), 1);
  if (input.dim() > 1) by_channel[1] = weight.numel();
  return relu(input) + reshape(weight, by_channel) * clamp(input, {}, 0);
}

}  // namespace linnet
