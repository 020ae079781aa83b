#include <linnet/backbone.h>

namespace linnet::nn {

void Backbone::add_stage(Module& layer, std::int64_t stride, std::int64_t channels) {
  if (!stages_.empty()) {
    stages_.back().is_last_at_stride = stride > 1;
    stride *= stages_.back().output.stride;
  }
  stages_.push_back({&layer, {stride, channels}});
}

Tensor Backbone::last_map(const Tensor& images) {
  Tensor x = images;
  for (const Stage& stage : stages_) x = (*stage.layer)(x);
  return x;
}

std::vector<Tensor> Backbone::features(const Tensor& images) {
  std::vector<Tensor> maps;
  Tensor x = images;
  for (const Stage& stage : stages_) {
    x = (*stage.layer)(x);
    if (stage.is_last_at_stride) maps.push_back(x);
  }
  return maps;
}

std::vector<FeatureInfo> Backbone::feature_info() const {
  std::vector<FeatureInfo> info;
  for (const Stage& stage : stages_) {
    if (stage.is_last_at_stride) info.push_back(stage.output);
  }
  return info;
}

std::vector<Module*> Backbone::stages_up_to(std::int64_t stride) {
  std::vector<Module*> layers;
  for (const Stage& stage : stages_) {
    if (stage.output.stride <= stride) layers.push_back(stage.layer);
  }
  return layers;
}

}  // namespace linnet::nn
