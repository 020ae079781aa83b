#pragma once

#include "ops/src/kernels/tile.h"

namespace linnet::kernels {

/// output = activation(input), or with `gradient`, that times the activation's slope at `input`.
void activate(Activation activation, DType dtype, std::int64_t count, const void* input,
              const void* gradient, void* output);

}  // namespace linnet::kernels
