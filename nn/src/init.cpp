#include "nn/src/init.h"

#include <linnet/random.h>

namespace linnet::nn {

void fill_uniform(const Tensor& parameter, double bound) {
  if (!parameter.defined()) return;
  const Tensor unit = rand(parameter.shape(), parameter.dtype());
  parameter.detach().fill_(-bound).add_(unit, 2 * bound);
}

void fill_normal(const Tensor& parameter, double deviation) {
  if (!parameter.defined()) return;
  parameter.detach().copy_(randn(parameter.shape(), parameter.dtype())).mul_(deviation);
}

void fill_zero(const Tensor& parameter) {
  if (parameter.defined()) parameter.detach().zero_();
}

}  // namespace linnet::nn
