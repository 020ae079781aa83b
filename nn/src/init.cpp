#include "nn/src/init.h"

#include <linnet/random.h>

#include <cmath>

#include "core/src/check.h"

namespace linnet::nn {

void check_size(std::string_view layer, std::string_view role, std::int64_t size) {
  if (size < 1) fail("{}: {} is {}, but must be at least 1", layer, role, size);
}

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

void reset_weight_and_bias(const Tensor& weight, const Tensor& bias) {
  const std::int64_t fan_in = weight.numel() / weight.size(0);
  const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
  fill_uniform(weight, bound);
  fill_uniform(bias, bound);
}

}  // namespace linnet::nn
