#pragma once

#include <linnet/module.h>

#include <cstdint>
#include <vector>

namespace linnet::nn {

struct FeatureInfo {
  std::int64_t stride;  ///< Input pixels for each of the map's.
  std::int64_t channels;

  bool operator==(const FeatureInfo&) const = default;
};

/// A network of images to build on. Every built-in model is one. Without classes it is headless:
/// its `forward` is `embed`.
class Backbone : public Module {
 public:
  /// [N, C, H, W] -> the last map at each stride, finest first: timm's `features_only`.
  virtual std::vector<Tensor> features(const Tensor& images);
  /// One for each of those maps.
  virtual std::vector<FeatureInfo> feature_info() const;
  /// The children that `features` runs in turn, as far as its map at this stride.
  std::vector<Module*> stages_up_to(std::int64_t stride);

  /// [N, C, H, W] -> the pooled features, [N, embedding_size()].
  virtual Tensor embed(const Tensor& images) = 0;
  std::int64_t embedding_size() const { return embedding_size_; }

 protected:
  explicit Backbone(std::int64_t embedding_size) : embedding_size_(embedding_size) {}

  /// Appends a child to those that `features` runs in turn. It shrinks the image by `stride`.
  void add_stage(Module& layer, std::int64_t stride, std::int64_t channels);
  /// Runs them, and keeps no other map.
  Tensor last_map(const Tensor& images);

 private:
  struct Stage {
    Module* layer;
    FeatureInfo output;
    bool is_last_at_stride = true;
  };

  std::vector<Stage> stages_;
  std::int64_t embedding_size_;
};

}  // namespace linnet::nn
