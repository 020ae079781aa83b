#pragma once

#include "ops/kernels/tile/tile.h"
#include "ops/kernels/window.h"

namespace linnet::kernels {

enum class PoolKind { Max, Average, AverageWithPadding };

struct PoolGeometry {
  PoolKind kind;
  std::int64_t batch;
  Window window;
};

/// The inputs that one output's window covers along an axis.
struct PoolCover {
  PoolCover(const WindowAxis& axis, std::int64_t output, PoolKind kind)
      : origin(axis.position(output, 0)),
        inside{std::max<std::int64_t>(origin, 0), std::min(origin + axis.taps, axis.input)},
        divisor(kind == PoolKind::AverageWithPadding
                    ? std::min(axis.taps, axis.input + axis.pad_after - origin)
                    : inside.size()) {}

  std::int64_t origin;
  Range inside;
  std::int64_t divisor;
};

/// For Max, `winners` gets the tap that each output came from. It is shaped and typed like the
/// output, and may be null.
void pool_forward(const PoolGeometry& geometry, const Prologue& input, void* output, void* winners);

void pool_backward(const PoolGeometry& geometry, const Prologue& gradient, const void* winners,
                   Epilogue& epilogue);

}  // namespace linnet::kernels
