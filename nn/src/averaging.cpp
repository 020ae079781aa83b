#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/averaging.h>
#include <linnet/layers.h>

#include "core/internal/check.h"
#include "nn/internal/measuring_mode.h"
#include "nn/internal/state_check.h"
#include "nn/src/setting.h"

namespace linnet::nn {
namespace {

void move_towards(const Tensor& average, const Tensor& latest, double share) {
  const Tensor target = latest.to(average.dtype());
  if (share == 1 || !is_floating(average.dtype())) {
    average.copy_(target);
  } else {
    average.add_(target - average, share);
  }
}

}  // namespace

AveragedModelOptions AveragedModel::checked(const AveragedModelOptions& options) {
  if (options.decay) check_fraction("AveragedModel", "decay", *options.decay);
  return options;
}

void AveragedModel::update(const Module& model) {
  const TensorMap latest = model.state();
  check_state("AveragedModel::update", module_->state(), latest);
  const auto count = count_.item<double>();
  const double share = options_.decay && count > 0 ? 1 - *options_.decay : 1 / (count + 1);

  const NoGrad no_grad;
  for (const auto& [name, average] : module_->named_parameters()) {
    move_towards(average, latest.at(name), share);
  }
  for (const auto& [name, average] : module_->named_buffers()) {
    move_towards(average, latest.at(name), options_.use_buffers ? share : 1);
  }
  count_.fill_(count + 1);
}

void BatchNormAverage::update(const Tensor& batch) {
  check_defined("BatchNormAverage::update", "the batch", batch);
  if (batch.dim() == 0 || batch.size(0) == 0) {
    fail("BatchNormAverage::update: the batch {} holds no samples", batch.shape());
  }
  const std::int64_t samples = samples_ + batch.size(0);
  const MeasuringMode mode(*model_);
  mode.set_momentum(static_cast<double>(batch.size(0)) / static_cast<double>(samples));
  const NoGrad no_grad;
  if (mode.measures_anything()) (*model_)(batch);
  samples_ = samples;
}

}  // namespace linnet::nn
