#pragma once

#include <linnet/dtype.h>

#include <cstdint>

// Group norm over channels-last [samples, pixels, channels] data. Layer norm is the case of one
// pixel and one group.
namespace linnet::kernels {

struct GroupNormCall {
  DType dtype;
  std::int64_t samples;
  std::int64_t pixels;
  std::int64_t channels;
  std::int64_t groups;
  const void* weight;  // [channels]
};

/// normalised = (input - mean) * inverse_deviation [samples, groups], and
/// output = normalised * weight + bias. Only the output has to be kept: the others may be null.
void group_norm_forward(const GroupNormCall& call, const void* input, const void* bias, double eps,
                        double* inverse_deviation, void* normalised, void* output);

void group_norm_backward(const GroupNormCall& call, const void* gradient, const void* normalised,
                         const double* inverse_deviation, void* input_gradient);

}  // namespace linnet::kernels
