#pragma once

#include <linnet/tensor.h>
#include <linnet/window.h>

namespace linnet {

struct MaxPool2dOptions {
  Size2d stride = 0;    ///< 0 means the kernel's size.
  Padding padding = 0;  ///< At most half the kernel on each side.
  bool ceil_mode = false;
};

struct AvgPool2dOptions {
  Size2d stride = 0;    ///< 0 means the kernel's size.
  Padding padding = 0;  ///< At most half the kernel on each side.
  bool ceil_mode = false;
  bool count_include_pad = true;
};

// [N, C, H, W] -> [N, C, outH, outW]
Tensor max_pool2d(const Tensor& input, Size2d kernel, const MaxPool2dOptions& options = {});
Tensor avg_pool2d(const Tensor& input, Size2d kernel, const AvgPool2dOptions& options = {});

/// [N, C, H, W] -> [N, C, size.height, size.width], by windows that are as even as can be.
Tensor adaptive_avg_pool2d(const Tensor& input, Size2d size);

/// [N, C, H, W] -> [N, C]
Tensor global_avg_pool(const Tensor& input);

}  // namespace linnet
