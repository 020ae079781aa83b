#pragma once

#include <linnet/size2d.h>
#include <linnet/tensor.h>

namespace linnet {

/// Options for `unfold`, in the order of a convolution's.
struct UnfoldOptions {
  Size2d stride = 1;    ///< The step between windows.
  Size2d padding = 0;   ///< The zeros added on both sides of each axis.
  Size2d dilation = 1;  ///< The spacing of a window's elements.
};

/// Copies each sliding window of input [N, C, H, W] into a column of [N, C * kH * kW, windows]. It
/// is PyTorch's `torch.nn.functional.unfold`, also known as im2col.
Tensor unfold(const Tensor& input, Size2d kernel, const UnfoldOptions& options = {});

}  // namespace linnet
