#pragma once

#include "ops/src/kernels/tile.h"
#include "ops/src/window.h"

namespace linnet::kernels {

enum class PoolKind { Max, Average, AverageWithPadding };

struct PoolGeometry {
  PoolKind kind;
  std::int64_t batch;
  Window window;
};

/// For Max, `winners` gets the tap that each output came from. It is shaped and typed like the
/// output, and may be null.
void pool_forward(const PoolGeometry& geometry, const Source& input, void* output, void* winners);

void pool_backward(const PoolGeometry& geometry, const Source& gradient, const void* winners,
                   Sink& sink);

}  // namespace linnet::kernels
