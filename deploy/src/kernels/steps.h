#pragma once

#include <cstdint>
#include <vector>

#include "deploy/src/step.h"
#include "ops/src/kernels/pooling.h"

// The steps that have vector kernels. Each reads floats or bytes, as its input's slot says, and
// writes through the ending. On bytes, every instruction set gives the same bits.
namespace linnet::deploy {

struct Convolution {
  Slot input;
  Slot output;
  Ending ending;
  std::int64_t images;
  std::int64_t groups;
  Window window;
  Size2d spread;  // The step between the input's pixels: a transposed convolution's stride.
  std::int64_t in_channels;
  std::int64_t out_channels;
  std::vector<float> weight;  // [O, kH, kW, C / groups]; whole numbers in int8.
  std::vector<float> bias;
  // Only in int8.
  std::vector<std::int32_t> integer_bias = {};
  std::vector<float> scales = {};
};

Step product_step(const Convolution& convolution);
/// For one input and one output channel in each group.
Step depthwise_step(const Convolution& convolution);

Step pool_step(const kernels::PoolGeometry& geometry, std::int64_t channels, Slot input,
               Slot output);

/// Applies an ending, to floats or to bytes. The slots may be the same.
Step convert_step(std::int64_t count, Slot input, const Ending& ending, Slot output);

Step add_bytes_step(std::int64_t count, Slot left, Slot right, const Ending& ending, Slot output);

/// Bytes of this shape, times bytes [N, C].
Step gate_bytes_step(const Shape& shape, Slot images, Slot gates, Slot output);

}  // namespace linnet::deploy
