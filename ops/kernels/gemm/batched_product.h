#pragma once

#include <linnet/dtype.h>
#include <linnet/mixed_precision.h>

#include <cstdint>

namespace linnet::kernels {

/// Matrices that differ only in where they start. Offsets and steps are in elements.
struct MatrixBatch {
  const void* values;
  const std::int64_t* offsets;
  std::int64_t row_step;
  std::int64_t column_step;
};

/// output [count, rows, columns] = left [count, rows, depth] * right [count, depth, columns].
/// No size is 0.
struct BatchedProduct {
  DType dtype;
  std::int64_t count;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  MatrixBatch left;
  MatrixBatch right;
  void* output;
  Precision precision = Precision::Float32;
};

void multiply_batches(const BatchedProduct& product);

}  // namespace linnet::kernels
