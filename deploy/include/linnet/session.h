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
/// makes all of that token's outputs NaN. For DINOv2's tokens, the least cosine to float32 was
/// 0.9996 with `Int16`; with `Int8`, 2 of 25,600 were under 0.98.
enum class DynamicQuantization {
  None,   ///< Float layers are not rounded to integers.
  Int16,  ///< Products are in int16, which changes a layer's result by about 0.05%.
  /// On a CPU with VNNI, linear layers take most tokens in int8, which changes their results by
  /// about 1%. It suits transformers; compare a model's outputs before you rely on it. Tokens with
  /// outliers or without negative values, and all convolutions, are as with `Int16`.
  Int8,
};

/// The options of a `Session`.
struct SessionOptions {
  Layout layout = Layout::RowMajor;  ///< The layout of the memory that `run` reads and writes.
  int threads = 0;  ///< The number of threads for each call. 0 takes `num_threads()`.
  /// Whether float layers multiply in bfloat16 and sum in float32, if
  /// `mixed_precision_is_faster()`.
  bool mixed_precision = false;
  /// Whether float layers multiply in integers, which is faster. It takes precedence over
  /// `mixed_precision` in the layers that it covers.
  DynamicQuantization dynamic_quantization = DynamicQuantization::None;
};

/// Runs a captured graph for fast inference. Any number of threads may call one session at once,
/// and its copies share their memory. A sample's result depends neither on its batch nor on the
/// number of threads.
class Session {
 public:
  /// Plans every op of the graph, packs the weights and lays out the buffers.
  [[gnu::always_inline]] explicit Session(const Graph& graph, const SessionOptions& options = {}) {
    if (options.dynamic_quantization != DynamicQuantization::None) link_dynamic_kernels();
    build(graph, options);
  }

  ///@{
  /// Runs a graph of one input and one float32 output on the caller's memory. `input` holds any
  /// number of whole samples, and `output` has room for just their results. It allocates nothing,
  /// except a set of buffers when more calls overlap than ever before, and for an op of your own
  /// that takes raw pointers.
  void run(std::span<const float> input, std::span<float> output) const;
  void run(std::span<const std::int64_t> input, std::span<float> output) const;
  ///@}

  /// Runs a graph of one input and one output on a batch [N, ...] with any strides, and returns a
  /// new tensor.
  Tensor operator()(const Tensor& input) const;

  /// Runs any graph on a batch [N, ...] for each input, and returns a new tensor for each output.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

  /// Returns the graph that this session runs.
  const Graph& graph() const;

 private:
  class Runner;

  // A program that never calls this leaves those kernels out.
  static void link_dynamic_kernels();
  void build(const Graph& graph, const SessionOptions& options);

  std::shared_ptr<Runner> runner_;
};

}  // namespace linnet::deploy
