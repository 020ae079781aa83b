#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "ops/fusion/fusion.h"
#include "ops/kernels/conv/conv.h"
#include "ops/kernels/norm/covariance.h"

// The wide tensor of an inverted residual, y = x W, need never be stored. A depthwise layer
// multiplies it out as it reads, and what batch norm needs of it follows from the covariance of x.
namespace linnet {

/// Outputs with fewer values stay in the caches, and are quicker to store. Tests lower it.
inline thread_local std::int64_t least_expansion = 4 << 20;

/// The pending output of a pointwise convolution with no bias: x [rows, C] * W [C, O].
class Expansion final : public Pending {
 public:
  static constexpr std::string_view kName = "expansion";  // In a profile.

  /// Whether the pass of such a convolution is about as quick to repeat as to store.
  static bool pays(const kernels::ConvPass& pass, const Tensor& input);
  /// Returns the pass's output, pending.
  static Tensor of(const kernels::ConvPass& pass, const Tensor& input, const Tensor& weight);
  /// Null unless the tensor is the whole of such an output, and still pending.
  static std::shared_ptr<const Expansion> behind(const Tensor& tensor);

  Expansion(kernels::ConvPass pass, const Tensor& input, const Tensor& weight);

  void write(std::byte* destination) const override;
  const DeferredAffine& input() const { return input_; }
  kernels::Factors factors() const;
  /// Returns the statistics of y, or none where rounding would spoil them.
  std::optional<kernels::ChannelSums> moments() const;

 private:
  friend class ExpansionGradient;

  Shape shape() const;
  const kernels::Covariance& covariance() const;

  kernels::ConvPass pass_;
  DeferredAffine input_;
  Tensor weight_;  // A copy, [C, O], since the optimizer may write the weight first.
  mutable std::once_flag has_covariance_;
  mutable kernels::Covariance covariance_;
};

/// Batch norm's gradient of an expansion, gain * g + scale * (y - mean) + shift, restated so that
/// the convolution's usual backward needs no y. Since y is linear in x, the gradient is also
///     gain * g + (x - centre) * slopes + offset
/// The gain goes into the weight, and the other two terms go back through matrices of C x C.
class ExpansionGradient {
 public:
  /// Returns none unless `gradient` is of that kind and of this expansion, which may be null.
  static std::optional<ExpansionGradient> of(const Expansion* expansion, const Tensor& gradient);

  /// The backward pass takes g, [N, O, H, W], as its gradient.
  const Tensor& gradient() const { return gradient_; }
  /// The backward pass takes the weight times the gain, [O, C, 1, 1], as its weight.
  const Tensor& weight() const { return weight_; }
  kernels::PartnerTerm partner_term() const;
  /// Returns the weight's gradient, given the pass's, which is transpose(g) * (x - centre).
  Tensor weight_gradient(const Tensor& products) const;

 private:
  ExpansionGradient(const Expansion& expansion, const DeferredAffine& given);

  const Expansion& expansion_;
  Tensor gradient_;
  Tensor centre_;  // [C]: the mean of x.
  Tensor weight_;
  Tensor way_back_;  // [C + 1, C]: what takes [x - centre, 1] to its part of the gradient of x.
  std::vector<double> gain_;    // [O]
  std::vector<double> slopes_;  // [C + 1, O], with the offset as its last row.
};

}  // namespace linnet
