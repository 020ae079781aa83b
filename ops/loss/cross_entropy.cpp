// The losses of a softmax over classes. Labels go to fused kernels, and probabilities to plain ops.
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <numeric>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "ops/elementwise/elementwise.h"
#include "ops/kernels/loss/class_loss.h"
#include "ops/loss/loss.h"
#include "ops/reduction/softmax.h"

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

/// How many labels are of each class. Throws if one is no class and is not ignored.
std::vector<double> count_labels(std::string_view op, const Tensor& labels, std::int64_t classes,
                                 std::int64_t ignore_index) {
  // Neighbours count apart, or each would wait for the one before it. The last bin is for ignoring.
  constexpr std::int64_t kBanks = 4;
  const auto* const values = labels.data<std::int64_t>();
  const std::int64_t size = labels.numel();
  const int workers = worker_count(size, kElementGrain);
  std::vector<std::vector<std::int64_t>> parts(workers);
  run_workers(workers, [&](int worker) {
    std::vector<std::int64_t> bins(kBanks * (classes + 1));
    const auto [begin, end] = share(size, worker, workers);
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t label = values[i];
      if (label != ignore_index && (label < 0 || label >= classes)) {
        fail("{}: target {} in row {} is not one of the {} classes, 0 to {}", op, label,
             i / (size / labels.size(0)), classes, classes - 1);
      }
      ++bins[kBanks * (label == ignore_index ? classes : label) + i % kBanks];
    }
    parts[worker] = std::move(bins);
  });
  std::vector<double> counts(classes);
  for (const std::vector<std::int64_t>& bins : parts) {
    for (std::int64_t i = 0; i < kBanks * classes; ++i)
      counts[i / kBanks] += static_cast<double>(bins[i]);
  }
  return counts;
}

/// Dense in one of the two layouts that the kernels take.
Tensor dense_logits(const Tensor& logits) {
  return logits.is_contiguous(Layout::ChannelsLast) ? logits : logits.contiguous();
}

template <typename T>
kernels::LabelledLogits<T> labelled(const Tensor& logits, const Tensor& labels,
                                    std::int64_t ignore_index) {
  const bool has_planes = logits.numel() > 0 && !logits.is_contiguous(Layout::ChannelsLast);
  const std::int64_t images = has_planes ? logits.size(0) : 1;
  return {logits.data<T>(), labels.data<std::int64_t>(), images,
          logits.size(1),   labels.numel() / images,     has_planes,
          ignore_index};
}

template <typename T>
kernels::ClassFactors<T> smoothed_factors(const std::vector<double>& weights, double smoothing) {
  const double spread = smoothing / static_cast<double>(weights.size());
  kernels::ClassFactors<T> factors;
  for (const double weight : weights) {
    factors.own.push_back(static_cast<T>(weight * (1 - smoothing + spread)));
    factors.other.push_back(static_cast<T>(weight * spread));
  }
  return factors;
}

Tensor cross_entropy_of_labels(Op& op, const Tensor& logits, const Tensor& labels,
                               const CrossEntropyOptions& options) {
  const std::int64_t ignored = options.ignore_index;
  const double smoothing = options.label_smoothing;
  const std::vector<double> counts = count_labels("cross_entropy", labels, logits.size(1), ignored);
  const std::vector<double> weights = options.weight.defined() ? options.weight.to_vector<double>()
                                                               : std::vector(counts.size(), 1.0);
  const LossReduction batch = {
      options.reduction, std::inner_product(counts.begin(), counts.end(), weights.begin(), 0.0)};
  const Tensor losses = empty(labels.shape(), logits.dtype());
  with_floating(logits.dtype(), [&]<typename T>() {
    kernels::cross_entropy_forward(labelled<T>(logits, labels, ignored),
                                   smoothed_factors<T>(weights, smoothing),
                                   losses.mutable_data<T>());
  });
  return op.finish(batch.apply(losses), {logits, labels}, [=](const BackwardContext& context) {
    const Tensor each = batch.gradient(context.grad()).contiguous();
    const Tensor grad = empty_like(context.saved(0));
    with_floating(grad.dtype(), [&]<typename T>() {
      kernels::cross_entropy_backward(labelled<T>(context.saved(0), context.saved(1), ignored),
                                      smoothed_factors<T>(weights, smoothing), each.data<T>(),
                                      batch.reduction == Reduction::None ? 1 : 0,
                                      grad.mutable_data<T>());
    });
    return std::vector{grad, Tensor(), Tensor()};
  });
}

