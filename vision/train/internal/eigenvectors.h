#pragma once

#include <linnet/tensor.h>

namespace linnet::training {

/// The eigenvalues of a symmetric matrix, largest first, with a unit eigenvector for each.
struct Eigenvectors {
  Tensor values;   ///< Float64 [N].
  Tensor vectors;  ///< Float64 [N, N], with a vector in each row.
};

/// Decomposes a symmetric matrix [N, N], in time that grows with the cube of N.
Eigenvectors symmetric_eigenvectors(const Tensor& matrix);

}  // namespace linnet::training
