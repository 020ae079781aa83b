#pragma once

#include <cstdint>
#include <vector>

#include "deploy/src/step.h"
#include "ops/src/kernels/pooling.h"

// The steps that have vector kernels. Each reads floats or bytes, as its input has a grid or not,
// and writes through the ending. On bytes, every instruction set gives the same bits.
namespace linnet::deploy {

struct Convolution {
  std::optional<Grid> input_grid;
  Ending ending;
  std::int64_t images;
  std::int64_t in_channels;
  std::int64_t out_channels;
  std::int64_t groups = 1;
  Window window = {};
  Size2d spread = 1;  // The step between the input's pixels: a transposed convolution's stride.
  std::vector<float> weight = {};  // [O, kH, kW, C / groups]; whole numbers in int8.
  std::vector<float> bias = {};
  // Only in int8.
  std::vector<std::int32_t> integer_bias = {};
  std::vector<float> scales = {};
};

/// Some lines of a convolution's output, counted over all its images, or one thread's part of them.
struct Band {
  Range lines;
  // Each buffer starts at the line beside it.
  const std::byte* input;
  std::int64_t input_line;
  std::byte* output;
  std::int64_t output_line;
  std::byte* scratch;
  int part = 0;
  int parts = 1;
};

/// A convolution with its weights packed.
struct BandKernel {
  std::function<void(const Band&)> run;
  std::int64_t scratch_bytes;
  std::string_view algorithm;
};

BandKernel product_kernel(const Convolution& convolution);
/// For one input and one output channel in each group, of one image.
BandKernel depthwise_kernel(const Convolution& convolution);

Step pool_step(const kernels::PoolGeometry& geometry, std::int64_t channels, Slot input,
               Slot output);

/// Applies an ending, to floats or to bytes. The slots may be the same.
Step convert_step(std::int64_t count, Slot input, const Ending& ending, Slot output);

Step add_bytes_step(std::int64_t count, Slot left, Slot right, const Ending& ending, Slot output);

/// Bytes of this shape, times bytes [N, C].
Step gate_bytes_step(const Shape& shape, Slot images, Slot gates, Slot output);

}  // namespace linnet::deploy
