#include <linnet/segmenter.h>

#include "core/internal/check.h"
#include "nn/models/pyramid.h"

namespace linnet::nn {

struct Segmenter::Decoder : Pyramid {
  static constexpr std::size_t kMostLevels = 4;

  Decoder(const std::vector<FeatureInfo>& maps, std::int64_t classes, std::int64_t width)
      : Pyramid(std::span(maps).last(std::min(maps.size(), kMostLevels)), width, 3),
        head(child("head", Sequential(block(width, 3)))) {
    if (maps.empty()) fail("Segmenter: the backbone has no feature maps");
    head.add(Conv2d(width, classes, 1));
  }

  Tensor forward(const Tensor& merged) override { return head(merged); }

  Sequential& head;
};

Segmenter::Segmenter(std::unique_ptr<Backbone> encoder, std::int64_t classes, std::int64_t width)
    : EncoderDecoder(std::move(encoder)),
      decoder_(child("decoder", Decoder(backbone().feature_info(), classes, width))) {
  clone_with<Segmenter>(backbone(), classes, width);
}

Tensor Segmenter::decode(std::vector<Tensor> maps, Size2d image) {
  const Tensor finest = decoder_.merge(std::move(maps))[0];
  const Tensor logits = decoder_(finest);
  // A few classes would not fill a SIMD vector, so upsampling and the losses run faster on NCHW.
  return upsample(logits.contiguous(), {.size = image, .mode = UpsampleMode::Bilinear});
}

}  // namespace linnet::nn
