#pragma once

#include <linnet/tensor.h>

#include <optional>

namespace linnet {

struct AttentionOptions {
  /// It broadcasts to [N, heads, queries, keys]. Bools say which keys take part; floats are added
  /// to the scores. A query that is left no key gets zeros.
  Tensor mask = {};
  bool is_causal = false;            ///< Query i sees keys 0 to i.
  std::optional<double> scale = {};  ///< By default 1 / sqrt(D).
};

/// softmax(scale * query x transpose(key) + mask) x value. The weights are not kept for backward.
/// query [N, heads, queries, D], key [N, heads, keys, D], value [N, heads, keys, E]
/// -> [N, heads, queries, E]. All may lack the axis of heads.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace linnet
