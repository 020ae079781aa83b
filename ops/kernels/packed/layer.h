#pragma once

#include <linnet/size2d.h>

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "core/internal/launch.h"
#include "ops/kernels/packed/stage.h"
#include "ops/kernels/window.h"

// Convolutions and linear layers whose weights are packed once, on channels-last data.
namespace linnet::kernels {

/// A weight byte stands for its channel's scale * (byte - kWeightZero).
inline constexpr int kWeightZero = 128;

struct Layer {
  std::optional<QuantParams> input_quant;
  OutputStage stage;
  std::int64_t images;
  std::int64_t in_channels;
  std::int64_t out_channels;
  Tensor weight;  // [O, kH, kW, C / groups] or [O, C], of floats or bytes.
  Tensor bias;
  Tensor scales;  // Only in int8.
  std::int64_t groups = 1;
  Window window = {};
  Size2d spread = 1;  // The step between the input's pixels: a transposed convolution's stride.
  bool mixed_precision = false;  // Only for a CPU with `kCpuHasBFloat16`.
  int dynamic_bits = 0;  // If 8 or 16, the fewest bits that a float layer may round its rows to.
  /// If `can_round`, a stage that gives floats may be followed by a product with `factors`, which
  /// are [C] or none, and a quantisation with these parameters.
  std::optional<QuantParams> rounding = {};
  Tensor factors = {};

  /// Whole numbers in int8.
  std::vector<float> weight_values() const;
  /// The bias of an int8 layer, in the unit of each channel's products. Throws if it is too large.
  std::vector<std::int32_t> integer_bias() const;
};

/// Whether `next`, the only reader of the chain's last layer, is best run with it. A depthwise
/// layer and its neighbours run a band of lines at a time, so the values between them stay in
/// cache.
bool extends_chain(const std::vector<Layer>& chain, const Layer& next);

/// Whether the layer gives floats that it could round to bytes, a few lines at a time.
bool can_round(const Layer& layer);

/// Whether its kernel needs slack after its input.
bool reads_past_input(const Layer& layer);

/// From the input of the first layer to the output of the last.
Kernel pack_layers(const std::vector<Layer>& chain);

/// Some lines of a layer's output, counted over all its images, or one thread's part of them.
struct Band {
  Range lines;
  // Each buffer starts at the line beside it.
  const std::byte* input;
  std::int64_t input_line;
  std::byte* output;
  std::int64_t output_line;
  std::byte* scratch;
  int part = 0;
  int parts = 1;
};

struct BandKernel {
  std::function<void(const Band&)> run;
  std::int64_t scratch_bytes;
  std::string_view algorithm;
};

BandKernel float_product_kernel(const Layer& layer);
BandKernel byte_product_kernel(const Layer& layer);
/// For floats that are rounded to `dynamic_bits`. Returns none where float32 is as fast.
std::optional<BandKernel> dynamic_product_kernel(const Layer& layer);
/// For one input and one output channel in each group, of one image.
BandKernel float_depthwise_kernel(const Layer& layer);
BandKernel byte_depthwise_kernel(const Layer& layer);
/// Runs `floats` on a few lines at a time, and applies the layer's `factors` and `rounding`.
BandKernel rounding_kernel(const Layer& layer, BandKernel floats);
/// For floats, where training could take Winograd's algorithm. Its band has to be all the lines.
BandKernel winograd_kernel(const Layer& layer);

}  // namespace linnet::kernels
