#include <linnet/arithmetic.h>
#include <linnet/attention.h>
#include <linnet/attention_layers.h>
#include <linnet/dropout.h>
#include <linnet/init.h>
#include <linnet/layers.h>
#include <linnet/matmul.h>

#include <cmath>
#include <utility>

#include "core/internal/check.h"
#include "nn/internal/init.h"
#include "nn/src/attention_heads.h"
#include "nn/src/setting.h"

namespace linnet::nn {
namespace {

constexpr std::string_view kMultihead = "MultiheadAttention";

/// A call goes through `Module::operator()`, for its hooks and checks, and that passes on only
/// tensors. This carries the call's options to `forward_all`, until the scope ends.
class PendingAttendOptions {
 public:
  explicit PendingAttendOptions(const AttendOptions& options) { pending_ = &options; }
  ~PendingAttendOptions() { pending_ = nullptr; }
  PendingAttendOptions(const PendingAttendOptions&) = delete;
  PendingAttendOptions& operator=(const PendingAttendOptions&) = delete;

  static AttendOptions take() {
    return pending_ != nullptr ? *std::exchange(pending_, nullptr) : AttendOptions();
  }

 private:
  static inline thread_local const AttendOptions* pending_ = nullptr;
};

/// Returns the sum of the masks, to add to scores [N, heads, L, S], or an undefined tensor.
Tensor combined_mask(const AttendOptions& options, const Shape& scores, bool batched, DType dtype) {
  const std::int64_t samples = scores[0];
  const std::int64_t queries = scores[2];
  const std::int64_t keys = scores[3];
  Tensor total;
  const auto add = [&](std::string_view role, Tensor mask) {
    if (mask.dtype() == DType::Bool) mask = where(mask, -HUGE_VAL, zeros({}, dtype));
    if (mask.dtype() != dtype) {
      fail("{}: {} is {}, but must be bool or {}", kMultihead, role, mask.dtype(), dtype);
    }
    total = total.defined() ? total + mask : mask;
  };
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    const Shape shared = {queries, keys};
    const Shape by_head = {samples * scores[1], queries, keys};
    if (mask.shape() != shared && mask.shape() != by_head) {
      fail("{}: attn_mask is {}, but must be {} or {}", kMultihead, mask.shape(), shared, by_head);
    }
    add("attn_mask", mask.dim() == 2 ? mask : reshape(mask, scores));
  }
  if (const Tensor& mask = options.key_padding_mask; mask.defined()) {
    if (const Shape wanted = batched ? Shape{samples, keys} : Shape{keys}; mask.shape() != wanted) {
      fail("{}: key_padding_mask is {}, but must be {}", kMultihead, mask.shape(), wanted);
    }
    add("key_padding_mask", reshape(mask, {samples, 1, 1, keys}));
  }
  if (options.is_causal) add("the causal mask", unsqueeze(arange(queries), 1) < arange(keys));
  return total;
}

}  // namespace

MultiheadAttention::MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                                       const MultiheadAttentionOptions& options)
    : heads_(num_heads),
      options_(options),
      features_{embed_dim, options.kdim != 0 ? options.kdim : embed_dim,
                options.vdim != 0 ? options.vdim : embed_dim} {
  check_size(kMultihead, "embed_dim", embed_dim);
  check_size(kMultihead, "num_heads", num_heads);
  check_size(kMultihead, "kdim", features_[1]);
  check_size(kMultihead, "vdim", features_[2]);
  check_fraction(kMultihead, "dropout", options.dropout);
  if (embed_dim % num_heads != 0) {
    fail("{}: num_heads={} must divide embed_dim={}", kMultihead, num_heads, embed_dim);
  }
  if (features_[1] == embed_dim && features_[2] == embed_dim) {
    in_proj_weight_ = parameter("in_proj_weight", empty({3 * embed_dim, embed_dim}));
    xavier_uniform_(in_proj_weight_);
  } else {
    for (int i = 0; i < 3; ++i) {
      separate_weights_[i] =
          parameter(fmt::format("{}_proj_weight", "qkv"[i]), empty({embed_dim, features_[i]}));
      xavier_uniform_(separate_weights_[i]);
    }
  }
  if (options.bias) in_proj_bias_ = parameter("in_proj_bias", zeros({3 * embed_dim}));
  out_proj_ = &child("out_proj", Linear(embed_dim, embed_dim, {.bias = options.bias}));
  if (options.bias) zeros_(out_proj_->bias());
  clone_with<MultiheadAttention>(embed_dim, num_heads, options);
}

