#pragma once

#include <linnet/encoder_decoder.h>

#include <cstdint>
#include <memory>

namespace linnet::nn {

/// Images [N, C, H, W] -> logits [N, classes, H, W]. Its children are the "backbone" and a light
/// "decoder", which merges the backbone's last four maps from the coarsest to the finest.
class Segmenter : public EncoderDecoder {
 public:
  Segmenter(std::unique_ptr<Backbone> encoder, std::int64_t classes, std::int64_t width = 48);

  Tensor decode(std::vector<Tensor> maps, Size2d image) override;

 private:
  struct Decoder;

  Decoder& decoder_;
};

}  // namespace linnet::nn
