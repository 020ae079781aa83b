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

struct DiceOptions {
  std::int64_t ignore_index = -100;
  double smooth = 1;
};

/// logits [N, classes, ...] and int64 classes [N, ...] -> 1 - the mean over the classes of
/// (2 * sum(p * t) + smooth) / (sum(p + t) + smooth), where p is the softmax, t the one-hot
/// targets, and the sums are over the whole batch.
Tensor dice_loss(const Tensor& logits, const Tensor& targets, const DiceOptions& options = {});

// In the losses below, the targets have the input's shape. Unlike PyTorch's they never broadcast,
// since [N, 1] against [N] is nearly always a mistake.

struct LossOptions {
  Reduction reduction = Reduction::Mean;
};

/// (input - targets)^2
Tensor mse_loss(const Tensor& input, const Tensor& targets, const LossOptions& options = {});
/// |input - targets|
Tensor l1_loss(const Tensor& input, const Tensor& targets, const LossOptions& options = {});

struct SmoothL1Options {
  Reduction reduction = Reduction::Mean;
  double beta = 1;
};

/// With d = |input - targets|: d^2 / (2 beta) below beta, and d - beta / 2 from there on.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& targets,
                      const SmoothL1Options& options = {});

struct KlDivOptions {
  Reduction reduction = Reduction::Mean;
  /// PyTorch's "batchmean": the mean is over the first axis alone, as a divergence is defined.
  bool batch_mean = false;
  bool log_target = false;  ///< The targets are logarithms too.
};

/// targets * (log(targets) - input), where the input holds log-probabilities.
Tensor kl_div(const Tensor& input, const Tensor& targets, const KlDivOptions& options = {});

/// Both weights have the logits' dtype and broadcast to their shape.
struct BinaryCrossEntropyOptions {
  Tensor weight = {};      ///< Scales each loss.
  Tensor pos_weight = {};  ///< Scales the positive term: [classes] for logits [N, classes].
  Reduction reduction = Reduction::Mean;
};

/// The cross-entropy of sigmoid(logits) against probabilities.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const BinaryCrossEntropyOptions& options = {});

/// That cross-entropy times (sigmoid(logits) - targets)^2, as in Generalized Focal Loss (Li et al.,
/// 2020). A negative target is ignored, though the mean counts it. Targets get no gradient.
Tensor quality_focal_loss(const Tensor& logits, const Tensor& targets,
                          const LossOptions& options = {});

}  // namespace linnet
