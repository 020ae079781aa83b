#pragma once

#include <linnet/conv.h>
#include <linnet/module.h>

#include <cstdint>

// The convolution layers. <linnet/layers.h> includes them, and its rules apply.
namespace linnet::nn {

struct Conv2dOptions {
  Size2d stride = 1;
  Padding padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  ConvAlgorithm algorithm = ConvAlgorithm::Auto;
};

class Conv2d : public Module {
 public:
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
         const Conv2dOptions& options = {});

  Tensor forward(const Tensor& input) override;
  /// Draws the weight and bias anew, uniformly within 1 / sqrt(inputs per output).
  void reset_parameters();

  const Tensor& weight() const { return weight_; }  ///< [out, in / groups, kH, kW]
  const Tensor& bias() const { return bias_; }
  const Conv2dOptions& options() const { return options_; }

 private:
  Conv2dOptions options_;
  Tensor weight_;
  Tensor bias_;
};

struct Conv1dOptions {
  std::int64_t stride = 1;
  Padding1d padding = 0;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

class Conv1d : public Module {
 public:
  Conv1d(std::int64_t in_channels, std::int64_t out_channels, std::int64_t kernel,
         const Conv1dOptions& options = {});

  Tensor forward(const Tensor& input) override;
  /// Draws the weight and bias anew, uniformly within 1 / sqrt(inputs per output).
  void reset_parameters();

  const Tensor& weight() const { return weight_; }  ///< [out, in / groups, k]
  const Tensor& bias() const { return bias_; }
  const Conv1dOptions& options() const { return options_; }

 private:
  Conv1dOptions options_;
  Tensor weight_;
  Tensor bias_;
};

struct ConvTranspose2dOptions {
  Size2d stride = 1;
  Padding padding = 0;
  Size2d output_padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

class ConvTranspose2d : public Module {
 public:
  ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
                  const ConvTranspose2dOptions& options = {});

  Tensor forward(const Tensor& input) override;
  /// Draws the weight and bias anew, uniformly within 1 / sqrt(outputs per input).
  void reset_parameters();

  const Tensor& weight() const { return weight_; }  ///< [in, out / groups, kH, kW]
  const Tensor& bias() const { return bias_; }
  const ConvTranspose2dOptions& options() const { return options_; }

 private:
  ConvTranspose2dOptions options_;
  Tensor weight_;
  Tensor bias_;
};

}  // namespace linnet::nn
