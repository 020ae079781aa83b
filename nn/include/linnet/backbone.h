#pragma once

#include <linnet/module.h>

#include <cstdint>
#include <vector>

namespace linnet::nn {

/// Describes one feature map of a `Backbone`.
struct FeatureInfo {
  std::int64_t stride;    ///< How many times smaller than the image the map is, along each side.
  std::int64_t channels;  ///< The number of channels of the map.

  bool operator==(const FeatureInfo&) const = default;
};

/// An image network that gives feature maps and embeddings to build on. Every built-in model is a
/// backbone. One that was created without classes is headless: its `forward` returns the result of
/// `embed`.
class Backbone : public Module {
 public:
  /// Takes images [N, C, H, W], and returns the last feature map at each stride, [N, channels, H /
  /// stride, W / stride], finest first. It is timm's `features_only`.
  virtual std::vector<Tensor> features(const Tensor& images);
  /// Returns the stride and channels of each map that `features` returns, in the same order.
  virtual std::vector<FeatureInfo> feature_info() const;
  /// Returns the layers that `features` runs in turn until it has its map at this stride.
  std::vector<Module*> stages_up_to(std::int64_t stride);

  /// Takes images [N, C, H, W], and returns their pooled features, [N, embedding_size()].
  virtual Tensor embed(const Tensor& images) = 0;
  /// Returns the number of features that `embed` gives for each image.
  std::int64_t embedding_size() const { return embedding_size_; }

 protected:
  /// Creates a backbone whose `embed` gives this many features for each image.
  explicit Backbone(std::int64_t embedding_size) : embedding_size_(embedding_size) {}

  /// Appends a registered child to the stages that `features` runs in turn. The stage shrinks its
  /// input by `stride`, and gives `channels` channels.
  void add_stage(Module& layer, std::int64_t stride, std::int64_t channels);
  /// Runs all the stages on images [N, C, H, W], and returns only the last feature map.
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
