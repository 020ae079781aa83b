#pragma once

#include <linnet/tensor.h>

#include <optional>

namespace linnet {

/// The options of `scaled_dot_product_attention`.
struct AttentionOptions {
  /// An optional mask that broadcasts to [N, heads, queries, keys]. A bool mask is true for the
  /// keys that take part, and a floating-point one is added to the scores. A query that is left no
  /// key gets zeros.
  Tensor mask = {};
  bool is_causal = false;            ///< Whether query i sees only keys 0 to i.
  std::optional<double> scale = {};  ///< The factor of the scores, by default 1 / sqrt(D).
};

/// Computes attention as softmax(scale * query x transpose(key) + mask) x value. It takes query [N,
/// heads, queries, D], key [N, heads, keys, D] and value [N, heads, keys, E], and returns [N,
/// heads, queries, E]. All may lack the axis of heads. The attention weights are not stored for
/// backward.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace linnet
