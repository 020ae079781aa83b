// Both kinds of target become a factor for each logit, which holds the class's weight, the
// smoothing and the minus sign. A loss is then the sum over classes of factor * log-probability.
#include <linnet/reduction.h>
#include <linnet/view.h>

#include "core/src/check.h"
#include "core/src/dispatch.h"
#include "ops/src/elementwise.h"
#include "ops/src/loss.h"
#include "ops/src/softmax.h"

namespace linnet {
namespace {

/// `shape` without its classes.
Shape without_classes(Shape shape) {
  shape.erase(shape.begin() + 1);
  return shape;
}

/// [N, ...] -> [N, 1, ...]
Tensor with_class_axis(const Tensor& tensor) {
  Shape shape = tensor.shape();
  shape.insert(shape.begin() + 1, 1);
  return reshape(tensor, shape);
}

/// [classes] -> [classes, 1, ...], which broadcasts against the logits.
Tensor along_classes(const Tensor& values, const Tensor& logits) {
  Shape shape(logits.dim() - 1, 1);
  shape[0] = logits.size(1);
  return reshape(values, shape);
}

/// The total weight of the labels that are not ignored. Throws if one is not a class.
double checked_label_weight(const Tensor& labels, const Tensor& weight, std::int64_t ignore_index) {
  const std::vector<double> weights = weight.to_vector<double>();
  const std::vector<std::int64_t> values = labels.to_vector<std::int64_t>();
  const std::int64_t classes = std::ssize(weights);
  double total = 0;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] == ignore_index) continue;
    if (values[i] < 0 || values[i] >= classes) {
      fail("cross_entropy: target {} in row {} is not one of the {} classes, 0 to {}", values[i],
           i / (labels.numel() / labels.size(0)), classes, classes - 1);
    }
    total += weights[values[i]];
  }
  return total;
}

/// Laid out like the logits, which serve only for that.
template <typename T>
Tensor label_factors(const Tensor& logits, const Tensor& labels, const Tensor& weight,
                     const CrossEntropyOptions& options) {
  const double spread = options.label_smoothing / static_cast<double>(logits.size(1));
  const auto factor = [ignored = options.ignore_index, other = static_cast<T>(-spread),
                       own = static_cast<T>(options.label_smoothing - 1 - spread)](
                          T /*logit*/, std::int64_t label, std::int64_t index, T class_weight) {
    return label == ignored ? 0 : class_weight * (label == index ? own : other);
  };
  return map_elements<T, T, std::int64_t, std::int64_t, T>(
      "cross_entropy", factor, logits, with_class_axis(labels),
      along_classes(arange(logits.size(1)), logits), weight);
}

void check_cross_entropy(const Tensor& logits, const Tensor& targets,
                         const CrossEntropyOptions& options) {
  check_floating("cross_entropy", "logits", logits);
  if (logits.dim() < 2 || logits.size(1) == 0) {
    fail("cross_entropy: logits {} must be [N, classes, ...], with at least one class",
         logits.shape());
  }
  check_defined("cross_entropy", "targets", targets);
  const bool soft = targets.dtype() == logits.dtype() && targets.shape() == logits.shape();
  const Shape labels = without_classes(logits.shape());
  if (!soft && (targets.dtype() != DType::Int64 || targets.shape() != labels)) {
    fail("cross_entropy: targets are {} {}, but must be int64 classes {} or {} probabilities {}",
         targets.dtype(), targets.shape(), labels, logits.dtype(), logits.shape());
  }
  if (soft && options.ignore_index >= 0) {
    fail("cross_entropy: ignore_index is {}, but the targets are probabilities",
         options.ignore_index);
  }
  check_optional("cross_entropy", "weight", options.weight, {logits.size(1)}, logits.dtype());
  check_fixed_weight("cross_entropy", "weight", options.weight);
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail("cross_entropy: label_smoothing is {}, but must be from 0 to 1", options.label_smoothing);
  }
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options) {
  check_cross_entropy(logits, targets, options);
  const double smoothing = options.label_smoothing;
  Op op("cross_entropy", {logits, targets, options.weight},
        {{"ignore_index", options.ignore_index},
         loss_attribute(options.reduction),
         {"label_smoothing", smoothing}});
  const auto classes = static_cast<double>(logits.size(1));
  const Tensor weight = along_classes(
      options.weight.defined() ? options.weight : ones({logits.size(1)}, logits.dtype()), logits);
  const bool soft = is_floating(targets.dtype());
  const LossReduction batch = {options.reduction,
                               soft ? static_cast<double>(logits.numel()) / classes
                                    : checked_label_weight(targets, weight, options.ignore_index)};
  const Tensor factors = soft ? (targets * (smoothing - 1) - smoothing / classes) * weight
                              : with_floating(logits.dtype(), [&]<typename T>() {
                                  return label_factors<T>(logits, targets, weight, options);
                                });
  const Tensor log_p = log_softmax(logits, 1);
  const Tensor losses =
      sum(evaluate("cross_entropy", Formula::MultiplyUnlessZero, {factors, log_p}), {1});
  return op.finish(batch.apply(losses), {log_p, factors, op.needs_grad(1) ? weight : Tensor()},
                   [batch, smoothing](const BackwardContext& context) {
                     Tensor each = batch.gradient(context.grad());
                     if (batch.reduction == Reduction::None) each = with_class_axis(each);
                     std::vector<Tensor> grads(3);
                     if (context.needs_grad(0)) {
                       // `each` is infinite if every row is ignored.
                       const Tensor grad = evaluate("cross_entropy", Formula::MultiplyUnlessZero,
                                                    {context.saved(1), each});
                       grads[0] = log_softmax_gradient(context.saved(0), grad, 1);
                     }
                     if (context.needs_grad(1))
                       grads[1] = context.saved(0) * (context.saved(2) * (smoothing - 1)) * each;
                     return grads;
                   });
}

}  // namespace linnet
