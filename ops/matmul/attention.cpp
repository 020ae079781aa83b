#include "ops/kernels/attention/attention.h"

#include <linnet/arithmetic.h>
#include <linnet/attention.h>
#include <linnet/reduction.h>
#include <linnet/runtime.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "core/internal/precision.h"
#include "core/internal/profile_timer.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"
#include "ops/internal/definitions.h"
#include "ops/reduction/sum_to.h"

namespace linnet {
namespace {

constexpr std::string_view kAttention = "scaled_dot_product_attention";

Shape score_shape(const Tensor& query, const Tensor& key) {
  Shape shape = query.shape();
  shape.back() = key.size(-2);
  return shape;
}

void check_attention(const Tensor& query, const Tensor& key, const Tensor& value) {
  check_floating(kAttention, "query", query);
  check_defined(kAttention, "key", key);
  check_defined(kAttention, "value", value);
  const auto fits = [&](const Tensor& other) {
    return other.dim() == query.dim() && other.dtype() == query.dtype() &&
           std::equal(query.shape().begin(), query.shape().end() - 2, other.shape().begin());
  };
  if ((query.dim() != 3 && query.dim() != 4) || !fits(key) || !fits(value) ||
      key.size(-1) != query.size(-1) || key.size(-2) != value.size(-2)) {
    fail(
        "{}: query {}, key {} and value {} must have one dtype, and be [N, heads, queries, D], "
        "[N, heads, keys, D] and [N, heads, keys, E]",
        kAttention, query.shape(), key.shape(), value.shape());
  }
}

/// Makes the rows contiguous, and returns the steps between them.
kernels::HeadMatrices head_steps(Tensor& matrices) {
  if (matrices.strides()[3] != 1) matrices = matrices.contiguous();
  return {nullptr, matrices.strides()[0], matrices.strides()[1], matrices.strides()[2]};
}

/// Returns a call without its pointers, and leaves the inputs as the kernel reads them. They are
/// query, key, value and perhaps a bias for the scores, all with an axis of heads.
kernels::Attention describe_attention(Tensors& in, double scale) {
  const Shape scores = score_shape(in[0], in[1]);
  if (in.size() > 3) in[3] = expand(in[3], scores);
  std::array<kernels::HeadMatrices, 4> steps = {};
  for (std::size_t i = 0; i < in.size(); ++i) steps.at(i) = head_steps(in[i]);
  return {in[0].dtype(), scores[0], scores[1], scores[2], scores[3], in[0].size(3), in[2].size(3),
          scale,         steps[0],  steps[1],  steps[2],  steps[3],  nullptr,       allows_int16()};
}

/// Counts the two products of the forward.
double attention_flops(const kernels::Attention& call) {
  return 2 * static_cast<double>(call.samples * call.heads * call.queries * call.keys *
                                 (call.key_width + call.value_width));
}

Tensor attention_forward(Tensors in, double scale) {
  // Heads lie side by side, as the layer that follows wants them.
  Tensor output = transpose(
      empty({in[0].size(0), in[0].size(2), in[0].size(1), in[2].size(3)}, in[0].dtype()), 1, 2);
  if (output.numel() == 0 || in[1].numel() == 0) return output.zero_();
  const kernels::Attention attention = describe_attention(in, scale);
  launch(in, output, [=](const KernelCall& call) {
    detail::ProfileTimer::note_work("tiled", attention_flops(attention));
    kernels::Attention bound = attention;
    bound.query.values = call.inputs[0];
    bound.key.values = call.inputs[1];
    bound.value.values = call.inputs[2];
    bound.bias.values = call.inputs[3];
    bound.output = call.output;
    kernels::attend(bound);
  });
  return output;
}

Tensors attention_backward(const BackwardContext& context, const Settings& settings) {
  Tensors in = {context.saved(0), context.saved(1), context.saved(2)};
  if (settings.number("masked") != 0) in.push_back(context.saved(3));
  Tensors gradients(in.size());
  Tensor given = context.grad();
  if (given.numel() == 0 || in[1].numel() == 0) {
    std::ranges::transform(in, gradients.begin(), [](const Tensor& x) { return zeros_like(x); });
    return gradients;
  }
  kernels::Attention call = describe_attention(in, settings.real("scale"));
  call.query.values = read_address(in[0]);
  call.key.values = read_address(in[1]);
  call.value.values = read_address(in[2]);
  if (in.size() > 3) call.bias.values = read_address(in[3]);
  kernels::HeadMatrices given_rows = head_steps(given);
  given_rows.values = read_address(given);

  // Each part packs the keys and values anew, so heads are cut only to keep every thread busy.
  constexpr std::int64_t kLeastQueries = 32;
  const std::int64_t heads = call.samples * call.heads;
  const std::int64_t threads = num_threads();
  const std::int64_t parts =
      std::min({threads / std::gcd(threads, heads), ceil_div(4 * threads, heads),
                ceil_div(call.queries, kLeastQueries)});
  for (std::size_t i = 0; i < 3; ++i) {
    if (!context.needs_grad(i)) continue;
    gradients[i] = empty(
        {i == 0 ? 1 : parts, call.samples, in[i].size(2), call.heads, in[i].size(3)}, call.dtype);
  }
  const Tensor scores = context.needs_grad(3) ? empty(in[3].shape(), call.dtype) : Tensor();
  detail::ProfileTimer::note_work("tiled", 2.5 * attention_flops(call));
  kernels::attend_backward(
      call, {given_rows, parts, write_address(gradients[0]), write_address(gradients[1]),
             write_address(gradients[2]), write_address(scores)});
  for (Tensor& gradient : gradients) {
    if (!gradient.defined()) continue;
    gradient = transpose(gradient.size(0) == 1 ? squeeze(gradient, 0) : sum(gradient, {0}), 1, 2);
  }
  if (scores.defined()) gradients[3] = sum_to(context.saved(3).shape(), scores);
  return gradients;
}

std::string attention_to_onnx(OnnxBuilder& onnx) {
  const std::string query =
      onnx.op("Mul", {onnx.input(0), onnx.scalar(onnx.settings().real("scale"))});
  std::string scores = onnx.op(
      "MatMul", {query, onnx.op("Transpose", {onnx.input(1)}, {{"perm", Shape{0, 1, 3, 2}}})});
  if (onnx.input_count() > 3) scores = onnx.op("Add", {scores, onnx.input(3)});
  std::string weights = onnx.op("Softmax", {scores});
  if (onnx.input_count() > 3) {
    const std::string peaks = onnx.op("ReduceMax", {scores}, {{"axes", Shape{3}}});
    weights = onnx.op("Where",
                      {onnx.op("Equal", {peaks, onnx.scalar(-HUGE_VAL)}), onnx.scalar(0), weights});
  }
  return onnx.op("MatMul", {weights, onnx.input(2)});
}

const OpDef kAttentionOp = {kAttention, OpDef::kAnyCount,
                            [](const Tensors& in, const Settings& settings) {
                              if (in.size() != (settings.number("masked") != 0 ? 4 : 3))
                                fail("it has {} inputs", in.size());
                              check_attention(in[0], in[1], in[2]);
                              check_rank(kAttention, "query", in[0], 4);
                              return attention_forward(in, settings.real("scale"));
                            },
                            attention_backward, attention_to_onnx};

/// As `apply_op`, but the backward keeps the precision of the forward.
Tensor recorded_attention(const Tensors& inputs, double scale) {
  const std::vector<Attribute> attributes = {{"scale", scale}, {"masked", std::ssize(inputs) - 3}};
  Op op(kAttentionOp, inputs, attributes);
  return op.finish(attention_forward(inputs, scale), inputs,
                   [settings = Settings(attributes),
                    precision = current_precision()](const BackwardContext& context) {
                     const PrecisionOfForward scope(precision);
                     return attention_backward(context, settings);
                   });
}

/// What is added to the scores, or none.
Tensor score_bias(const Tensor& query, const Tensor& key, const AttentionOptions& options) {
  const Tensor zero = zeros({}, query.dtype());
  Tensor bias = options.mask;
  if (bias.defined() && bias.dtype() == DType::Bool) bias = where(bias, zero, -HUGE_VAL);
  if (bias.defined() &&
      (bias.dtype() != query.dtype() || !broadcast_strides(bias, score_shape(query, key)))) {
    fail("{}: the mask is {} {}, but must be bool or {}, and broadcast to {}", kAttention,
         bias.dtype(), bias.shape(), query.dtype(), score_shape(query, key));
  }
  if (!options.is_causal) return bias;
  const Tensor causal =
      where(unsqueeze(arange(query.size(-2)), 1) >= arange(key.size(-2)), zero, -HUGE_VAL);
  return bias.defined() ? bias + causal : causal;
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  check_attention(query, key, value);
  Tensors inputs = {query, key, value};
  if (Tensor bias = score_bias(query, key, options); bias.defined()) inputs.push_back(bias);
  for (Tensor& input : inputs) {
    if (query.dim() == 3 && input.dim() == 3) input = unsqueeze(input, 1);
  }
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  const Tensor output = recorded_attention(inputs, scale);
  return query.dim() == 3 ? squeeze(output, 1) : output;
}

const OpList kAttentionOps = {&kAttentionOp};

}  // namespace linnet
