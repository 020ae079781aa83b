// Two traces, of different batches, show what is fixed and what follows the batch.
#include <linnet/arithmetic.h>
#include <linnet/indexing.h>
#include <linnet/mixed_precision.h>
#include <linnet/random.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>

#include "core/src/check.h"
#include "deploy/src/eager.h"
#include "deploy/src/fold.h"
#include "deploy/src/lower.h"
#include "nn/src/evaluation_mode.h"

namespace linnet::deploy {
namespace {

// Not 1, which `squeeze` and broadcasting treat specially.
constexpr std::int64_t kFewer = 2;
constexpr std::int64_t kMore = 3;

/// Samples of the example, with noise so that no two are alike.
Tensor probe(const Tensor& example, std::int64_t batch) {
  Shape samples(batch);
  for (std::int64_t i = 0; i < batch; ++i) samples[i] = (batch + i) % example.size(0);
  Tensor picked = index_select(example, 0, from_vector(samples));
  if (!is_floating(example.dtype())) return picked;
  Generator generator(batch);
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
  Shape grown = call.shape;
  if (!grown.empty()) grown[0] = grown[0] / kFewer * kMore;
  if (grown.empty() || call.shape[0] % kFewer != 0 || grown != other.shape) {
    refuse(call, fmt::format("does not keep the batch as its first axis: it gives {} for {} "
                             "samples, and {} for {}",
                             call.shape, kFewer, other.shape, kMore));
  }
  if (call.op != "reshape" && call.op != "expand" && call.attributes != other.attributes) {
    refuse(call, "has settings that change between calls");
  }
  call.shape[0] /= kFewer;
}

/// The last guard: a custom op may bear the name of a built-in one, for instance.
void check_agreement(const Graph& graph, const Tensor& input, const Tensor& expected) {
  const Tensor given = run_nodes(nodes_of(graph), input);
  if (given.shape() == expected.shape()) {
    const auto gap = max(abs(given - expected)).item<double>();
    if (!(gap > 0.01 * max(abs(expected)).item<double>() + 1e-4)) return;
  }
  fail("capture: the recorded ops do not give the module's output, so it does more than run them");
}

}  // namespace

Graph capture(nn::Module& module, const Tensor& example) {
  check_defined("capture", "the example", example);
  if (example.dim() == 0 || example.numel() == 0 ||
      !(is_floating(example.dtype()) || example.dtype() == DType::Int64)) {
    fail("capture: the example is {} {}, but must be a batch of floats or int64", example.dtype(),
         example.shape());
  }
  const nn::EvaluationMode mode(module);
  const NoGrad no_grad;
  const MixedPrecision exact(false);
  std::vector<Call> calls = trace(module, probe(example, kFewer)).calls;
  const Tensor input = probe(example, kMore);
  const Trace more = trace(module, input);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    reduce_to_one_sample(calls[i], more.calls[std::min(i, more.calls.size() - 1)]);
  }
  Graph graph = graph_of(fold(lower(calls)));
  check_agreement(graph, input, more.output);
  return graph;
}

}  // namespace linnet::deploy
