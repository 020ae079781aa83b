#pragma once

#include <linnet/view.h>

#include <cstdint>

namespace linnet::nn {

/// Splits the features among the heads: [N, L, heads * D] -> [N, heads, L, D].
inline Tensor split_heads(const Tensor& x, std::int64_t heads) {
  return transpose(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 1, 2);
}

/// Joins the features of the heads: [N, heads, L, D] -> [N, L, heads * D].
inline Tensor merge_heads(const Tensor& x) { return flatten(transpose(x, 1, 2), 2); }

}  // namespace linnet::nn
