#pragma once

#include <linnet/encoder_decoder.h>

#include <cstdint>
#include <memory>

namespace linnet::nn {

/// A network for semantic segmentation: images [N, C, H, W] -> logits [N, classes, H, W]. Its
/// children are the "backbone" and a light "decoder", which merges the backbone's last four feature
/// maps from the coarsest to the finest.
class Segmenter : public EncoderDecoder {
 public:
  /// Builds a segmenter on a headless backbone. `width` is the number of channels of the decoder.
  Segmenter(std::unique_ptr<Backbone> encoder, std::int64_t classes, std::int64_t width = 48);

  Tensor decode(std::vector<Tensor> maps, Size2d image) override;

 private:
  struct Decoder;

  Decoder& decoder_;
};

}  // namespace linnet::nn
