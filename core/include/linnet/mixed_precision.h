#pragma once

#include <string_view>

namespace linnet {

/// The type in which float32 convolutions, `linear`, `matmul` and attention multiply. Weights,
/// statistics and sums stay in float32 with each, and every tensor still reads as float32.
enum class Precision {
  /// Operands are not rounded.
  Float32,
  /// Products are in bfloat16 if the CPU has them. The images around convolutions and their
  /// gradients are stored in bfloat16 on any CPU, which halves their memory.
  BFloat16,
  /// Products are in 16-bit integers, in the layers where that is faster on this CPU. Operands are
  /// scaled as they are multiplied, so nothing needs calibration, and tensors stay in float32.
  Int16,
  /// Images are stored in bfloat16, and each layer multiplies in the faster of the two types. That
  /// is int16 for attention and for Winograd's convolutions, which bfloat16 leaves in float32.
  BFloat16AndInt16,
};

/// Returns "fp32", "bf16", "int16" or "bf16+int16".
std::string_view to_string(Precision precision);
/// Returns the precision that `to_string` gives this name, and throws for any other name.
Precision parse_precision(std::string_view name);

/// Returns the precision in which a training step is fastest on this CPU, within `active_isa()`.
Precision fastest_precision();

namespace detail {
/// Sets this thread's precision, and returns the one that it had.
Precision exchange_precision(Precision precision);
/// Makes the kernels for int16 callable. A program that never calls it does not link them.
void link_int16_kernels();
}  // namespace detail

/// Sets the precision in which float32 ops on this thread multiply until the end of the scope, like
/// `torch.autocast`. Their backward uses that precision too, whenever it runs.
class MixedPrecision {
 public:
  /// Takes `fastest_precision()`, or float32 if `enabled` is false.
  [[gnu::always_inline]] explicit MixedPrecision(bool enabled = true)
      : MixedPrecision(enabled ? fastest_precision() : Precision::Float32) {}
  /// Takes the given precision, whether or not it is the fastest.
  [[gnu::always_inline]] explicit MixedPrecision(Precision precision)
      : previous_(detail::exchange_precision(precision)) {
    if (precision == Precision::Int16 || precision == Precision::BFloat16AndInt16)
      detail::link_int16_kernels();
  }
  /// Puts this thread's precision back as it was before.
  ~MixedPrecision() { detail::exchange_precision(previous_); }
  MixedPrecision(const MixedPrecision&) = delete;
  MixedPrecision& operator=(const MixedPrecision&) = delete;

 private:
  Precision previous_;
};

/// Returns the precision of this thread's innermost `MixedPrecision`, or float32 if it has none.
Precision current_precision();

/// Returns whether `current_precision()` is other than float32.
bool mixed_precision_enabled();

/// Returns whether the CPU multiplies bfloat16 more quickly than float32, and the kernels may use
/// that. Where it does not, `fastest_precision()` may still be int16.
bool mixed_precision_is_faster();

}  // namespace linnet
