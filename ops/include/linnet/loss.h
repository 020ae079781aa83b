#pragma once

#include <linnet/tensor.h>

// Floating-point targets get a gradient if they need one. Weights do not.
namespace linnet {

/// How a loss function combines the losses of the samples or elements.
enum class Reduction {
  Mean,  ///< Returns their mean, as one number.
  Sum,   ///< Returns their sum, as one number.
  None,  ///< Returns each loss by itself.
};

/// The options of `cross_entropy`.
struct CrossEntropyOptions {
  Tensor weight = {};  ///< An optional weight for each class, [classes]. It gets no gradient.
  std::int64_t ignore_index = -100;       ///< An int64 target that adds no loss and no gradient.
  Reduction reduction = Reduction::Mean;  ///< How the losses are combined.
  double label_smoothing = 0;  ///< The share of each target that is spread evenly over all classes.
};

/// Returns the cross-entropy between the softmax of logits [N, classes, ...] and the targets. The
/// result is one number, or [N, ...] with `Reduction::None`. The targets are
/// - int64 classes [N, ...]: the mean divides by the total weight of those not ignored; or
/// - probabilities with the logits' shape and dtype: the mean divides by the number of losses.
///
/// A class with no share in the target adds nothing, even if its logit is -inf.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options = {});

/// The options of `dice_loss`.
struct DiceOptions {
  std::int64_t ignore_index = -100;  ///< A target whose pixels are left out of the sums.
  double smooth = 1;                 ///< The number added above and below each class's fraction.
};

/// Returns the soft Dice loss of logits [N, classes, ...] against int64 classes [N, ...], as one
/// number. It is 1 minus the mean over the classes of (2 * sum(p * t) + smooth) / (sum(p + t) +
/// smooth), where p is the softmax, t the one-hot targets, and the sums are over the whole batch.
Tensor dice_loss(const Tensor& logits, const Tensor& targets, const DiceOptions& options = {});

// In the losses below, the targets have the input's shape. Unlike PyTorch's they never broadcast,
// since [N, 1] against [N] is nearly always a mistake.

/// The options of a loss that has only a reduction.
struct LossOptions {
  Reduction reduction = Reduction::Mean;  ///< How the losses are combined.
};

/// Returns the mean squared error, (input - targets)^2. The targets must have the input's shape.
Tensor mse_loss(const Tensor& input, const Tensor& targets, const LossOptions& options = {});
/// Returns the mean absolute error, |input - targets|. The targets must have the input's shape.
Tensor l1_loss(const Tensor& input, const Tensor& targets, const LossOptions& options = {});

/// The options of `smooth_l1_loss`.
struct SmoothL1Options {
  Reduction reduction = Reduction::Mean;  ///< How the losses are combined.
  double beta = 1;  ///< The error at which the loss turns from quadratic to linear.
};

/// Returns the smooth L1 loss of the errors d = |input - targets|: d^2 / (2 beta) below beta, and d
/// - beta / 2 from there on. The targets must have the input's shape.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& targets,
                      const SmoothL1Options& options = {});

/// The options of `kl_div`.
struct KlDivOptions {
  Reduction reduction = Reduction::Mean;  ///< How the losses are combined.
  /// Whether the mean is over the first axis alone, as a divergence is defined. This is PyTorch's
  /// "batchmean".
  bool batch_mean = false;
  bool log_target = false;  ///< Whether the targets are log-probabilities too.
};

/// Returns the Kullback-Leibler divergence, targets * (log(targets) - input), where the input holds
/// log-probabilities. The targets must have the input's shape.
Tensor kl_div(const Tensor& input, const Tensor& targets, const KlDivOptions& options = {});

/// The options of `binary_cross_entropy_with_logits`. Both weights have the logits' dtype,
/// broadcast to their shape, and get no gradient.
struct BinaryCrossEntropyOptions {
  Tensor weight = {};  ///< An optional factor for each loss.
  /// An optional factor for the term of the positive class: [classes] for logits [N, classes].
  Tensor pos_weight = {};
  Reduction reduction = Reduction::Mean;  ///< How the losses are combined.
};

/// Returns the binary cross-entropy of sigmoid(logits) against target probabilities, which must
/// have the logits' shape.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const BinaryCrossEntropyOptions& options = {});

/// Returns the quality focal loss of Generalized Focal Loss (Li et al., 2020): the binary
/// cross-entropy times (sigmoid(logits) - targets)^2. The targets must have the logits' shape, and
/// get no gradient. A negative target is ignored, though the mean counts it.
Tensor quality_focal_loss(const Tensor& logits, const Tensor& targets,
                          const LossOptions& options = {});

}  // namespace linnet
