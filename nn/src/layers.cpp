#include <linnet/dropout.h>
#include <linnet/layers.h>
#include <linnet/matmul.h>
#include <linnet/view.h>

#include "core/internal/check.h"
#include "nn/internal/init.h"

namespace linnet::nn {

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options) {
  check_size("Linear", "in_features", in_features);
  check_size("Linear", "out_features", out_features);
  weight_ = parameter("weight", empty({out_features, in_features}));
  if (options.bias) bias_ = parameter("bias", empty({out_features}));
  reset_parameters();
}

Tensor Linear::forward(const Tensor& input) { return linear(input, weight_, bias_); }

void Linear::reset_parameters() { reset_weight_and_bias(weight_, bias_); }

Embedding::Embedding(std::int64_t rows, std::int64_t features, const EmbeddingOptions& options)
    : options_(options) {
  check_size("Embedding", "rows", rows);
  check_size("Embedding", "features", features);
  const std::int64_t padding = options.padding_idx.value_or(0);
  if (padding < -rows || padding >= rows) {
    fail("Embedding: padding_idx {} is out of range for {} rows", padding, rows);
  }
  weight_ = parameter("weight", empty({rows, features}));
  reset_parameters();
}

void Embedding::reset_parameters() {
  fill_normal(weight_, 1);
  if (options_.padding_idx) fill_zero(select(weight_, 0, *options_.padding_idx));
}

Tensor Flatten::forward(const Tensor& input) { return flatten(input, first_axis_, last_axis_); }

Dropout::Dropout(double probability) : probability_(probability) {
  if (!(probability >= 0 && probability <= 1)) {
    fail("Dropout: probability is {}, but must be in [0, 1]", probability);
  }
}

Tensor Dropout::forward(const Tensor& input) {
  return is_training() && probability_ > 0 ? dropout(input, probability_) : input;
}

}  // namespace linnet::nn
