#pragma once

#include <linnet/encoder_decoder.h>
#include <linnet/size2d.h>

#include <array>
#include <cstdint>
#include <memory>

namespace linnet::nn {

/// An anchor-free object detector: images [N, C, H, W] -> [N, cells, 4 + classes]. Its children are
/// the "backbone" and a "decoder", which is a feature pyramid with a light head.
///
/// The cells are those of a grid for each of `kStrides` in turn, row by row. A cell's values are
/// x, y, w, h and a logit for each class. Its box is centred (x, y) * stride from its own centre,
/// and has the size exp(w, h) * `kBoxCells` * stride.
class Detector : public EncoderDecoder {
 public:
  /// The strides of the three grids on which boxes are predicted, in pixels.
  static constexpr std::array<std::int64_t, 3> kStrides = {8, 16, 32};
  /// The side of a box whose predicted w and h are 0, in cells.
  static constexpr double kBoxCells = 4;
  /// Returns the rows and columns of the grid at this stride, for an image of this size.
  static Size2d grid(Size2d image, std::int64_t stride) {
    return {(image.height + stride - 1) / stride, (image.width + stride - 1) / stride};
  }

  /// Builds a detector on a headless backbone. `width` is the number of channels of the decoder.
  Detector(std::unique_ptr<Backbone> encoder, std::int64_t classes, std::int64_t width = 96);

  Tensor decode(std::vector<Tensor> maps, Size2d image) override;
  std::size_t unread_maps() const override;

 private:
  struct Decoder;

  Decoder& decoder_;
};

}  // namespace linnet::nn
