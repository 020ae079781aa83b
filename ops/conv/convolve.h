#pragma once

#include <linnet/autograd.h>

#include "ops/conv/conv_plan.h"

// Binds tensors to a plan and runs it. The convolutions, linear and matmul all end here. The input
// is [N, C, H, W] and the weight [O, C / groups, kH, kW]; both may lack the last axis or two.
namespace linnet {

class Expansion;

/// `may_feed_batch_norm` gathers the output's statistics. The output may be a pending Expansion.
Tensor convolve(const ConvPlan& plan, const Tensor& input, const Tensor& weight, const Tensor& bias,
                bool may_feed_batch_norm, ConvDirection direction = ConvDirection::Forward);

/// The gradients that `context` needs, of an op whose inputs are input, weight and bias.
/// `input` may stand in for the op's own, in which case it is not pending. `expansion` is the one
/// behind the op's output, if there was one.
std::vector<Tensor> convolve_backward(const ConvPlan& plan, const BackwardContext& context,
                                      const Tensor& gradient, const Tensor& input,
                                      const Tensor& weight,
                                      ConvDirection direction = ConvDirection::Forward,
                                      const Expansion* expansion = nullptr);

}  // namespace linnet
