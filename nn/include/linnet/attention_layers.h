#pragma once

#include <linnet/module.h>

#include <array>
#include <cstdint>
#include <vector>

namespace linnet::nn {

class Linear;

/// Options for creating a `MultiheadAttention`.
struct MultiheadAttentionOptions {
  double dropout = 0;     ///< The probability of zeroing each attention weight, in training.
  bool bias = true;       ///< Whether the input and output projections add a learnable bias.
  std::int64_t kdim = 0;  ///< The number of features of the keys. 0 means `embed_dim`.
  std::int64_t vdim = 0;  ///< The number of features of the values. 0 means `embed_dim`.
  /// Whether the inputs and the output are [N, L, features] instead of [L, N, features].
  bool batch_first = false;
};

/// Options for one call of a `MultiheadAttention`, with N samples, L queries and S keys. As in
/// PyTorch, true in a bool mask hides a key, and a floating-point mask is added to the scores.
struct AttendOptions {
  Tensor key_padding_mask = {};  ///< A mask over each sample's keys, [N, S].
  /// Whether to return the attention weights. Without them, and without dropout, the layer runs a
  /// fused kernel that never stores them.
  bool need_weights = true;
  Tensor attn_mask = {};  ///< A mask over queries and keys, [L, S] or [N * num_heads, L, S].
  bool average_attn_weights = true;  ///< Whether the returned weights are the mean over the heads.
  bool is_causal = false;  ///< Whether query i sees only keys 0 to i. It needs no `attn_mask`.
};

/// The result of a `MultiheadAttention`, for `auto [output, weights] = attention(q, k, v)`.
struct Attended {
  Tensor output;  ///< The attended values, in the shape of the query.
  /// The attention weights, [N, L, S] or without averaging [N, num_heads, L, S]. The tensor is
  /// undefined unless `need_weights` was set.
  Tensor weights;
};

/// Multi-head attention, with the parameters of PyTorch's `MultiheadAttention`. `attention(x)` is
/// self-attention, and `attention(query, key, value, options)` is the general call.
class MultiheadAttention : public Module {
 public:
  /// Creates the layer with random weights. `num_heads` must divide `embed_dim`.
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                     const MultiheadAttentionOptions& options = {});

  using Module::operator();
  /// Attends from query [L, N, embed_dim] to key [S, N, kdim] and value [S, N, vdim]. With
  /// `batch_first`, N is their first axis. For one sample, all tensors may lack the axis N.
  Attended operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                      const AttendOptions& options = {});

  /// Returns the self-attention of a sequence, in its shape, without computing the weights.
  Tensor forward(const Tensor& input) override;
  /// Takes {query, key, value}, and returns {output, weights}. Forward hooks see these lists.
  std::vector<Tensor> forward_all(const std::vector<Tensor>& inputs) override;

  /// Returns the input projections of the query, key and value, [3 * embed_dim, embed_dim]. The
  /// tensor is undefined if `kdim` or `vdim` differs from `embed_dim`.
  const Tensor& in_proj_weight() const { return in_proj_weight_; }
  /// Returns the bias of the input projections, [3 * embed_dim], or an undefined tensor if the
  /// layer has none.
  const Tensor& in_proj_bias() const { return in_proj_bias_; }
  /// Returns the output projection, from `embed_dim` to `embed_dim` features.
  Linear& out_proj() const { return *out_proj_; }

 private:
  Attended attend(std::array<Tensor, 3> inputs, const AttendOptions& options) const;
  Tensor project(int which, const Tensor& input) const;

  std::int64_t heads_;
  MultiheadAttentionOptions options_;
  std::array<std::int64_t, 3> features_;  // The features of the query, the key and the value.
  Tensor in_proj_weight_;
  std::array<Tensor, 3> separate_weights_;  // Used instead, where the features differ.
  Tensor in_proj_bias_;
  Linear* out_proj_ = nullptr;
};

}  // namespace linnet::nn
