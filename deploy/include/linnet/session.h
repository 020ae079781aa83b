#pragma once

#include <linnet/graph.h>

#include <cstdint>
#include <memory>
#include <span>

namespace linnet::deploy {

/// How a session rounds its float layers to integers, with no calibration: weights once for each
/// output channel, and activations in every run, for each token or pixel. It covers attention,
/// linear layers and convolutions where they are wide enough to gain, on x86 CPUs whose integer
/// products are faster than their float ones. The rest stays float32. NaN or infinity in a token
/// makes all of that token's outputs NaN.
enum class DynamicQuantization {
  None,   ///< Float layers are not rounded to integers.
  Int16,  ///< Products are in int16, which changes a layer's result by about 0.05%.
  /// On a CPU with VNNI, linear layers take most tokens in int8, which changes their results by
  /// about 1%. It suits transformers; compare a model's outputs before you rely on it. Tokens with
  /// outliers or without negative values, and all convolutions, are as with `Int16`.
  Int8,
};

struct SessionOptions {
  Layout layout = Layout::RowMajor;  ///< Of the memory that `run` reads and writes.
  int threads = 0;                   ///< For each call. 0 takes `num_threads()`.
  /// Float layers multiply in bfloat16 and sum in float32, if `mixed_precision_is_faster()`.
  bool mixed_precision = false;
  /// Float layers multiply integers, which is faster. It comes before `mixed_precision` for the
  /// layers that it covers.
  DynamicQuantization dynamic_quantization = DynamicQuantization::None;
};

/// Runs a graph fast. The constructor plans every op, packs the weights and lays out the buffers.
/// Copies share all that, and any number of threads may call one session at once. A sample's
/// result depends neither on its batch nor on the number of threads.
class Session {
 public:
  [[gnu::always_inline]] explicit Session(const Graph& graph, const SessionOptions& options = {}) {
    if (options.dynamic_quantization != DynamicQuantization::None) link_dynamic_kernels();
    build(graph, options);
  }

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

  // A program that never calls this leaves those kernels out.
  static void link_dynamic_kernels();
  void build(const Graph& graph, const SessionOptions& options);

  std::shared_ptr<Runner> runner_;
};

}  // namespace linnet::deploy
