#include <linnet/autograd.h>
#include <linnet/loss.h>

#include <cmath>
#include <numeric>

#include "core/src/check.h"
#include "core/src/dispatch.h"
#include "core/src/parallel.h"
#include "core/src/tensor_impl.h"
#include "ops/src/log_softmax.h"

namespace linnet {
namespace {

/// The weighted and smoothed labels: a row's loss is -sum(share * log-probability).
class SoftLabels {
 public:
  SoftLabels(const Tensor& targets, std::int64_t classes, const CrossEntropyOptions& options)
      : labels_(targets.to_vector<std::int64_t>()),
        weights_(options.weight.defined() ? options.weight.to_vector<double>()
                                          : std::vector<double>(classes, 1)),
        ignore_index_(options.ignore_index),
        smoothing_(options.label_smoothing) {
    for (std::int64_t row = 0; row < std::ssize(labels_); ++row) {
      if (ignores(row)) continue;
      if (labels_[row] < 0 || labels_[row] >= classes) {
        fail("cross_entropy: target {} in row {} is not one of the {} classes, 0 to {}",
             labels_[row], row, classes, classes - 1);
      }
      total_weight_ += weights_[labels_[row]];
    }
  }

  bool ignores(std::int64_t row) const { return labels_[row] == ignore_index_; }
  double total_weight() const { return total_weight_; }
  double share(std::int64_t row, std::int64_t label) const {
    const double spread = smoothing_ / static_cast<double>(weights_.size());
    return weights_[label] * (label == labels_[row] ? 1 - smoothing_ + spread : spread);
  }

 private:
  std::vector<std::int64_t> labels_;
  std::vector<double> weights_;
  std::int64_t ignore_index_;
  double smoothing_;
  double total_weight_ = 0;
};

/// Calls `body(row, log-probabilities)` for each row that is not ignored, in parallel.
template <typename T, typename Body>
void for_each_counted_row(const Tensor& logits, const SoftLabels& labels, Body body) {
  const T* values = logits.data<T>();
  const std::int64_t classes = logits.size(1);
  const Shape& strides = logits.strides();
  constexpr std::int64_t kExponentialsGrain = kElementGrain / 8;
  parallel_for(logits.size(0), ceil_div(kExponentialsGrain, classes), [&](Range rows) {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      if (!labels.ignores(row))
        body(row, LogSoftmax(values + row * strides[0], classes, strides[1]));
    }
  });
}

template <typename T>
std::vector<double> row_losses(const Tensor& logits, const SoftLabels& labels) {
  const std::int64_t classes = logits.size(1);
  std::vector<double> losses(logits.size(0));
  for_each_counted_row<T>(logits, labels, [&](std::int64_t row, const LogSoftmax<T>& log_p) {
    for (std::int64_t label = 0; label < classes; ++label) {
      // A class with no share may have probability 0; a NaN still comes through.
      const double share = labels.share(row, label);
      if (share != 0 || !std::isinf(log_p[label])) losses[row] -= share * log_p[label];
    }
  });
  return losses;
}

/// `scales` holds the gradient of each row's loss, or one for all of them.
template <typename T>
Tensor logits_gradient(const Tensor& logits, const SoftLabels& labels,
                       const std::vector<double>& scales, double divisor) {
  const std::int64_t classes = logits.size(1);
  Tensor gradient = zeros(logits.shape(), logits.dtype());
  T* out = write_pointer<T>(gradient);
  for_each_counted_row<T>(logits, labels, [&](std::int64_t row, const LogSoftmax<T>& log_p) {
    const double scale = scales[scales.size() == 1 ? 0 : row] / divisor;
    double total = 0;
    for (std::int64_t label = 0; label < classes; ++label) total += labels.share(row, label);
    for (std::int64_t label = 0; label < classes; ++label) {
      out[row * classes + label] =
          static_cast<T>(scale * (total * std::exp(log_p[label]) - labels.share(row, label)));
    }
  });
  return gradient;
}

void check_cross_entropy(const Tensor& logits, const Tensor& targets,
                         const CrossEntropyOptions& options) {
  check_floating("cross_entropy", "logits", logits);
  check_rank("cross_entropy", "logits", logits, 2);
  check_defined("cross_entropy", "targets", targets);
  check_optional("cross_entropy", "targets", targets, {logits.size(0)}, DType::Int64);
  check_optional("cross_entropy", "weight", options.weight, {logits.size(1)}, logits.dtype());
  if (logits.size(1) == 0) fail("cross_entropy: logits {} have no classes", logits.shape());
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail("cross_entropy: label_smoothing is {}, but must be from 0 to 1", options.label_smoothing);
  }
  if (grad_enabled() && options.weight.defined() && options.weight.requires_grad()) {
    fail("cross_entropy: weight requires a gradient, but only the logits get one");
  }
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options) {
  check_cross_entropy(logits, targets, options);
  Op op("cross_entropy", {logits, targets, options.weight},
        {{"ignore_index", options.ignore_index},
         {"reduction", static_cast<std::int64_t>(options.reduction)},
         {"label_smoothing", options.label_smoothing}});
  const SoftLabels labels(targets, logits.size(1), options);
  const double divisor = options.reduction == Reduction::Mean ? labels.total_weight() : 1;
  const std::vector<double> losses =
      with_floating(logits.dtype(), [&]<typename T>() { return row_losses<T>(logits, labels); });
  const Tensor loss =
      options.reduction == Reduction::None
          ? from_vector(losses).to(logits.dtype())
          : full({}, std::accumulate(losses.begin(), losses.end(), 0.0) / divisor, logits.dtype());
  return op.finish(loss, {logits}, [labels, divisor](const BackwardContext& context) {
    const Tensor gradient = with_floating(context.grad().dtype(), [&]<typename T>() {
      return logits_gradient<T>(context.saved(0), labels, context.grad().to_vector<double>(),
                                divisor);
    });
    return std::vector<Tensor>{gradient, {}, {}};
  });
}

}  // namespace linnet
