#pragma once

#include <linnet/autograd.h>
#include <linnet/loss.h>

#include <string_view>

// What the losses share.
namespace linnet {

/// Turns the losses of a batch into the op's output.
struct LossReduction {
  Reduction reduction;
  double mean_divisor;

  Tensor apply(const Tensor& losses) const;
  /// The gradient of each loss, or with rank 0 of all of them, from that of the output.
  Tensor gradient(const Tensor& grad) const;
};

Attribute loss_attribute(Reduction reduction);

/// Throws if a weight expects a gradient. Passes one that is none.
void check_fixed_weight(std::string_view op, std::string_view role, const Tensor& weight);

}  // namespace linnet
