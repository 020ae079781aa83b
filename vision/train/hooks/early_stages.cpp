#include "vision/train/hooks/early_stages.h"

#include <linnet/autograd.h>

#include <algorithm>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "nn/internal/call_interceptor.h"
#include "vision/model/internal/inference.h"
#include "vision/train/hooks/hooks.h"

namespace linnet::training {
namespace {

/// While it lives, these layers pass on the map that they would end with.
class Bypass final : public nn::CallInterceptor {
 public:
  Bypass(const std::vector<nn::Module*>& layers, Tensor map)
      : layers_(layers), map_(std::move(map)) {}

 private:
  Tensor call(nn::Module& layer, const Tensor& input) override {
    if (std::ranges::count(layers_, &layer) == 0) return layer.forward(input);
    if (!input.is_same(map_)) fail("the network edits the input of an early stage");
    return map_;
  }

  const std::vector<nn::Module*>& layers_;
  Tensor map_;
};

class LateStages final : public nn::Module {
 public:
  LateStages(nn::Module& network, std::vector<nn::Module*> early)
      : network_(network), early_(std::move(early)) {}

  Tensor forward(const Tensor& map) override {
    const Bypass bypass(early_, map);
    return network_(map);
  }

 private:
  nn::Module& network_;
  std::vector<nn::Module*> early_;
};

class FrozenEarlyStages final : public TrainHook {
 public:
  FrozenEarlyStages(const RunSetup& run, const EarlyStages& stages)
      : recipe_(run.recipe),
        layers_(stages.layers()),
        thawed_epochs_(ceil_div(run.recipe.epochs, 5)) {
    const data::Dataset& validation = run.splits.validation;
    const data::Preprocessing& input = validation.preprocessing();
    if (drifts() || validation.size() == 0 || !run.info.inputs.empty() ||
        stages.map_bytes(input.size) * validation.size() > recipe_.cache_bytes)
      return;
    if (const auto cut = stages.cut(blank_image(input))) validation_maps_.emplace(*cut, validation);
  }

  void plan_epoch(EpochPlan& plan) override {
    if (validation_maps_ && plan.epoch + 1 >= thawed_epochs_) validation_maps_->score_in(plan);
    if (plan.epoch < thawed_epochs_) return;
    plan.frozen_layers.insert(plan.frozen_layers.end(), layers_.begin(), layers_.end());
    // Batch norm's moving averages now start from measured values, and the early layers are still.
    // Not measuring them again costs the epochs in between 0.4 points, and the last model nothing.
    if (plan.epoch + 1 < recipe_.epochs && recipe_.patience == 0 && !drifts())
      plan.batch_norm_batches = 0;
  }

 private:
  /// Whether the stages that are scored may go on changing once they no longer train.
  bool drifts() const { return recipe_.ema > 0 || !recipe_.hooks.empty(); }

  const Recipe& recipe_;
  std::vector<nn::Module*> layers_;
  std::int64_t thawed_epochs_;
  std::optional<FeatureCache> validation_maps_;
};

}  // namespace

std::shared_ptr<TrainHook> frozen_early_stages(const RunSetup& run) {
  const std::optional<EarlyStages> stages = EarlyStages::of(*run.network);
  if (!stages)
    fail(
        "Trainer: freeze_early_stages needs a network that is a Backbone with maps at three "
        "strides or more");
  return std::make_shared<FrozenEarlyStages>(run, *stages);
}

std::optional<EarlyStages> EarlyStages::of(nn::Module& network) {
  auto* const backbone = dynamic_cast<nn::Backbone*>(&network);
  if (backbone == nullptr) return {};
  const std::vector<nn::FeatureInfo> maps = backbone->feature_info();
  if (maps.size() < 3) return {};
  return EarlyStages(*backbone, maps[maps.size() - 3]);
}

std::int64_t EarlyStages::map_bytes(Size2d image) const {
  return map_.channels * ceil_div(image.height, map_.stride) * ceil_div(image.width, map_.stride) *
         std::int64_t{sizeof(float)};
}

std::optional<Cut> EarlyStages::cut(const Tensor& images) const {
  const auto through_layers = [layers = layers_](Tensor x) {
    for (nn::Module* const layer : layers) x = (*layer)(x);
    return x;
  };
  const auto rest = std::make_shared<LateStages>(*backbone_, layers_);
  try {
    const NoGrad no_grad;
    (*rest)(through_layers(as_inputs_of(*backbone_, {images})[0]));
  } catch (const Error&) {
    return {};
  }
  return Cut{*backbone_, through_layers, rest};
}

}  // namespace linnet::training
