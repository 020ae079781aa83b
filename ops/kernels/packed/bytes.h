#pragma once

#include "core/internal/launch.h"
#include "ops/kernels/packed/stage.h"
#include "ops/kernels/pool/pooling.h"

// What lies between int8 layers, on channels-last data.
namespace linnet::kernels {

/// Applies a stage: to bytes if the input is quantised, and otherwise to floats.
Kernel convert_kernel(std::int64_t count, std::optional<QuantParams> input,
                      const OutputStage& stage);

/// Applies a stage that gives bytes to three planes of floats, and interleaves them. It reads
/// nothing past its input.
Kernel convert_planes_kernel(std::int64_t pixels, const OutputStage& stage);

Kernel add_bytes_kernel(std::int64_t count, QuantParams left, QuantParams right,
                        const OutputStage& stage);

/// Bytes of this shape, times bytes [N, C].
Kernel gate_bytes_kernel(const Shape& shape, QuantParams images, QuantParams gates,
                         QuantParams output);

Kernel pool_bytes_kernel(const PoolGeometry& geometry, std::int64_t channels, QuantParams input,
                         QuantParams output);

}  // namespace linnet::kernels
