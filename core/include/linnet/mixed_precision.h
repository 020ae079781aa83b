#pragma once

namespace linnet {

/// While one lives, float32 convolutions on this thread multiply in bfloat16, and the activations
/// around them are stored in it, as are their gradients in the backward that follows. Weights,
/// statistics and sums stay in float32, and every tensor still reads as float32.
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

}  // namespace linnet
