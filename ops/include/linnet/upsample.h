#pragma once

#include <linnet/tensor.h>
#include <linnet/window.h>

namespace linnet {

/// How `upsample` and `grid_sample` interpolate between pixels.
enum class UpsampleMode {
  Nearest,   ///< Copies one pixel, as PyTorch's "nearest" does.
  Bilinear,  ///< Interpolates linearly between 2 x 2 pixels.
  Bicubic,   ///< Interpolates cubically between 4 x 4 pixels.
};

/// The options of `upsample`. Give either `size` or `scale`.
struct UpsampleOptions {
  Size2d size = 0;   ///< The output's height and width.
  double scale = 0;  ///< The scale factor: each side becomes floor(side * scale).
  UpsampleMode mode = UpsampleMode::Nearest;  ///< The kind of interpolation.
  /// Whether the corner pixels of the input and the output coincide. `Nearest` does not take it.
  bool align_corners = false;
};

/// Resizes images, like PyTorch's `interpolate`: [N, C, H, W] -> [N, C, outH, outW]. It also
/// shrinks them, without antialiasing.
Tensor upsample(const Tensor& input, const UpsampleOptions& options);

/// Moves channels into blocks of pixels: [N, C * factor^2, H, W] -> [N, C, H * factor, W * factor].
Tensor pixel_shuffle(const Tensor& input, std::int64_t factor);

/// What `grid_sample` reads outside the image.
enum class GridPadding {
  Zeros,       ///< Everything outside the image is 0.
  Border,      ///< A point outside the image reads the nearest edge.
  Reflection,  ///< The image is mirrored at its edges.
};

/// The options of `grid_sample`.
struct GridSampleOptions {
  UpsampleMode mode = UpsampleMode::Bilinear;  ///< The interpolation: `Bilinear` or `Nearest`.
  GridPadding padding = GridPadding::Zeros;    ///< What lies outside the image.
  /// Whether -1 and 1 are the centres of the corner pixels, and not their outer edges.
  bool align_corners = false;
};

/// Samples images at given points: input [N, C, H, W], grid [N, outH, outW, 2] -> [N, C, outH,
/// outW]. Each point is (x, y), from -1 to 1 across the image. Both tensors get gradients.
Tensor grid_sample(const Tensor& input, const Tensor& grid, const GridSampleOptions& options = {});

/// Returns the grid with which `grid_sample` applies affine transforms: theta [N, 2, 3] and the
/// output's size {N, C, H, W} -> [N, H, W, 2]. Each matrix maps an output point (x, y, 1) to the
/// input point that it reads. Give both functions the same `align_corners`.
Tensor affine_grid(const Tensor& theta, const Shape& size, bool align_corners = false);

}  // namespace linnet
