#include <linnet/arithmetic.h>
#include <linnet/loss.h>
#include <linnet/reduction.h>

#include "core/src/check.h"

namespace linnet {

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  check_floating("mse_loss", "input", input);
  check_floating("mse_loss", "target", target);
  check_optional("mse_loss", "target", target, input.shape(), target.dtype());
  const Tensor error = input - target;
  Tensor losses = error * error;
  if (options.reduction == Reduction::None) return losses;
  return options.reduction == Reduction::Mean ? mean(losses) : sum(losses);
}

}  // namespace linnet
