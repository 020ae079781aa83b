#pragma once

#include <linnet/op_def.h>
#include <linnet/window.h>

#include <string_view>
#include <vector>

#include "ops/kernels/window.h"

namespace linnet {

/// Checks the options, resolves "same" padding and finds the output size.
Window make_window(std::string_view op, Size2d image, Size2d kernel, Size2d stride,
                   const Padding& padding, Size2d dilation = 1, bool ceil_mode = false);

/// The window of the convolution that takes a transposed convolution's output back to `image`.
Window make_transposed_window(std::string_view op, Size2d image, Size2d kernel, Size2d stride,
                              const Padding& padding, Size2d output_padding, Size2d dilation);

/// Top, bottom, left, right.
Shape padding_sides(const Window& window);

/// The stride, padding and dilation, where they are not the defaults. `same` says that the padding
/// was asked for as such.
std::vector<Attribute> window_attributes(const Window& window, bool same);

// From those attributes back.
Padding padding_of(const Settings& settings);
Window window_of(const Settings& settings, const Shape& images, Size2d kernel);
/// ONNX's kernel_shape, strides, and pads or auto_pad.
OnnxBuilder::Attributes onnx_window(const OnnxBuilder& onnx, Size2d kernel);

}  // namespace linnet
