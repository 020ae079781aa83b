#pragma once

#include <linnet/tensor.h>

#include <cstdint>
#include <optional>

#include "ops/kernels/elementwise/activation.h"

// The kernels of this folder serve sessions. They read floats or bytes, as their input is quantised
// or not, and write through a stage. On bytes, every instruction set gives the same bits.
namespace linnet::kernels {

/// They may read this far past the end of an input.
inline constexpr std::int64_t kSlackBytes = 64;
/// Values of their work below which another thread costs more than it saves.
inline constexpr std::int64_t kPackedGrain = 4096;

/// Quantisation parameters. A byte stands for the value scale * (byte - zero_point).
struct QuantParams {
  float scale = 1;
  std::int32_t zero_point = 0;

  bool operator==(const QuantParams&) const = default;
};

/// What happens to an op's result on its way to memory.
struct OutputStage {
  /// A result is rounded to this before a hardswish or hardsigmoid, as it is by other runtimes.
  std::optional<QuantParams> inner_quant = {};
  Activation activation = {};
  /// With one the result is stored as bytes, and otherwise as floats.
  std::optional<QuantParams> quant = {};
  /// [2, C], or none: the factor of each channel before and after an int8 layer's activation.
  Tensor stretch = {};

  std::int64_t value_bytes() const { return quant ? 1 : sizeof(float); }
  /// What the sums are counted in: the step of a rounding that comes before the activation, or 1.
  float unit() const {
    if (inner_quant) return inner_quant->scale;
    return quant && activation.only_clamps() ? quant->scale : 1;
  }
};

}  // namespace linnet::kernels
