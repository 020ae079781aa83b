#include "vision/train/src/precision_option.h"

#include "core/internal/check.h"

namespace linnet::training {

void check_precision(const TrainOptions& options) {
  if (!options.mixed_precision || options.precision.value_or("auto") == "auto") return;
  if (*options.mixed_precision == (options.precision == "fp32")) {
    fail("Trainer: precision is {}, but mixed_precision is {}; give only one of them",
         *options.precision, *options.mixed_precision);
  }
}

void take_stored_precision(TrainOptions& options, Json& settings) {
  const bool was_mixed = settings.value("mixed_precision", false);
  // A checkpoint that names no precision is from when bfloat16 was the only mixed one.
  if (!options.precision && options.mixed_precision.value_or(was_mixed) == was_mixed)
    options.precision = settings.value("precision", was_mixed ? "bf16" : "fp32");
  settings.erase("precision");
  settings.erase("mixed_precision");
}

void settle_precision(TrainOptions& options, Precision automatic) {
  if (options.mixed_precision == false) automatic = Precision::Float32;
  // Where no type is faster, bfloat16 still saves memory.
  if (options.mixed_precision == true && automatic == Precision::Float32)
    automatic = Precision::BFloat16;
  if (options.precision.value_or("auto") == "auto") options.precision = to_string(automatic);
  options.mixed_precision = options.precision != "fp32";
}

}  // namespace linnet::training
