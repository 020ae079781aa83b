#pragma once

#include <linnet/dtype.h>
#include <linnet/mixed_precision.h>

#include <cstdint>

namespace linnet::kernels {

/// A matrix for each head of each sample. Steps are in elements, and rows are contiguous.
struct HeadMatrices {
  const void* values;
  std::int64_t sample_step;
  std::int64_t head_step;
  std::int64_t row_step;
};

/// output = softmax(scale * query * transpose(key) + bias) * value. No size is 0.
struct Attention {
  DType dtype;
  std::int64_t samples;
  std::int64_t heads;
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t key_width;
  std::int64_t value_width;
  double scale;
  HeadMatrices query;
  HeadMatrices key;
  HeadMatrices value;
  HeadMatrices bias;                         // Its values may be null.
  void* output;                              // [samples, queries, heads, value_width]
  Precision precision = Precision::Float32;  // Only int16 changes the products.
};

/// Takes a few queries at a time, so their scores never leave the cache. A query whose every score
/// is minus infinity gets zeros.
void attend(const Attention& attention);

}  // namespace linnet::kernels
