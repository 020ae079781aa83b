#pragma once

#include <linnet/graph.h>

#include <cstdint>
#include <memory>
#include <span>

namespace linnet::deploy {

struct SessionOptions {
  Layout layout = Layout::RowMajor;  ///< Of the memory that `run` reads and writes.
  int threads = 0;                   ///< For each call. 0 takes `num_threads()`.
  /// Float layers multiply in bfloat16 and sum in float32, if `mixed_precision_is_faster()`.
  bool mixed_precision = false;
};

/// Runs a graph fast. The constructor plans every op, packs the weights and lays out the buffers.
/// Copies share all that, and any number of threads may call one session at once. A sample's
/// result depends neither on its batch nor on the number of threads.
class Session {
 public:
  explicit Session(const Graph& graph, const SessionOptions& options = {});

  /// For a graph of one input and one output. `input` holds any number of whole samples, and
  /// `output` has room for just their results. It allocates nothing, except a set of buffers when
  /// more calls overlap than ever before, and for an op of your own that takes raw pointers.
  void run(std::span<const float> input, std::span<float> output) const;
  void run(std::span<const std::int64_t> input, std::span<float> output) const;

  /// As `run`, from a tensor with any strides to a new one.
  Tensor operator()(const Tensor& input) const;

  /// For any graph: a batch for each input, to a new one for each output.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

  const Graph& graph() const;

 private:
  class Runner;
  std::shared_ptr<Runner> runner_;
};

}  // namespace linnet::deploy
