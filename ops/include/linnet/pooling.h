#pragma once

#include <linnet/tensor.h>
#include <linnet/window.h>

namespace linnet {

/// The options of `max_pool2d`.
struct MaxPool2dOptions {
  Size2d stride = 0;       ///< The step between windows. 0 means the kernel's size.
  Padding padding = 0;     ///< The padding around the input, at most half the kernel on each side.
  bool ceil_mode = false;  ///< Whether the output's size is rounded up, to keep a partial window.
};

/// The options of `avg_pool2d`.
struct AvgPool2dOptions {
  Size2d stride = 0;       ///< The step between windows. 0 means the kernel's size.
  Padding padding = 0;     ///< The padding around the input, at most half the kernel on each side.
  bool ceil_mode = false;  ///< Whether the output's size is rounded up, to keep a partial window.
  bool count_include_pad = true;  ///< Whether the zeros of the padding count in each average.
};

/// Takes the largest value of each window: [N, C, H, W] -> [N, C, outH, outW].
Tensor max_pool2d(const Tensor& input, Size2d kernel, const MaxPool2dOptions& options = {});
/// Takes the average of each window: [N, C, H, W] -> [N, C, outH, outW].
Tensor avg_pool2d(const Tensor& input, Size2d kernel, const AvgPool2dOptions& options = {});

/// Averages over windows that are chosen to give an output of this size: [N, C, H, W] -> [N, C,
/// size.height, size.width].
Tensor adaptive_avg_pool2d(const Tensor& input, Size2d size);

/// Averages each channel over the whole image: [N, C, H, W] -> [N, C].
Tensor global_avg_pool(const Tensor& input);

}  // namespace linnet
