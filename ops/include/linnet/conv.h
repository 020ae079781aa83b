#pragma once

#include <linnet/tensor.h>
#include <linnet/window.h>

#include <string_view>

namespace linnet {

/// An algorithm that computes `conv2d`.
enum class ConvAlgorithm {
  Auto,  ///< Takes `Depthwise` if that applies, and otherwise the first of the others that does.
  Pointwise,  ///< Multiplies matrices directly. It needs a 1x1 kernel and no padding.
  /// Multiplies overlapping runs of the input. It needs a kernel as wide as the input, no left or
  /// right padding, no dilation and one group.
  Flattened,
  Depthwise,  ///< Convolves directly. It needs several groups of one input channel each.
  /// Uses Winograd's transform. It needs a 3x3 kernel, stride 1, no dilation and one group, and
  /// `Auto` takes it only where it is faster.
  Winograd,
  Im2col,  ///< Copies out the windows and multiplies matrices. It always applies.
};

/// Returns the name of the algorithm, as the profiler shows it.
std::string_view to_string(ConvAlgorithm algorithm);

/// The options of `conv2d`.
struct Conv2dFuncOptions {
  Size2d stride = 1;    ///< The step between windows.
  Padding padding = 0;  ///< The zeros added around the input.
  Size2d dilation = 1;  ///< The spacing between the kernel's elements.
  /// The number of groups that the channels are split into. As many as the input has channels makes
  /// the convolution depthwise.
  std::int64_t groups = 1;
  /// The algorithm to use. Forcing one that does not apply is an error.
  ConvAlgorithm algorithm = ConvAlgorithm::Auto;
};

/// Applies a 2-D convolution: input [N, C, H, W], weight [O, C / groups, kH, kW] and an optional
/// bias [O] -> [N, O, outH, outW].
Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
              const Conv2dFuncOptions& options = {});

/// Returns the algorithm that `conv2d` would run for these arguments.
ConvAlgorithm conv2d_algorithm(const Tensor& input, const Tensor& weight,
                               const Conv2dFuncOptions& options = {});

/// The options of `conv1d`.
struct Conv1dFuncOptions {
  std::int64_t stride = 1;    ///< The step between windows.
  Padding1d padding = 0;      ///< The zeros added at the ends of the input.
  std::int64_t dilation = 1;  ///< The spacing between the kernel's elements.
  std::int64_t groups = 1;    ///< The number of groups that the channels are split into.
};

/// Applies a 1-D convolution: input [N, C, L], weight [O, C / groups, k] and an optional bias [O]
/// -> [N, O, outL].
Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
              const Conv1dFuncOptions& options = {});

/// The options of `conv_transpose2d`.
struct ConvTranspose2dFuncOptions {
  Size2d stride = 1;    ///< The step in the output between neighbouring pixels of the input.
  Padding padding = 0;  ///< The rows and columns cut from the output. It cannot be `same`.
  /// The rows and columns added at the output's bottom and right. They must be fewer than the
  /// stride or the dilation.
  Size2d output_padding = 0;
  Size2d dilation = 1;      ///< The spacing between the kernel's elements.
  std::int64_t groups = 1;  ///< The number of groups that the channels are split into.
};

/// Applies a 2-D transposed convolution, the adjoint of `conv2d`: input [N, C, H, W], weight [C, O
/// / groups, kH, kW] and an optional bias [O] -> [N, O, outH, outW]. The height is outH = (H - 1) *
/// stride + (kH - 1) * dilation + 1 - top - bottom + output_padding.
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                        const ConvTranspose2dFuncOptions& options = {});

/// The order of the axes of the windows that `im2col` returns and `col2im` takes.
enum class ColumnOrder {
  Convolution,  ///< The windows are [N, C, kH, kW, outH, outW].
  Sequence,     ///< The windows are [N, outH, outW, C, kH, kW].
};

/// The options of `im2col` and `col2im`.
struct Im2colOptions {
  Size2d stride = 1;                             ///< The step between windows.
  Padding padding = 0;                           ///< The zeros added around the image.
  Size2d dilation = 1;                           ///< The spacing between a window's elements.
  ColumnOrder order = ColumnOrder::Convolution;  ///< The order of the windows' axes.
};

/// Copies out every sliding window of an input [N, C, H, W], like PyTorch's `unfold`. By default
/// the result is [N, C, kH, kW, outH, outW].
Tensor im2col(const Tensor& input, Size2d kernel, const Im2colOptions& options = {});

/// Sums windows in the form that `im2col` returns back into images [N, C, image.height,
/// image.width], like PyTorch's `fold`.
Tensor col2im(const Tensor& columns, Size2d image, const Im2colOptions& options = {});

}  // namespace linnet
