#pragma once

#include <linnet/tensor.h>

// Floating-point targets get a gradient if they need one. Weights do not.
namespace linnet {

/// Whether a loss is one number, or with `None` one for each sample or element.
enum class Reduction { Mean, Sum, None };

struct CrossEntropyOptions {
  Tensor weight = {};                ///< [classes]
  std::int64_t ignore_index = -100;  ///< For int64 targets only.
  Reduction reduction = Reduction::Mean;
  double label_smoothing = 0;
};

/// logits [N, classes, ...] -> one number, or [N, ...] with `Reduction::None`. The targets are
/// - int64 classes [N, ...]: the mean divides by the total weight of those not ignored; or
/// - probabilities with the logits' shape and dtype: the mean divides by the number of losses.
///
/// A class with no share in the target adds nothing, even if its logit is -inf.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options = {});

// In the losses below, the targets have the input's shape. Unlike PyTorch's they never broadcast,
// since [N, 1] against [N] is nearly always a mistake.

struct LossOptions {
  Reduction reduction = Reduction::Mean;
};

/// (input - targets)^2
Tensor mse_loss(const Tensor& input, const Tensor& targets, const LossOptions& options = {});
/// |input - targets|
Tensor l1_loss(const Tensor& input, const Tensor& targets, const LossOptions& options = {});

/// Both weights have the logits' dtype and broadcast to their shape.
struct BinaryCrossEntropyOptions {
  Tensor weight = {};      ///< Scales each loss.
  Tensor pos_weight = {};  ///< Scales the positive term: [classes] for logits [N, classes].
  Reduction reduction = Reduction::Mean;
};

/// The cross-entropy of sigmoid(logits) against probabilities.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const BinaryCrossEntropyOptions& options = {});

}  // namespace linnet
