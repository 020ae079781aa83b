#pragma once

#include <linnet/dtype.h>

#include <cstdint>
#include <vector>

// Linear maps that resize an image one axis at a time: upsampling and adaptive pooling.
namespace linnet::kernels {

struct WeightedPosition {
  std::int64_t position;
  double weight;
};

/// The input positions that one output position sums.
using Blend = std::vector<WeightedPosition>;
using Blends = std::vector<Blend>;  // One for each output position.

/// [images, height, width, depth] -> [images, down.size(), across.size(), depth]
struct Resize {
  DType dtype;
  std::int64_t images;
  std::int64_t height;
  std::int64_t width;
  std::int64_t depth;
  Blends down;
  Blends across;
};

void resize_images(const Resize& resize, const void* input, void* output);

}  // namespace linnet::kernels
