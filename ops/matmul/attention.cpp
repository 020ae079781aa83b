#include "ops/kernels/attention/attention.h"

#include <linnet/arithmetic.h>
#include <linnet/attention.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <cmath>

#include "core/internal/check.h"
#include "core/internal/precision.h"
#include "core/internal/profile_timer.h"
#include "core/internal/strides.h"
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

/// The inputs are query, key, value and perhaps a bias for the scores, all with an axis of heads.
Tensor attention_forward(Tensors in, double scale) {
  const Shape scores = score_shape(in[0], in[1]);
  // Heads lie side by side, as the layer that follows wants them.
  Tensor output =
      transpose(empty({scores[0], scores[2], scores[1], in[2].size(3)}, in[0].dtype()), 1, 2);
  if (output.numel() == 0 || in[1].numel() == 0) return output.zero_();
  if (in.size() > 3) in[3] = expand(in[3], scores);
  std::array<kernels::HeadMatrices, 4> steps = {};
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (in[i].strides()[3] != 1) in[i] = in[i].contiguous();
    steps.at(i) = {nullptr, in[i].strides()[0], in[i].strides()[1], in[i].strides()[2]};
  }
  const kernels::Attention attention = {in[0].dtype(), scores[0],          scores[1],     scores[2],
                                        scores[3],     in[0].size(3),      in[2].size(3), scale,
                                        steps[0],      steps[1],           steps[2],      steps[3],
                                        nullptr,       current_precision()};
  const double flops =
      2 * static_cast<double>(element_count(scores) * (in[0].size(3) + in[2].size(3)));
  launch(in, output, [=](const KernelCall& call) {
    detail::ProfileTimer::note_work("tiled", flops);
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
  const double scale = settings.real("scale");
  const bool has_bias = settings.number("masked") != 0;
  const Tensor& query = context.saved(0);
  const Tensor& key = context.saved(1);
  const Tensor& value = context.saved(2);
  const Tensor& output = context.saved(has_bias ? 4 : 3);
  Tensor weights = matmul(query * scale, transpose(key, 2, 3));
  if (has_bias) weights = weights + context.saved(3);
  weights = has_bias && key.size(2) > 0
                ? where(max(weights, 3, true) == -HUGE_VAL, 0, softmax(weights, 3))
                : softmax(weights, 3);
  // The sum of weights * their gradient is that of output * its gradient, which is smaller.
  const Tensor scores = weights * (matmul(context.grad(), transpose(value, 2, 3)) -
                                   sum(output * context.grad(), 3, true));
  Tensors gradients(has_bias ? 4 : 3);
  if (context.needs_grad(0)) gradients[0] = matmul(scores, key) * scale;
  if (context.needs_grad(1)) gradients[1] = matmul(transpose(scores, 2, 3), query) * scale;
  if (context.needs_grad(2)) gradients[2] = matmul(transpose(weights, 2, 3), context.grad());
  if (context.needs_grad(3)) gradients[3] = sum_to(context.saved(3).shape(), scores);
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
  const std::vector<Attribute> attributes = {{"scale", scale}, {"masked", std::ssize(inputs) - 3}};
  Op op(kAttentionOp, inputs, attributes);
  Tensors saved = inputs;
  saved.push_back(attention_forward(inputs, scale));
  const Tensor output =
      op.finish(saved.back(), saved,
                [settings = Settings(attributes),
                 precision = current_precision()](const BackwardContext& context) {
                  const PrecisionOfForward scope(precision);
                  return attention_backward(context, settings);
                });
  return query.dim() == 3 ? squeeze(output, 1) : output;
}

const OpList kAttentionOps = {&kAttentionOp};

}  // namespace linnet
