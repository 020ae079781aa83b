#pragma once

#include <linnet/tensor.h>
#include <linnet/window.h>

namespace linnet {

enum class UpsampleMode { Nearest, Bilinear };

/// Give either `size` or `scale`.
struct UpsampleOptions {
  Size2d size = 0;
  double scale = 0;  ///< Each side becomes floor(side * scale).
  UpsampleMode mode = UpsampleMode::Nearest;
  bool align_corners = false;  ///< For `Bilinear`: the corner pixels keep their values.
};

/// PyTorch's `interpolate`: [N, C, H, W] -> [N, C, outH, outW]. It also shrinks, without
/// antialiasing.
Tensor upsample(const Tensor& input, const UpsampleOptions& options);

}  // namespace linnet
