#pragma once

#include <linnet/backbone.h>

#include <cstdint>
#include <memory>

namespace linnet::nn {

/// Images [N, C, H, W] -> logits [N, classes, H, W]. Its children are the "backbone" and a light
/// "decoder", which merges the backbone's last four maps from the coarsest to the finest.
class Segmenter : public Module {
 public:
  Segmenter(std::unique_ptr<Backbone> backbone, std::int64_t classes, std::int64_t width = 48);

  Tensor forward(const Tensor& images) override;

  Backbone& backbone() const { return backbone_; }

 private:
  struct Decoder;

  Backbone& backbone_;
  Decoder& decoder_;
};

}  // namespace linnet::nn
