#pragma once

#include <linnet/backbone.h>
#include <linnet/size2d.h>

#include <memory>
#include <utility>
#include <vector>

namespace linnet::nn {

/// A network that decodes the feature maps of its first child, the "backbone".
class EncoderDecoder : public Module {
 public:
  Tensor forward(const Tensor& images) final {
    return decode(backbone_.features(images), {images.size(2), images.size(3)});
  }
  /// Computes the network's output from the backbone's feature maps, finest first. `image` is the
  /// height and width of the images that they came from.
  virtual Tensor decode(std::vector<Tensor> maps, Size2d image) = 0;
  /// Returns how many of the finest maps `decode` does not read. A caller may pass undefined
  /// tensors for them.
  virtual std::size_t unread_maps() const { return 0; }

  /// Returns the backbone.
  Backbone& backbone() const { return backbone_; }

 protected:
  /// Registers the backbone as the child "backbone".
  explicit EncoderDecoder(std::unique_ptr<Backbone> backbone)
      : backbone_(child("backbone", std::move(backbone))) {}

 private:
  Backbone& backbone_;
};

}  // namespace linnet::nn
