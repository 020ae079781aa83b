#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "ops/conv/conv_plan.h"
#include "ops/fusion/fusion.h"

// The wide tensor of an inverted residual, y = x W, need never be stored. A depthwise layer
// multiplies it out as it reads, and what batch norm needs of it follows from the covariance of x.
namespace linnet {

/// Outputs with fewer values stay in the caches, and are quicker to store. Tests lower it.
inline thread_local std::int64_t least_expansion = 4 << 20;

/// The pending output of a pointwise convolution with no bias: x [rows, C] * W [C, O].
class Expansion final : public Pending {
 public:
  /// Whether a convolution is of that kind, and about as quick to repeat as to store.
  static bool pays(const ConvPlan& plan, const Tensor& input, const Tensor& bias);

  Expansion(std::shared_ptr<const ConvPlan> plan, const Tensor& input, const Tensor& weight);

  static Tensor output_of(const std::shared_ptr<const Expansion>& expansion);
  /// Null unless the tensor is the whole of such an output, and still pending.
  static std::shared_ptr<const Expansion> behind(const Tensor& tensor);

  void write(std::byte* destination) const override;
  kernels::Factors factors() const;

  /// None where rounding would spoil them.
  std::optional<kernels::ChannelSums> moments() const;

  /// The convolution's backward. Of batch norm's gradient, a*g + b*(y - mean) + c, the middle term
  /// is linear in x, and so goes back through matrices of C x C.
  std::vector<Tensor> backward(const BackwardContext& context) const;

 private:
  /// In float64.
  struct InputMoments {
    Tensor mean;     // [C]
    Tensor scatter;  // [C, C]: the sums of products about the mean.
  };

  /// y's gradient, as g * gain + (x - centre) * slopes + offset. In float64.
  struct NormGradient {
    Tensor centre;  // [C]: the mean of x, rounded as the kernel has it.
    Tensor gain;    // [O]
    Tensor slopes;  // [C, O]
    Tensor offset;  // [O]
  };

  const InputMoments& input_moments() const;
  NormGradient norm_gradient(const Tensor& constants) const;
  /// [O + C + 1, C]: what takes [g, x - centre, 1] to the gradient of x.
  Tensor way_back(const NormGradient& gradient) const;
  /// [C, O], from transpose(g) * (x - centre) and the sums of g.
  Tensor weight_gradient(const NormGradient& gradient, const std::vector<double>& products,
                         const std::vector<double>& totals) const;

  std::shared_ptr<const ConvPlan> plan_;
  DeferredAffine input_;
  Tensor weight_;  // A copy, [C, O], since the optimizer may write the weight first.
  mutable std::once_flag has_input_moments_;
  mutable InputMoments input_moments_;
};

}  // namespace linnet