Attended MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                        const AttendOptions& options) {
  const PendingAttendOptions pending(options);
  const std::vector<Tensor> outputs = (*this)({query, key, value});
  return {outputs.at(0), outputs.size() > 1 ? outputs[1] : Tensor()};
}

Tensor MultiheadAttention::forward(const Tensor& input) {
  return attend({input, input, input}, {.need_weights = false}).output;
}

std::vector<Tensor> MultiheadAttention::forward_all(const std::vector<Tensor>& inputs) {
  if (inputs.size() == 1) return Module::forward_all(inputs);
  if (inputs.size() != 3) {
    fail("{}: it takes one input, or a query, a key and a value, but got {}", kMultihead,
         inputs.size());
  }
  const Attended result = attend({inputs[0], inputs[1], inputs[2]}, PendingAttendOptions::take());
  if (!result.weights.defined()) return {result.output};
  return {result.output, result.weights};
}

/// Projects the query (0), the key (1) or the value (2): [N, L, features] -> [N, heads, L, D].
Tensor MultiheadAttention::project(int which, const Tensor& input) const {
  const auto third = [&](const Tensor& packed) {
    return packed.defined() ? split(packed, features_[0])[which] : Tensor();
  };
  const Tensor weight =
      in_proj_weight_.defined() ? third(in_proj_weight_) : separate_weights_[which];
  return split_heads(linear(input, weight, third(in_proj_bias_)), heads_);
}

Attended MultiheadAttention::attend(std::array<Tensor, 3> inputs,
                                    const AttendOptions& options) const {
  for (const Tensor& input : inputs) check_floating(kMultihead, "an input", input);
  const std::array given = inputs;
  const auto refuse = [&] {
    fail("{}: query, key and value are {}, {} and {}, but must be {} with {}, {} and {} features",
         kMultihead, given[0].shape(), given[1].shape(), given[2].shape(),
         options_.batch_first ? "[N, L, _], [N, S, _] and [N, S, _]"
                              : "[L, N, _], [S, N, _] and [S, N, _]",
         features_[0], features_[1], features_[2]);
  };
  const bool batched = inputs[0].dim() == 3;
  for (int i = 0; i < 3; ++i) {
    Tensor& input = inputs[i];
    if (input.dim() != (batched ? 3 : 2) || input.size(-1) != features_[i]) refuse();
    if (!batched) input = unsqueeze(input, 0);
    if (batched && !options_.batch_first) input = transpose(input, 0, 1);
    if (input.size(0) != inputs[0].size(0)) refuse();
  }
  if (inputs[1].size(1) != inputs[2].size(1)) refuse();

  const Tensor query = project(0, inputs[0]);
  const Tensor key = project(1, inputs[1]);
  const Tensor value = project(2, inputs[2]);
  const Tensor mask = combined_mask(options, {query.size(0), heads_, query.size(2), key.size(2)},
                                    batched, query.dtype());
  Attended result;
  if (options.need_weights || (is_training() && options_.dropout > 0)) {
    Tensor scores =
        matmul(query / std::sqrt(static_cast<double>(query.size(3))), transpose(key, 2, 3));
    if (mask.defined()) scores = scores + mask;
    const Tensor weights = dropout(softmax(scores, -1), options_.dropout, is_training());
    result.output = matmul(weights, value);
    if (options.need_weights) {
      result.weights = options.average_attn_weights ? mean(weights, 1) : weights;
      if (!batched) result.weights = squeeze(result.weights, 0);
    }
  } else {
    result.output = scaled_dot_product_attention(query, key, value, {.mask = mask});
  }
  result.output = (*out_proj_)(merge_heads(result.output));
  if (!batched) result.output = squeeze(result.output, 0);
  if (batched && !options_.batch_first) result.output = transpose(result.output, 0, 1);
  return result;
}

}  // namespace linnet::nn
