#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/train/hooks/hooks.h"

namespace linnet::training {
namespace {

/// Draws the logarithm of a gamma variate, by Marsaglia and Tsang's method. The variate itself
/// underflows for a small shape.
double log_gamma_variate(double shape, Generator& generator) {
  if (shape < 1) {
    const double boosted = log_gamma_variate(shape + 1, generator);
    return boosted + std::log(1 - generator.uniform()) / shape;
  }
  const double d = shape - 1.0 / 3;
  for (;;) {
    const double x = generator.normal();
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(1 - generator.uniform()) < x * x / 2 + d * (1 - v + std::log(v)))
      return std::log(d * v);
  }
}

double symmetric_beta_variate(double alpha, Generator& generator) {
  const double first = log_gamma_variate(alpha, generator);
  return 1 / (1 + std::exp(log_gamma_variate(alpha, generator) - first));
}

class Mixing final : public TrainHook {
 public:
  Mixing(double mixup_alpha, double cutmix_alpha) : mixup_(mixup_alpha), cutmix_(cutmix_alpha) {}

  void before_step(TrainStep& step) override {
    data::Batch& batch = step.batch;
    const std::int64_t count = batch.images.size(0);
    const Tensor order = count - 1 - arange(count, DType::Int64);
    const auto reversed = [&](const Tensor& tensor) {
      return tensor.defined() ? index_select(tensor, 0, order) : tensor;
    };
    const bool cuts = mixup_ == 0 || (cutmix_ > 0 && step.generator.uniform() < 0.5);
    double share = symmetric_beta_variate(cuts ? cutmix_ : mixup_, step.generator);

    // The rectangle is cut to the image, and then counts for the area that is left.
    const Size2d size(batch.images.size(2), batch.images.size(3));
    const auto span = [&](std::int64_t side) {
      const auto half = static_cast<std::int64_t>(static_cast<double>(side) * std::sqrt(share)) / 2;
      const std::int64_t centre = step.generator.below(side);
      return std::pair(std::max<std::int64_t>(centre - half, 0), std::min(centre + half, side));
    };
    const std::pair rows = span(size.height), columns = span(size.width);
    const auto rectangle = [&](const Tensor& images) {
      return slice(slice(images, 2, rows.first, rows.second), 3, columns.first, columns.second);
    };
    if (cuts) {
      share = static_cast<double>((rows.second - rows.first) * (columns.second - columns.first)) /
              static_cast<double>(size.height * size.width);
    }
    const auto mixed = [&](const Tensor& input) {
      if (!is_floating(input.dtype()))
        fail("Trainer: mixup and cutmix cannot blend an input of whole numbers");
      Tensor result = input.clone();
      if (cuts && input.dim() == 4 && Size2d(input.size(2), input.size(3)) == size) {
        rectangle(result).copy_(reversed(rectangle(input)));
      } else {
        result.add_(reversed(input) - input, share);
      }
      return result;
    };
    batch.images = mixed(batch.images);
    for (Tensor& input : batch.inputs) input = mixed(input);
    step.mixed_with = batch;
    step.mixed_with.labels = reversed(batch.labels);
    for (auto& entry : step.mixed_with.targets) entry.second = reversed(entry.second);
    std::ranges::reverse(step.mixed_with.indices);
    step.mixed_share = share;
  }

 private:
  double mixup_;
  double cutmix_;
};

}  // namespace

std::shared_ptr<TrainHook> mixing(double mixup_alpha, double cutmix_alpha) {
  return std::make_shared<Mixing>(mixup_alpha, cutmix_alpha);
}

}  // namespace linnet::training
