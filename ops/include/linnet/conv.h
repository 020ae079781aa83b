#pragma once

#include <linnet/tensor.h>
#include <linnet/window.h>

#include <string_view>

namespace linnet {

/// `Auto` takes `Depthwise` if that applies, and otherwise the first of the others that does.
enum class ConvAlgorithm {
  Auto,
  Pointwise,  ///< 1x1 kernel, no padding.
  Flattened,  ///< Kernel as wide as the input, no left or right padding, no dilation, one group.
  Depthwise,  ///< Several groups of one input channel each.
  Winograd,   ///< 3x3 kernel, stride 1, no dilation, one group. `Auto` takes it only where it pays.
  Im2col,     ///< Always applies.
};

std::string_view to_string(ConvAlgorithm algorithm);

struct Conv2dFuncOptions {
  Size2d stride = 1;
  Padding padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
  ConvAlgorithm algorithm = ConvAlgorithm::Auto;  ///< Forcing one that does not apply is an error.
};

/// input [N, C, H, W], weight [O, C / groups, kH, kW], bias [O] or none -> [N, O, outH, outW]
Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
              const Conv2dFuncOptions& options = {});

/// The algorithm that `conv2d` would run.
ConvAlgorithm conv2d_algorithm(const Tensor& input, const Tensor& weight,
                               const Conv2dFuncOptions& options = {});

struct Conv1dFuncOptions {
  std::int64_t stride = 1;
  Padding1d padding = 0;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
};

/// input [N, C, L], weight [O, C / groups, k], bias [O] or none -> [N, O, outL]
Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
              const Conv1dFuncOptions& options = {});

struct ConvTranspose2dFuncOptions {
  Size2d stride = 1;
  Padding padding = 0;  ///< Cut from the output. It cannot be `same`.
  /// Added to the output's bottom and right. Less than the stride, or than the dilation.
  Size2d output_padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
};

/// The adjoint of `conv2d` with the same weight and options.
/// input [N, C, H, W], weight [C, O / groups, kH, kW], bias [O] or none -> [N, O, outH, outW],
/// where outH = (H - 1) * stride + (kH - 1) * dilation + 1 - top - bottom + output_padding.
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                        const ConvTranspose2dFuncOptions& options = {});

enum class ColumnOrder {
  Convolution,  ///< [N, C, kH, kW, outH, outW]
  Sequence,     ///< [N, outH, outW, C, kH, kW]
};

struct Im2colOptions {
  Size2d stride = 1;
  Padding padding = 0;
  Size2d dilation = 1;
  ColumnOrder order = ColumnOrder::Convolution;
};

/// Copies out every window of input [N, C, H, W], with zeros for the padding.
Tensor im2col(const Tensor& input, Size2d kernel, const Im2colOptions& options = {});

/// The adjoint of `im2col`: sums the windows back into [N, C, image.height, image.width].
Tensor col2im(const Tensor& columns, Size2d image, const Im2colOptions& options = {});

}  // namespace linnet
