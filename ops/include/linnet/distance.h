#pragma once

#include <linnet/tensor.h>

namespace linnet {

/// Returns the p-norm distance between each pair of rows: [..., P, D] and [..., R, D] -> [..., P,
/// R], where the leading axes broadcast. The gradient of a distance of 0 is 0. As in PyTorch, p = 2
/// with more than 25 rows on either side uses a matrix product, which is less exact for rows that
/// are nearly equal. Any other call holds all P x R x D differences in memory.
Tensor cdist(const Tensor& first, const Tensor& second, double p = 2);

/// Returns the cosine of the angle between the vectors along an axis, which is dropped: [N, D] and
/// [N, D] -> [N]. The tensors broadcast, and a vector shorter than `eps` counts as that long.
Tensor cosine_similarity(const Tensor& first, const Tensor& second, int axis = 1,
                         double eps = 1e-8);

}  // namespace linnet
