#include "nn/internal/init.h"

#include <linnet/init.h>
#include <linnet/random.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/internal/check.h"
#include "nn/src/setting.h"

namespace linnet::nn {
namespace {

double fan_of(std::string_view op, const Tensor& weight, FanMode mode) {
  check_floating(op, "the weight", weight);
  if (weight.dim() < 2 || weight.numel() == 0) {
    fail("{}: the weight {} must have values, and two axes or more", op, weight.shape());
  }
  const std::int64_t fan = weight.numel() / weight.size(mode == FanMode::In ? 0 : 1);
  return static_cast<double>(fan);
}

double kaiming_std(std::string_view op, const Tensor& weight, const KaimingOptions& options) {
  return std::sqrt(2 / (1 + options.negative_slope * options.negative_slope) /
                   fan_of(op, weight, options.mode));
}

double xavier_std(std::string_view op, const Tensor& weight, double gain) {
  check_setting(op, "gain", gain);
  return gain * std::sqrt(2 / (fan_of(op, weight, FanMode::In) + fan_of(op, weight, FanMode::Out)));
}

void uniform_with_std(const Tensor& weight, double deviation) {
  const double bound = std::sqrt(3) * deviation;
  uniform_(weight, -bound, bound);
}

void fill_with(std::string_view op, const Tensor& tensor, double value) {
  check_defined(op, "the tensor", tensor);
  tensor.detach().fill_(value);
}

/// Draws a standard normal number within [low, high], by rejection.
double truncated_normal(Generator& generator, double low, double high) {
  while (low <= -1 && high >= 1) {
    if (const double z = generator.normal(); z >= low && z <= high) return z;
  }
  // Few normal draws might land in this range. So propose uniformly, but only as far as the density
  // is at least exp(-40) of its peak, which keeps the expected number of tries under about 40.
  const double peak = std::clamp(0.0, low, high);
  const double reach = 80 / (std::hypot(peak, std::sqrt(80)) + std::abs(peak));
  while (true) {
    const double step =
        generator.uniform(std::max(low - peak, -reach), std::min(high - peak, reach));
    if (generator.uniform() < std::exp(-step * (peak + step / 2))) return peak + step;
  }
}

}  // namespace

inline namespace init {

void constant_(const Tensor& tensor, double value) { fill_with("constant_", tensor, value); }
void zeros_(const Tensor& tensor) { fill_with("zeros_", tensor, 0); }
void ones_(const Tensor& tensor) { fill_with("ones_", tensor, 1); }

void uniform_(const Tensor& tensor, double a, double b) {
  check_floating("uniform_", "the tensor", tensor);
  if (!(a <= b && std::isfinite(b - a))) {
    fail("uniform_: a is {} and b is {}, but they must be finite, with a <= b", a, b);
  }
  tensor.detach().fill_(a).add_(rand(tensor.shape(), tensor.dtype()), b - a);
}

void normal_(const Tensor& tensor, const NormalOptions& options) {
  check_floating("normal_", "the tensor", tensor);
  check_setting("normal_", "std", options.std);
  tensor.detach().fill_(options.mean).add_(randn(tensor.shape(), tensor.dtype()), options.std);
}

void trunc_normal_(const Tensor& tensor, const TruncNormalOptions& options) {
  check_floating("trunc_normal_", "the tensor", tensor);
  const double low = (options.a - options.mean) / options.std;
  const double high = (options.b - options.mean) / options.std;
  if (!(options.std > 0 && low < high)) {
    fail("trunc_normal_: std is {}, a is {} and b is {}, but it needs std > 0 and a < b",
         options.std, options.a, options.b);
  }
  const RandomState state = next_random_state();
  Generator generator(state.seed, state.step);
  std::vector<double> values(tensor.numel());
  for (double& value : values) {
    value = std::clamp(options.mean + options.std * truncated_normal(generator, low, high),
                       options.a, options.b);
  }
  tensor.detach().copy_(from_vector(values, tensor.shape()).to(tensor.dtype()));
}

void xavier_uniform_(const Tensor& weight, double gain) {
  uniform_with_std(weight, xavier_std("xavier_uniform_", weight, gain));
}

void xavier_normal_(const Tensor& weight, double gain) {
  normal_(weight, 0, xavier_std("xavier_normal_", weight, gain));
}

void kaiming_normal_(const Tensor& weight, const KaimingOptions& options) {
  normal_(weight, 0, kaiming_std("kaiming_normal_", weight, options));
}

void kaiming_uniform_(const Tensor& weight, const KaimingOptions& options) {
  uniform_with_std(weight, kaiming_std("kaiming_uniform_", weight, options));
}

}  // namespace init

void check_size(std::string_view layer, std::string_view role, std::int64_t size) {
  if (size < 1) fail("{}: {} is {}, but must be at least 1", layer, role, size);
}

void reset_weight_and_bias(const Tensor& weight, const Tensor& bias) {
  const double bound = 1 / std::sqrt(fan_of("reset_parameters", weight, FanMode::In));
  uniform_(weight, -bound, bound);
  if (bias.defined()) uniform_(bias, -bound, bound);
}

}  // namespace linnet::nn
