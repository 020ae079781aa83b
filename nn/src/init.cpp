#include "nn/internal/init.h"

#include <linnet/init.h>
#include <linnet/random.h>

#include <cmath>

#include "core/internal/check.h"

namespace linnet::nn {

namespace {

double kaiming_deviation(std::string_view op, const Tensor& weight, const KaimingOptions& options) {
  check_floating(op, "the weight", weight);
  if (weight.dim() < 2 || weight.numel() == 0) {
    fail("{}: the weight {} must have values, and two axes or more", op, weight.shape());
  }
  const std::int64_t fan = weight.numel() / weight.size(options.mode == FanMode::In ? 0 : 1);
  return std::sqrt(2 / (1 + options.negative_slope * options.negative_slope) /
                   static_cast<double>(fan));
}

}  // namespace

void kaiming_normal_(const Tensor& weight, const KaimingOptions& options) {
  fill_normal(weight, kaiming_deviation("kaiming_normal_", weight, options));
}

void kaiming_uniform_(const Tensor& weight, const KaimingOptions& options) {
  fill_uniform(weight, std::sqrt(3) * kaiming_deviation("kaiming_uniform_", weight, options));
}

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
