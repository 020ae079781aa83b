#pragma once

#include <linnet/conv.h>
#include <linnet/module.h>

#include <cstdint>

// The convolution layers, with PyTorch's defaults, initialisation and parameter names.
namespace linnet::nn {

/// Options for `Conv2d`.
struct Conv2dOptions {
  Size2d stride = 1;        ///< The step between windows.
  Padding padding = 0;      ///< The zeros added around the input.
  Size2d dilation = 1;      ///< The spacing of the kernel's taps.
  std::int64_t groups = 1;  ///< Splits the channels into this many independent convolutions.
  bool bias = true;         ///< Whether the layer adds a learnable bias.
  ConvAlgorithm algorithm = ConvAlgorithm::Auto;  ///< Forces one way to compute the result.
};

/// A 2-D convolution: [N, in_channels, H, W] -> [N, out_channels, outH, outW].
class Conv2d : public Module {
 public:
  /// Creates the layer with random weights. `kernel` is one size, or {height, width}.
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
         const Conv2dOptions& options = {});

  Tensor forward(const Tensor& input) override;
  /// Draws the weight and bias anew, uniformly within 1 / sqrt(in_channels / groups * kH * kW).
  void reset_parameters();

  /// Returns the weight, [out_channels, in_channels / groups, kH, kW].
  const Tensor& weight() const { return weight_; }
  /// Returns the bias, [out_channels], or an undefined tensor if the layer has none.
  const Tensor& bias() const { return bias_; }
  /// Returns the options that the layer was created with.
  const Conv2dOptions& options() const { return options_; }

 private:
  Conv2dOptions options_;
  Tensor weight_;
  Tensor bias_;
};

/// Options for `Conv1d`.
struct Conv1dOptions {
  std::int64_t stride = 1;    ///< The step between windows.
  Padding1d padding = 0;      ///< The zeros added around the input.
  std::int64_t dilation = 1;  ///< The spacing of the kernel's taps.
  std::int64_t groups = 1;    ///< Splits the channels into this many independent convolutions.
  bool bias = true;           ///< Whether the layer adds a learnable bias.
};

/// A 1-D convolution: [N, in_channels, L] -> [N, out_channels, outL].
class Conv1d : public Module {
 public:
  /// Creates the layer with random weights, for a kernel of this length.
  Conv1d(std::int64_t in_channels, std::int64_t out_channels, std::int64_t kernel,
         const Conv1dOptions& options = {});

  Tensor forward(const Tensor& input) override;
  /// Draws the weight and bias anew, uniformly within 1 / sqrt(in_channels / groups * k).
  void reset_parameters();

  /// Returns the weight, [out_channels, in_channels / groups, k].
  const Tensor& weight() const { return weight_; }
  /// Returns the bias, [out_channels], or an undefined tensor if the layer has none.
  const Tensor& bias() const { return bias_; }
  /// Returns the options that the layer was created with.
  const Conv1dOptions& options() const { return options_; }

 private:
  Conv1dOptions options_;
  Tensor weight_;
  Tensor bias_;
};

/// Options for `ConvTranspose2d`.
struct ConvTranspose2dOptions {
  Size2d stride = 1;          ///< The factor by which the output grows.
  Padding padding = 0;        ///< What is cut from each side of the output.
  Size2d output_padding = 0;  ///< Rows and columns added to the output's bottom and right.
  Size2d dilation = 1;        ///< The spacing of the kernel's taps.
  std::int64_t groups = 1;    ///< Splits the channels into this many independent convolutions.
  bool bias = true;           ///< Whether the layer adds a learnable bias.
};

/// A transposed 2-D convolution, which enlarges an image: [N, in_channels, H, W] -> [N,
/// out_channels, outH, outW].
class ConvTranspose2d : public Module {
 public:
  /// Creates the layer with random weights. `kernel` is one size, or {height, width}.
  ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
                  const ConvTranspose2dOptions& options = {});

  Tensor forward(const Tensor& input) override;
  /// Draws the weight and bias anew, uniformly within 1 / sqrt(out_channels / groups * kH * kW).
  void reset_parameters();

  /// Returns the weight, [in_channels, out_channels / groups, kH, kW].
  const Tensor& weight() const { return weight_; }
  /// Returns the bias, [out_channels], or an undefined tensor if the layer has none.
  const Tensor& bias() const { return bias_; }
  /// Returns the options that the layer was created with.
  const ConvTranspose2dOptions& options() const { return options_; }

 private:
  ConvTranspose2dOptions options_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace linnet::nn
