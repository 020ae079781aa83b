#pragma once

#include <linnet/arithmetic.h>
#include <linnet/layers.h>
#include <linnet/view.h>

#include <algorithm>

#include "nn/models/families.h"

namespace linnet::nn::mobilenet {

using Activation = Tensor (*)(const Tensor&);

/// Rounds channels to the nearest multiple of 8, or upwards if that would lose over a tenth.
inline std::int64_t round_channels(double channels) {
  const auto rounded = std::max<std::int64_t>(8, static_cast<std::int64_t>(channels + 4) / 8 * 8);
  return static_cast<double>(rounded) < 0.9 * channels ? rounded + 8 : rounded;
}

/// As in timm, the batch norms of these families include the activation after them, if any.
struct BatchNormAct : BatchNorm {
  explicit BatchNormAct(std::int64_t channels, Activation function = nullptr)
      : BatchNorm(channels), activation(function) {}

  Tensor forward(const Tensor& x) override {
    const Tensor y = BatchNorm::forward(x);
    return activation != nullptr ? activation(y) : y;
  }

  Activation activation;
};

struct GateSpec {
  std::int64_t squeezed = 0;  ///< The channels inside the gate. With 0, there is no gate.
  Activation activation = relu;
  Activation gate = hardsigmoid;
};

/// Scales each channel by a gate computed from the means of all channels.
struct SqueezeExcite : Module {
  SqueezeExcite(std::int64_t channels, const GateSpec& gate)
      : spec(gate),
        conv_reduce(child("conv_reduce", Conv2d(channels, spec.squeezed, 1))),
        conv_expand(child("conv_expand", Conv2d(spec.squeezed, channels, 1))) {}

  Tensor forward(const Tensor& x) override {
    return x * spec.gate(conv_expand(spec.activation(conv_reduce(pool_to_pixel(x)))));
  }

  GateSpec spec;
  Conv2d& conv_reduce;
  Conv2d& conv_expand;
};

struct BlockSpec {
  std::int64_t hidden = 0;  ///< The channels of the depthwise convolution.
  std::int64_t out = 0;
  std::int64_t kernel = 3;
  std::int64_t stride = 1;
  Activation activation = relu6;
  GateSpec squeeze_excite = {};

  Conv2d depthwise() const { return padded_conv(hidden, hidden, kernel, stride, hidden); }

  std::unique_ptr<Module> gate() const {
    if (squeeze_excite.squeezed == 0) return std::make_unique<Identity>();
    return std::make_unique<SqueezeExcite>(hidden, squeeze_excite);
  }

  bool keeps_shape(std::int64_t in) const { return stride == 1 && in == out; }
};

/// Depthwise, then pointwise. V1 ends it with the activation; V2 and V3 leave it linear, and add
/// the input where the shapes agree.
struct DepthwiseSeparable : Module {
  DepthwiseSeparable(const BlockSpec& spec, bool ends_linear)
      : has_skip(ends_linear && spec.keeps_shape(spec.hidden)),
        conv_dw(child("conv_dw", spec.depthwise())),
        bn1(child("bn1", BatchNormAct(spec.hidden, spec.activation))),
        se(child("se", spec.gate())),
        conv_pw(child("conv_pw", padded_conv(spec.hidden, spec.out, 1))),
        bn2(child("bn2", BatchNormAct(spec.out, ends_linear ? nullptr : spec.activation))) {}

  Tensor forward(const Tensor& x) override {
    const Tensor y = bn2(conv_pw(se(bn1(conv_dw(x)))));
    return has_skip ? y + x : y;
  }

  bool has_skip;
  Conv2d& conv_dw;
  BatchNorm& bn1;
  Module& se;
  Conv2d& conv_pw;
  BatchNorm& bn2;
};

/// Expands to the hidden channels, filters them depthwise and projects them back.
struct InvertedResidual : Module {
  InvertedResidual(std::int64_t in, const BlockSpec& spec)
      : has_skip(spec.keeps_shape(in)),
        conv_pw(child("conv_pw", padded_conv(in, spec.hidden, 1))),
        bn1(child("bn1", BatchNormAct(spec.hidden, spec.activation))),
        conv_dw(child("conv_dw", spec.depthwise())),
        bn2(child("bn2", BatchNormAct(spec.hidden, spec.activation))),
        se(child("se", spec.gate())),
        conv_pwl(child("conv_pwl", padded_conv(spec.hidden, spec.out, 1))),
        bn3(child("bn3", BatchNormAct(spec.out))) {}

  Tensor forward(const Tensor& x) override {
    Tensor y = bn1(conv_pw(x));
    y = se(bn2(conv_dw(y)));
    y = bn3(conv_pwl(y));
    return has_skip ? y + x : y;
  }

  bool has_skip;
  Conv2d& conv_pw;
  BatchNorm& bn1;
  Conv2d& conv_dw;
  BatchNorm& bn2;
  Module& se;
  Conv2d& conv_pwl;
  BatchNorm& bn3;
};

/// A convolution, its batch norm and, unless null, an activation.
struct ConvNorm : Module {
  ConvNorm(Conv2d layer, const std::string& norm_name, Activation activation)
      : conv(child("conv", std::move(layer))),
        norm(child(norm_name, BatchNormAct(conv.weight().size(0), activation))) {}

  Tensor forward(const Tensor& x) override { return norm(conv(x)); }

  Conv2d& conv;
  BatchNorm& norm;
};

/// What all these families share: a stem, stages of blocks, and a classifier after a head.
class MobileNet : public Backbone {
 public:
  Tensor embed(const Tensor& x) override { return head(blocks_(bn1_(conv_stem_(x)))); }
  Tensor forward(const Tensor& x) override { return (*classifier_)((*drop_)(embed(x))); }

 protected:
  MobileNet(Conv2d stem, Activation activation, std::int64_t embedding_size)
      : Backbone(embedding_size),
        channels_(stem.weight().size(0)),
        conv_stem_(child("conv_stem", std::move(stem))),
        bn1_(child("bn1", BatchNormAct(channels_, activation))),
        blocks_(child("blocks", Sequential())) {
    add_stage(conv_stem_, conv_stem_.options().stride.height, channels_);
    add_stage(bn1_, 1, channels_);
  }

  /// Appends a stage of `make(input channels, spec)` for each spec, which has `out` and `stride`.
  template <typename Spec, typename Make>
  void add_blocks(const std::vector<Spec>& specs, const Make& make) {
    Sequential& stage = blocks_.add(Sequential());
    for (const Spec& spec : specs) stage.add(make(std::exchange(channels_, spec.out), spec));
    add_stage(stage, specs[0].stride, channels_);
  }

  void add_classifier(const ModelOptions& options) {
    drop_ = &child("drop", Dropout(options.dropout));
    classifier_ = &child("classifier", classifier_layer(embedding_size(), options));
  }

  /// Returns the output channels of the last block that was added.
  std::int64_t channels() const { return channels_; }

 private:
  /// Pools the last block's feature map [N, C, H, W] into embeddings [N, embedding_size()].
  virtual Tensor head(const Tensor& map) = 0;

  std::int64_t channels_;
  Conv2d& conv_stem_;
  BatchNorm& bn1_;
  Sequential& blocks_;
  Dropout* drop_ = nullptr;
  Module* classifier_ = nullptr;
};

}  // namespace linnet::nn::mobilenet
