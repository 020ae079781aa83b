#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace linnet {

/// The log-probabilities of one line of logits, in double.
template <typename T>
class LogSoftmax {
 public:
  LogSoftmax(const T* logits, std::int64_t count, std::int64_t stride = 1)
      : logits_(logits), stride_(stride) {
    for (std::int64_t i = 0; i < count; ++i) peak_ = std::max<double>(peak_, logits[i * stride]);
    double total = 0;
    for (std::int64_t i = 0; i < count; ++i) total += std::exp(logits[i * stride] - peak_);
    log_total_ = std::log(total);
  }

  double operator[](std::int64_t i) const { return (logits_[i * stride_] - peak_) - log_total_; }

 private:
  const T* logits_;
  std::int64_t stride_;
  // Kept apart, since a large peak would round the logarithm away.
  double peak_ = -std::numeric_limits<double>::infinity();
  double log_total_ = 0;
};

}  // namespace linnet
