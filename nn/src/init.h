#pragma once

#include <linnet/tensor.h>

// Random initial values, written in place. Each does nothing to a tensor that is none.
namespace linnet::nn {

/// Uniform in [-bound, bound).
void fill_uniform(const Tensor& parameter, double bound);
/// Normal with mean 0.
void fill_normal(const Tensor& parameter, double deviation);
void fill_zero(const Tensor& parameter);

}  // namespace linnet::nn
