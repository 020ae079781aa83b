#pragma once

#include <linnet/arithmetic.h>
#include <linnet/layers.h>
#include <linnet/view.h>

#include <algorithm>

#include "nn/src/models/families.h"

namespace linnet::nn::mobilenet {

using Activation = Tensor (*)(const Tensor&);

/// The nearest multiple of 8, or the next one if that would lose over a tenth.
inline std::int64_t round_channels(double channels) {
  const auto rounded = std::max<std::int64_t>(8, static_cast<std::int64_t>(channels + 4) / 8 * 8);
  return static_cast<double>(rounded) < 0.9 * channels ? rounded + 8 : rounded;
}

/// [N, C, H, W] -> [N, C, 1, 1]
inline Tensor pool_to_pixel(const Tensor& x) {
  return reshape(global_avg_pool(x), {x.size(0), x.size(1), 1, 1});
}

/// Scales each channel by a gate computed from the means of all channels.
struct SqueezeExcite : Module {
  SqueezeExcite(std::int64_t channels, std::int64_t squeezed)
      : conv_reduce(child("conv_reduce", Conv2d(channels, squeezed, 1))),
        conv_expand(child("conv_expand", Conv2d(squeezed, channels, 1))) {}

  Tensor forward(const Tensor& x) override {
    return x * hardsigmoid(conv_expand(relu(conv_reduce(pool_to_pixel(x)))));
  }

  Conv2d& conv_reduce;
  Conv2d& conv_expand;
};

struct BlockSpec {
  std::int64_t hidden = 0;  ///< The channels of the depthwise convolution.
  std::int64_t out = 0;
  std::int64_t kernel = 3;
  std::int64_t stride = 1;
  Activation activation = relu6;
  bool squeeze_excite = false;

  Conv2d depthwise() const { return padded_conv(hidden, hidden, kernel, stride, hidden); }

  std::unique_ptr<Module> gate() const {
    if (!squeeze_excite) return std::make_unique<Identity>();
    return std::make_unique<SqueezeExcite>(hidden, round_channels(static_cast<double>(hidden) / 4));
  }

  bool keeps_shape(std::int64_t in) const { return stride == 1 && in == out; }
};

/// Depthwise, then pointwise. V1 ends it with the activation; V2 and V3 leave it linear, and add
/// the input where the shapes agree.
struct DepthwiseSeparable : Module {
  DepthwiseSeparable(const BlockSpec& block, bool ends_linear)
      : spec(block),
        is_linear(ends_linear),
        conv_dw(child("conv_dw", spec.depthwise())),
        bn1(child("bn1", BatchNorm(spec.hidden))),
        se(child("se", spec.gate())),
        conv_pw(child("conv_pw", padded_conv(spec.hidden, spec.out, 1))),
        bn2(child("bn2", BatchNorm(spec.out))) {}

  Tensor forward(const Tensor& x) override {
    Tensor y = se(spec.activation(bn1(conv_dw(x))));
    y = bn2(conv_pw(y));
    if (!is_linear) return spec.activation(y);
    return spec.keeps_shape(spec.hidden) ? y + x : y;
  }

  BlockSpec spec;
  bool is_linear;
  Conv2d& conv_dw;
  BatchNorm& bn1;
  Module& se;
  Conv2d& conv_pw;
  BatchNorm& bn2;
};

/// Expands to the hidden channels, filters them depthwise and projects them back.
struct InvertedResidual : Module {
  InvertedResidual(std::int64_t in, const BlockSpec& spec)
      : activation(spec.activation),
        has_skip(spec.keeps_shape(in)),
        conv_pw(child("conv_pw", padded_conv(in, spec.hidden, 1))),
        bn1(child("bn1", BatchNorm(spec.hidden))),
        conv_dw(child("conv_dw", spec.depthwise())),
        bn2(child("bn2", BatchNorm(spec.hidden))),
        se(child("se", spec.gate())),
        conv_pwl(child("conv_pwl", padded_conv(spec.hidden, spec.out, 1))),
        bn3(child("bn3", BatchNorm(spec.out))) {}

  Tensor forward(const Tensor& x) override {
    Tensor y = activation(bn1(conv_pw(x)));
    y = se(activation(bn2(conv_dw(y))));
    y = bn3(conv_pwl(y));
    return has_skip ? y + x : y;
  }

  Activation activation;
  bool has_skip;
  Conv2d& conv_pw;
  BatchNorm& bn1;
  Conv2d& conv_dw;
  BatchNorm& bn2;
  Module& se;
  Conv2d& conv_pwl;
  BatchNorm& bn3;
};

/// The last stage of V3.
struct PointwiseHardswish : Module {
  PointwiseHardswish(std::int64_t in, std::int64_t out)
      : conv(child("conv", padded_conv(in, out, 1))), bn1(child("bn1", BatchNorm(out))) {}

  Tensor forward(const Tensor& x) override { return hardswish(bn1(conv(x))); }

  Conv2d& conv;
  BatchNorm& bn1;
};

}  // namespace linnet::nn::mobilenet
