#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/layers.h>
#include <linnet/loader.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/view.h>
#include <linnet/window.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/train/hooks/hooks.h"
#include "vision/train/internal/eigenvectors.h"

namespace linnet::training {
namespace {

Tensor stem_weight(nn::Module& network) {
  for (const auto& [name, layer] : network.named_modules()) {
    if (const auto* const conv = dynamic_cast<const nn::Conv2d*>(layer)) return conv->weight();
  }
  fail("Trainer: whiten needs a network that starts with a Conv2d");
}

/// [values, values], over patches that do not overlap.
Tensor patch_covariance(const data::Dataset& images, const Shape& weight, std::uint64_t seed) {
  constexpr std::int64_t kPixels = 1 << 20;
  const Size2d size = images.preprocessing().size;
  const std::int64_t count = std::clamp<std::int64_t>(
      kPixels / std::max<std::int64_t>(size.height * size.width, 1), 32, 1024);
  data::Loader loader(images, {.batch_size = count, .shuffle = true, .seed = seed});
  const Tensor batch = loader.begin()->images;
  if (batch.size(1) != weight[1]) {
    fail(
        "Trainer: whiten needs the first Conv2d to read the images, but it takes {} channels of "
        "their {}",
        weight[1], batch.size(1));
  }
  const Size2d kernel = {weight[2], weight[3]};
  const Tensor columns = im2col(batch, kernel, {.stride = kernel, .order = ColumnOrder::Sequence});
  const Tensor patches =
      reshape(columns, {-1, weight[1] * weight[2] * weight[3]}).to(DType::Float64);
  const Tensor centred = patches - mean(patches, 0, true);
  return matmul(transpose(centred, 0, 1), centred) / static_cast<double>(patches.size(0));
}

/// Makes the filters of the weight the principal components of the images' patches, each scaled to
/// unit variance. Each comes with both signs, so that the activation after it loses nothing.
void whiten_stem(const Tensor& weight, const data::Dataset& images, std::uint64_t seed) {
  // Keeps a direction with nothing but noise from being magnified without limit.
  constexpr double kLeastVariance = 1e-3;
  const NoGrad no_grad;
  const Eigenvectors components =
      symmetric_eigenvectors(patch_covariance(images, weight.shape(), seed));
  const std::vector variances = components.values.to_vector<double>();
  std::vector<double> filters;
  for (std::int64_t filter = 0; filter < weight.size(0); ++filter) {
    const std::int64_t component = filter / 2 % std::ssize(variances);  // The largest come first.
    const double scale =
        (filter % 2 == 0 ? 1 : -1) / std::sqrt(variances[component] + kLeastVariance);
    for (const double value : components.vectors[component].to_vector<double>())
      filters.push_back(scale * value);
  }
  weight.copy_(from_vector(filters, weight.shape()));
}

struct FrozenStem final : TrainHook {
  explicit FrozenStem(Tensor stem) : weight(std::move(stem)) {}
  void plan_epoch(EpochPlan& plan) override { plan.frozen_parameters.push_back(weight); }

  Tensor weight;
};

}  // namespace

std::shared_ptr<TrainHook> whitening(const RunSetup& run, bool is_new) {
  const Tensor weight = stem_weight(*run.network);
  if (is_new) whiten_stem(weight, run.splits.train, run.recipe.seed);
  return std::make_shared<FrozenStem>(weight);
}

}  // namespace linnet::training
