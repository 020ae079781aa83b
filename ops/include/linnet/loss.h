#pragma once

#include <linnet/tensor.h>

namespace linnet {

enum class Reduction { Mean, Sum, None };

struct CrossEntropyOptions {
  Tensor weight = {};  ///< [classes]
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::Mean;
  double label_smoothing = 0;
};

/// logits [N, classes], int64 targets [N] -> one number, or [N] with `Reduction::None`.
/// The mean divides by the total weight of the targets that are not ignored.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options = {});

struct LossOptions {
  Reduction reduction = Reduction::Mean;
};

/// (input - target)^2. The two have one shape.
Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

}  // namespace linnet
