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
  /// Gives the network's output from the backbone's maps of images of this size.
  virtual Tensor decode(std::vector<Tensor> maps, Size2d image) = 0;
  /// Returns how many of the finest maps `decode` leaves unread. Those may be undefined.
  virtual std::size_t unread_maps() const { return 0; }

  Backbone& backbone() const { return backbone_; }

 protected:
  explicit EncoderDecoder(std::unique_ptr<Backbone> backbone)
      : backbone_(child("backbone", std::move(backbone))) {}

 private:
  Backbone& backbone_;
};

}  // namespace linnet::nn
