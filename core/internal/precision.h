#pragma once

#include <linnet/mixed_precision.h>

namespace linnet {

/// Whether the kernels of `active_isa()` have a product of int16, which then beats float32's.
bool has_int16_products();

/// Whether float32 images are stored in bfloat16.
inline bool stores_bfloat16(Precision precision = current_precision()) {
  return precision == Precision::BFloat16 || precision == Precision::BFloat16AndInt16;
}

/// Whether some products may be in int16.
inline bool allows_int16(Precision precision = current_precision()) {
  return precision == Precision::Int16 || precision == Precision::BFloat16AndInt16;
}

/// Gives an op's backward the precision of its forward. Unlike MixedPrecision, it draws no kernels
/// into a program.
class PrecisionOfForward {
 public:
  explicit PrecisionOfForward(Precision precision)
      : previous_(detail::exchange_precision(precision)) {}
  ~PrecisionOfForward() { detail::exchange_precision(previous_); }
  PrecisionOfForward(const PrecisionOfForward&) = delete;
  PrecisionOfForward& operator=(const PrecisionOfForward&) = delete;

 private:
  Precision previous_;
};

}  // namespace linnet
