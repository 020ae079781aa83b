// A backbone for masks and boxes on frozen features. DINOv2 knows what things are, at a coarse
// grid, and the first stages of MobileNetV2 know where their edges lie.
#include <linnet/upsample.h>

#include <algorithm>
#include <cmath>

#include "nn/models/families.h"

namespace linnet::nn {
namespace {

class Hybrid final : public Backbone {
 public:
  Hybrid(const TransformerSpec& spec, double least_patches, const ModelOptions& options)
      : Backbone(spec.width),
        least_patches_(least_patches),
        detail_(child("detail", build_mobilenet_v2_start(options.in_channels))),
        transformer_(child("transformer", build_dinov2(spec, options))) {}

  /// Returns MobileNet's maps at strides 4 and 8, and the transformer's map. That is listed with
  /// stride 16, though its size depends on how the image was scaled.
  std::vector<Tensor> features(const Tensor& images) override {
    const std::vector<Tensor> fine = detail_.features(images);
    return {fine[1], fine[2], transformer_.features(for_transformer(images))[0]};
  }
  std::vector<FeatureInfo> feature_info() const override {
    const std::vector<FeatureInfo> fine = detail_.feature_info();
    return {fine[1], fine[2], {16, embedding_size()}};
  }

  Tensor embed(const Tensor& images) override {
    return transformer_.embed(for_transformer(images));
  }
  Tensor forward(const Tensor& images) override { return transformer_(for_transformer(images)); }

 private:
  /// Scales images to whole patches. The transformer's time grows with their number, so that
  /// follows the images' size only within limits.
  Tensor for_transformer(const Tensor& images) const {
    constexpr double kUsualStride = 20;
    constexpr double kLeastStride = 12;
    constexpr double kMostPatches = 590;
    const auto height = static_cast<double>(images.size(2));
    const auto width = static_cast<double>(images.size(3));
    const double patches =
        std::clamp(height * width / (kUsualStride * kUsualStride), least_patches_, kMostPatches);
    const double stride = std::max(kLeastStride, std::sqrt(height * width / patches));
    const std::int64_t patch = transformer_.feature_info()[0].stride;
    const auto side = [&](double length) {
      return patch * std::max(1LL, std::llround(length / stride));
    };
    return upsample(images, {.size = {side(height), side(width)}, .mode = UpsampleMode::Bilinear});
  }

  double least_patches_;
  Backbone& detail_;
  Backbone& transformer_;
};

}  // namespace

std::unique_ptr<Backbone> build_hybrid(const TransformerSpec& spec, double least_patches,
                                       const ModelOptions& options) {
  return std::make_unique<Hybrid>(spec, least_patches, options);
}

}  // namespace linnet::nn
