#pragma once

#include <linnet/tensor.h>
#include <linnet/window.h>

namespace linnet {

enum class UpsampleMode { Nearest, Bilinear, Bicubic };

/// Give either `size` or `scale`.
struct UpsampleOptions {
  Size2d size = 0;
  double scale = 0;  ///< Each side becomes floor(side * scale).
  UpsampleMode mode = UpsampleMode::Nearest;
  bool align_corners = false;  ///< Not for `Nearest`: the corner pixels keep their values.
};

/// PyTorch's `interpolate`: [N, C, H, W] -> [N, C, outH, outW]. It also shrinks, without
/// antialiasing.
Tensor upsample(const Tensor& input, const UpsampleOptions& options);

/// [N, C * factor^2, H, W] -> [N, C, H * factor, W * factor]
Tensor pixel_shuffle(const Tensor& input, std::int64_t factor);

/// What lies outside the image.
enum class GridPadding { Zeros, Border, Reflection };

struct GridSampleOptions {
  UpsampleMode mode = UpsampleMode::Bilinear;  ///< Or `Nearest`.
  GridPadding padding = GridPadding::Zeros;
  bool align_corners = false;  ///< -1 and 1 are the centres of the corner pixels, not their edges.
};

/// Reads input [N, C, H, W] at the points of grid [N, outH, outW, 2], which are (x, y) from -1 to 1
/// -> [N, C, outH, outW]. Both get gradients.
Tensor grid_sample(const Tensor& input, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace linnet
