#pragma once

#include <linnet/dtype.h>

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
  HeadMatrices bias;  // Its values may be null.
  void* output;       // [samples, queries, heads, value_width]
  bool allows_int16 = false;
};

/// Takes a few queries at a time, so their scores never leave the cache. A query whose every score
/// is minus infinity gets zeros.
void attend(const Attention& attention);

/// The gradients of one attention. Each result may be null, and is then not computed.
struct AttentionGradients {
  HeadMatrices output;  // Given.
  /// Each head's queries are cut into so many parts, whose gradients of the keys and values have to
  /// be added up. No more than there are queries.
  std::int64_t parts;
  void* query;   // [samples, queries, heads, key_width]
  void* key;     // [parts, samples, keys, heads, key_width]
  void* value;   // [parts, samples, keys, heads, value_width]
  void* scores;  // [samples, heads, queries, keys]
};

/// Computes the weights again, a few queries at a time.
void attend_backward(const Attention& attention, const AttentionGradients& gradients);

}  // namespace linnet::kernels
