#include "vision/train/internal/early_stages.h"

#include <linnet/autograd.h>

#include <algorithm>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "nn/internal/call_interceptor.h"
#include "vision/model/internal/inference.h"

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

}  // namespace

std::optional<EarlyStages> EarlyStages::of(nn::Module& network) {
  auto* const backbone = dynamic_cast<nn::Backbone*>(&network);
  if (backbone == nullptr) return {};
  const std::vector<nn::FeatureInfo> maps = backbone->feature_info();
  if (maps.size() < 3) return {};
  return EarlyStages(*backbone, maps[maps.size() - 3]);
}

std::int64_t EarlyStages::training_epochs(std::int64_t epochs) { return ceil_div(epochs, 5); }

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
