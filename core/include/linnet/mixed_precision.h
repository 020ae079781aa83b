#pragma once

namespace linnet {

/// While one lives, float32 convolutions, `linear` and `matmul` on this thread multiply in bfloat16
/// if the CPU can, and the images around convolutions are stored in it, as are their gradients in
/// the backward that follows. Weights, statistics and sums stay in float32, and every tensor still
/// reads as float32.
class MixedPrecision {
 public:
  explicit MixedPrecision(bool enabled = true);
  ~MixedPrecision();
  MixedPrecision(const MixedPrecision&) = delete;
  MixedPrecision& operator=(const MixedPrecision&) = delete;

 private:
  bool was_enabled_;
};

bool mixed_precision_enabled();

/// Whether it makes a step faster here: the CPU multiplies bfloat16 more quickly than float32, and
/// the kernels may use that.
bool mixed_precision_is_faster();

}  // namespace linnet
