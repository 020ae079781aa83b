// Two traces, of different batches, show what is fixed and what follows the batch.
#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/mixed_precision.h>
#include <linnet/random.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/internal/check.h"
#include "deploy/src/build.h"
#include "deploy/src/evaluate.h"
#include "deploy/src/fold.h"
#include "nn/internal/call_interceptor.h"
#include "nn/internal/evaluation_mode.h"

namespace linnet::deploy {
namespace {

// Not 1, which `squeeze` and broadcasting treat specially.
constexpr std::int64_t kFewer = 2;
constexpr std::int64_t kMore = 3;

/// Samples of the example, with noise so that no two are alike.
Tensor probe(const Tensor& example, std::int64_t batch, std::size_t input) {
  Shape samples(batch);
  for (std::int64_t i = 0; i < batch; ++i) samples[i] = (batch + i) % example.size(0);
  Tensor picked = index_select(example, 0, from_vector(samples));
  if (!is_floating(example.dtype())) return picked;
  Generator generator(batch, input);
  std::vector<float> noise(picked.numel());
  for (float& value : noise) value = static_cast<float>(generator.uniform(0, 0.125));
  return picked + from_vector(noise, picked.shape());
}

bool same_values(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() == b.defined();
  if (a.shape() != b.shape()) return false;
  const std::vector<float> first = a.to_vector<float>();
  const std::vector<float> second = b.to_vector<float>();
  return std::equal(first.begin(), first.end(), second.begin(),
                    [](float x, float y) { return x == y || (x != x && y != y); });
}

/// Whether both are one sample, repeated for their batches, such as `zeros({x.size(0), 8})`.
bool repeat_one_sample(const Tensor& fewer, const Tensor& more) {
  if (!fewer.defined() || !more.defined() || fewer.dim() == 0 || fewer.size(0) != kFewer)
    return false;
  const Tensor first = slice(fewer, 0, 0, 1);
  return same_values(fewer, cat(std::vector(kFewer, first))) &&
         same_values(more, cat(std::vector(kMore, first)));
}

/// Checks that `call` does the same to each sample, and gives it the shape for one.
void reduce_to_one_sample(Call& call, const Call& other) {
  if (call.op != other.op || call.operands.size() != other.operands.size()) {
    refuse(call, "runs for some inputs and not for others");
  }
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    Operand& operand = call.operands[i];
    const Operand& later = other.operands[i];
    if (repeat_one_sample(operand.constant, later.constant)) {
      operand = {.constant = slice(operand.constant, 0, 0, 1), .for_each_sample = true};
    } else if (operand.call != later.call || !same_values(operand.constant, later.constant)) {
      refuse(call,
             "takes a tensor that changes between calls, but does not come from the input by "
             "Linnet's ops");
    }
  }
  if (call.def == &kOutputsOp) return;
  Shape grown = call.shape;
  if (!grown.empty()) grown[0] = grown[0] / kFewer * kMore;
  if (grown.empty() || call.shape[0] % kFewer != 0 || grown != other.shape) {
    refuse(call, fmt::format("does not keep the batch as its first axis: it gives {} for {} "
                             "samples, and {} for {}",
                             call.shape, kFewer, other.shape, kMore));
  }
  if (call.settings != other.settings) {
    refuse(call, "has settings that change between calls");
  }
  call.shape[0] /= kFewer;
}

/// The last guard: a sample alone has to give what it gives in the module's batch.
void check_agreement(const Graph& graph, const Tensors& inputs, const Tensors& expected) {
  // Folding changes the rounding, which may tip a comparison or an argmax that was nearly tied.
  const auto decides = [](const Node& node) { return node.computes() && !is_floating(node.dtype); };
  const double tipped_share = std::ranges::any_of(nodes_of(graph), decides) ? 0.05 : 0;
  for (const std::int64_t sample : {std::int64_t{0}, kMore - 1}) {
    const auto part_of = [&](const Tensor& batch) {
      const std::int64_t rows = batch.size(0) / kMore;
      return slice(batch, 0, sample * rows, (sample + 1) * rows);
    };
    Tensors alone(inputs.size());
    std::transform(inputs.begin(), inputs.end(), alone.begin(), part_of);
    const Tensors given = run_nodes(nodes_of(graph), alone);
    const auto agree = [&](const Tensor& one, const Tensor& all) {
      if (one.shape() != part_of(all).shape()) return false;
      const Tensor values = all.to(DType::Float64);
      const double limit = is_floating(all.dtype()) ? 0.01 * max(abs(values)).item<double>() : 0;
      const Tensor differs = abs(one - part_of(values)) > limit + 1e-4;
      return mean(differs.to(DType::Float64)).item<double>() <= tipped_share;
    };
    if (!std::equal(given.begin(), given.end(), expected.begin(), expected.end(), agree)) {
      fail(
          "capture: the recorded ops do not give the module's output, so it does more than run "
          "them, or mixes the samples of a batch");
    }
  }
}

}  // namespace

Graph capture(nn::Module& module, const Tensors& examples, const Forward& forward) {
  if (examples.empty() || !forward) fail("capture: it needs an example and a function");
  for (const Tensor& example : examples) {
    check_defined("capture", "the example", example);
    if (example.dim() == 0 || example.numel() == 0 ||
        !(is_floating(example.dtype()) || example.dtype() == DType::Int64)) {
      fail("capture: the example is {} {}, but must be a batch of floats or int64", example.dtype(),
           example.shape());
    }
  }
  const nn::EvaluationMode mode(module);
  const NoGrad no_grad;
  const MixedPrecision exact(false);
  const auto probes = [&](std::int64_t batch) {
    Tensors inputs;
    for (const Tensor& example : examples) inputs.push_back(probe(example, batch, inputs.size()));
    return inputs;
  };
  std::vector<Call> calls = trace(module, probes(kFewer), forward);
  const std::vector<Call> more = trace(module, probes(kMore), forward);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    reduce_to_one_sample(calls[i], more[std::min(i, more.size() - 1)]);
  }
  Graph graph = graph_of(fold(build_nodes(calls)));
  check_agreement(graph, probes(kMore), forward(probes(kMore)));
  return graph;
}

Graph capture(nn::Module& module, const Tensors& examples) {
  return capture(module, examples, [&](const Tensors& inputs) {
    Tensors outputs = module(inputs);
    for (const Tensor& output : outputs) check_defined("capture", "the module's output", output);
    return outputs;
  });
}

Graph capture(nn::Module& module, const Tensor& example) {
  try {
    return capture(module, {example}, [&](const Tensors& inputs) {
      const Tensor output = module(inputs[0]);
      check_defined("capture", "the module's output", output);
      return Tensors{output};
    });
  } catch (const nn::SeveralOutputs&) {
    return capture(module, Tensors{example});
  }
}

}  // namespace linnet::deploy