/// The targets become a factor for each logit, which holds the class's weight, the smoothing and
/// the minus sign. A loss is then the sum over classes of factor * log-probability.
Tensor cross_entropy_of_probabilities(Op& op, const Tensor& logits, const Tensor& targets,
                                      const CrossEntropyOptions& options) {
  const double smoothing = options.label_smoothing;
  const auto classes = static_cast<double>(logits.size(1));
  const Tensor weight = along_classes(
      options.weight.defined() ? options.weight : ones({logits.size(1)}, logits.dtype()), logits);
  const LossReduction batch = {options.reduction, static_cast<double>(logits.numel()) / classes};
  const Tensor factors = (targets * (smoothing - 1) - smoothing / classes) * weight;
  const Tensor log_p = log_softmax(logits, 1);
  const Tensor losses =
      sum(evaluate("cross_entropy", Formula::MultiplyUnlessZero, {factors, log_p}), {1});
  return op.finish(batch.apply(losses), {log_p, factors, op.needs_grad(1) ? weight : Tensor()},
                   [batch, smoothing](const BackwardContext& context) {
                     Tensor each = batch.gradient(context.grad());
                     if (batch.reduction == Reduction::None) each = with_class_axis(each);
                     std::vector<Tensor> grads(3);
                     if (context.needs_grad(0)) {
                       const Tensor grad = evaluate("cross_entropy", Formula::MultiplyUnlessZero,
                                                    {context.saved(1), each});
                       grads[0] = log_softmax_gradient(context.saved(0), grad, 1);
                     }
                     if (context.needs_grad(1))
                       grads[1] = context.saved(0) * (context.saved(2) * (smoothing - 1)) * each;
                     return grads;
                   });
}

void check_class_logits(std::string_view op, const Tensor& logits, const Tensor& targets) {
  check_floating(op, "logits", logits);
  if (logits.dim() < 2 || logits.size(1) == 0) {
    fail("{}: logits {} must be [N, classes, ...], with at least one class", op, logits.shape());
  }
  check_defined(op, "targets", targets);
}

void check_cross_entropy(const Tensor& logits, const Tensor& targets,
                         const CrossEntropyOptions& options) {
  check_class_logits("cross_entropy", logits, targets);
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
  Op op("cross_entropy", {logits, targets, options.weight},
        {{"ignore_index", options.ignore_index},
         loss_attribute(options.reduction),
         {"label_smoothing", options.label_smoothing}});
  return is_floating(targets.dtype())
             ? cross_entropy_of_probabilities(op, logits, targets, options)
             : cross_entropy_of_labels(op, dense_logits(logits), targets.contiguous(), options);
}

Tensor dice_loss(const Tensor& logits, const Tensor& targets, const DiceOptions& options) {
  check_class_logits("dice_loss", logits, targets);
  if (const Shape shape = without_classes(logits.shape());
      targets.dtype() != DType::Int64 || targets.shape() != shape) {
    fail("dice_loss: targets are {} {}, but must be int64 classes {}", targets.dtype(),
         targets.shape(), shape);
  }
  if (!(options.smooth > 0)) fail("dice_loss: smooth is {}, but must be positive", options.smooth);
  const std::int64_t ignored = options.ignore_index;
  Op op("dice_loss", {logits, targets}, {{"ignore_index", ignored}, {"smooth", options.smooth}});
  const Tensor values = dense_logits(logits);
  const Tensor labels = targets.contiguous();
  const std::int64_t classes = logits.size(1);
  std::vector<double> totals = count_labels("dice_loss", labels, classes, ignored);
  std::vector<double> scores = with_floating(logits.dtype(), [&]<typename T>() {
    return kernels::probability_sums(labelled<T>(values, labels, ignored));
  });
  double loss = 0;
  for (std::int64_t c = 0; c < classes; ++c) {
    totals[c] += scores[classes + c] + options.smooth;
    scores[c] = (2 * scores[c] + options.smooth) / totals[c];
    loss += (1 - scores[c]) / static_cast<double>(classes);
  }
  return op.finish(
      full({}, loss, logits.dtype()), {values, labels}, [=](const BackwardContext& context) {
        const double each = context.grad().item<double>() / static_cast<double>(classes);
        const Tensor grad = empty_like(context.saved(0));
        with_floating(grad.dtype(), [&]<typename T>() {
          kernels::ClassFactors<T> slopes;
          for (std::int64_t c = 0; c < classes; ++c) {
            slopes.own.push_back(static_cast<T>(each * (scores[c] - 2) / totals[c]));
            slopes.other.push_back(static_cast<T>(each * scores[c] / totals[c]));
          }
          kernels::probability_sums_backward(
              labelled<T>(context.saved(0), context.saved(1), ignored), slopes,
              grad.mutable_data<T>());
        });
        return std::vector{grad, Tensor()};
      });
}

}  // namespace linnet
