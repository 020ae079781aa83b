#include "ops/kernels/packed/layer.h"

#include <linnet/runtime.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/internal/check.h"
#include "core/internal/pool.h"
#include "core/internal/profile_timer.h"
#include "ops/kernels/conv/conv.h"
#include "ops/kernels/link/int16_only.h"

namespace linnet::kernels {
namespace {

constexpr std::size_t kMostInChain = 3;
constexpr std::int64_t kChainBytes = 384 << 10;  // Between its layers: part of an L2 cache.
// Each thread computes again the lines that it shares with its neighbours, which few do not repay.
constexpr std::int64_t kLeastLinesPerThread = 7;

bool is_depthwise(const Layer& layer) {
  constexpr std::int64_t kMostReach = 32;  // Beyond it, a tile is mostly unused cells.
  const auto& [y, x] = layer.window;
  return layer.groups > 1 && layer.groups == layer.in_channels &&
         layer.groups == layer.out_channels && layer.images == 1 && layer.spread == 1 &&
         std::max({y.span(), x.span(), y.stride, x.stride}) <= kMostReach;
}

/// The transformed weight is 16/9 as large, and few pixels do not repay reading it.
bool takes_winograd(const Layer& layer) {
  const auto& [y, x] = layer.window;
  return !layer.input_quant && layer.spread == 1 && winograd_applies(layer.window, layer.groups) &&
         std::min(layer.in_channels, layer.out_channels) >= 16 && y.output * x.output >= 49 &&
         std::min(y.output, x.output) >= 4;
}

BandKernel unrounded_kernel(const Layer& layer) {
  if (is_depthwise(layer)) {
    return layer.input_quant ? byte_depthwise_kernel(layer) : float_depthwise_kernel(layer);
  }
  if (layer.input_quant) return byte_product_kernel(layer);
  if (takes_winograd(layer)) return winograd_kernel(layer);
  const std::optional<BandKernel> dynamic =
      layer.dynamic_bits > 0 ? int16_only<&dynamic_product_kernel>()(layer) : std::nullopt;
  return dynamic ? *dynamic : float_product_kernel(layer);
}

BandKernel band_kernel(const Layer& layer) {
  if (!layer.rounding) return unrounded_kernel(layer);
  // A pointwise layer's lines are halved until their floats fit in the L1 cache.
  const auto [y, x] = layer.window;
  if (y.taps * x.taps > 1 || y.input != y.output || x.input != x.output || layer.spread != 1 ||
      x.output % 2 != 0 || x.output * layer.out_channels <= 6144) {
    return rounding_kernel(layer, unrounded_kernel(layer));
  }
  Layer narrow = layer;
  narrow.window.y.input = narrow.window.y.output = 2 * y.output;
  narrow.window.x.input = narrow.window.x.output = x.output / 2;
  BandKernel kernel = band_kernel(narrow);
  kernel.run = [run = kernel.run](Band band) {
    band.lines = {2 * band.lines.begin, 2 * band.lines.end};
    band.input_line *= 2;
    band.output_line *= 2;
    run(band);
  };
  return kernel;
}

struct Link {
  BandKernel kernel;
  WindowAxis y;
  std::int64_t line_bytes;  // The size of one line of its output.
  std::int64_t offset = 0;  // Where in the scratch its lines are.

  Range input_lines(Range lines) const {
    const std::int64_t begin = std::clamp<std::int64_t>(y.position(lines.begin, 0), 0, y.input);
    if (lines.size() <= 0) return {begin, begin};
    return {begin, std::clamp(y.position(lines.end - 1, y.taps - 1) + 1, begin, y.input)};
  }
};

/// One band of a chain. `held` has the lines that each link but the last kept from the band before.
void run_band(const std::vector<Link>& links, Band band, std::array<Range, kMostInChain>& held) {
  const std::size_t last = links.size() - 1;
  std::array<Range, kMostInChain> missing;
  missing[last] = band.lines;
  for (std::size_t i = last; i-- > 0;) {
    const Range needed = links[i + 1].input_lines(missing[i + 1]);
    const std::int64_t kept =
        std::clamp<std::int64_t>(held[i].end - needed.begin, 0, needed.size());
    std::byte* const lines = band.scratch + links[i].offset;
    if (kept > 0) {
      std::memmove(lines, lines + (needed.begin - held[i].begin) * links[i].line_bytes,
                   kept * links[i].line_bytes);
    }
    missing[i] = {needed.begin + kept, needed.end};
    held[i] = needed;
  }
  std::byte* const output = band.output;
  for (std::size_t i = 0; i <= last; ++i) {
    band.lines = missing[i];
    band.output = i == last ? output : band.scratch + links[i].offset;
    band.output_line = i == last ? 0 : held[i].begin;
    links[i].kernel.run(band);
    band.input = band.output;
    band.input_line = band.output_line;
  }
}

/// Gives each link its place in the scratch, and returns how much that takes.
std::int64_t lay_out_links(std::vector<Link>& links, std::int64_t band_lines) {
  std::int64_t bytes = 0;
  for (const Link& link : links) bytes = std::max(bytes, link.kernel.scratch_bytes);
  for (std::size_t i = links.size() - 1; i-- > 0;) {
    band_lines = (band_lines - 1) * links[i + 1].y.stride + links[i + 1].y.span();
    links[i].offset = round_up(bytes, kSlackBytes) + kSlackBytes;
    bytes = links[i].offset + band_lines * links[i].line_bytes;
  }
  return bytes;
}

void run_chain(const std::vector<Link>& links, std::int64_t band_lines, Band whole) {
  const Range mine = share(whole.lines.size(), whole.part, whole.parts);
  const std::int64_t bands = ceil_div(mine.size(), band_lines);
  std::array<Range, kMostInChain> held;
  for (std::int64_t index = 0; index < bands; ++index) {
    const Range part = share(mine.size(), index, bands);
    run_band(links,
             {{mine.begin + part.begin, mine.begin + part.end},
              whole.input,
              0,
              whole.output,
              0,
              whole.scratch},
             held);
  }
}

BandKernel chain_kernel(const std::vector<Layer>& chain) {
  std::vector<Link> links;
  links.reserve(chain.size());
  for (const Layer& layer : chain) {
    const std::int64_t value_bytes = layer.rounding ? 1 : layer.stage.value_bytes();
    links.push_back({band_kernel(layer), layer.window.y,
                     layer.window.x.output * layer.out_channels * value_bytes});
  }
  std::int64_t band_lines = links.back().y.output;
  while (lay_out_links(links, band_lines) > kChainBytes && band_lines > 2) --band_lines;
  const std::int64_t scratch_bytes = lay_out_links(links, band_lines);
  return {[=](const Band& whole) { run_chain(links, band_lines, whole); }, scratch_bytes, "chain"};
}

}  // namespace

std::vector<float> Layer::weight_values() const {
  std::vector<float> values = weight.to_vector<float>();
  if (scales.defined()) {
    for (float& value : values) value -= kWeightZero;
  }
  return values;
}

std::vector<std::int32_t> Layer::integer_bias() const {
  const std::vector<float> reals = bias.to_vector<float>();
  const std::vector<float> units = scales.to_vector<float>();
  std::vector<std::int32_t> whole(reals.size());
  for (std::size_t c = 0; c < reals.size(); ++c) {
    const double steps = std::nearbyint(double{reals[c]} / (input_quant.value().scale * units[c]));
    if (!(std::abs(steps) <= 0x1p30)) {
      fail("the bias {} is too large for its scale of {}", reals[c], units[c]);
    }
    whole[c] = static_cast<std::int32_t>(steps);
  }
  return whole;
}

bool extends_chain(const std::vector<Layer>& chain, const Layer& next) {
  const auto takes_bands = [](const Layer& layer) {
    return layer.images == 1 && layer.spread == 1 && !takes_winograd(layer);
  };
  if (!takes_bands(chain.back()) || !takes_bands(next) ||
      next.window.y.output < kLeastLinesPerThread * num_threads()) {
    return false;
  }
  // A chain ends one layer after its first depthwise one, which is its first or second.
  if (chain.size() == 1) return is_depthwise(chain[0]) || is_depthwise(next);
  return chain.size() == 2 && !is_depthwise(chain[0]);
}

bool can_round(const Layer& layer) {
  return !layer.stage.quant && !takes_winograd(layer) &&
         layer.images * layer.window.y.output >= kLeastLinesPerThread * num_threads();
}

bool reads_past_input(const Layer& layer) { return !takes_winograd(layer); }

Kernel pack_layers(const std::vector<Layer>& chain) {
  double flops = 0;
  std::int64_t values = 0;
  for (const Layer& layer : chain) {
    const std::int64_t pixels = layer.images * layer.window.y.output * layer.window.x.output;
    flops += 2 * static_cast<double>(pixels * layer.weight.numel());
    values += pixels * std::max(layer.in_channels, layer.out_channels) + layer.weight.numel() / 4;
  }
  const Range lines = {0, chain.back().images * chain.back().window.y.output};
  return [=, kernel = chain.size() > 1 ? chain_kernel(chain)
                                       : band_kernel(chain[0])](const KernelCall& call) {
    detail::ProfileTimer::note_work(kernel.algorithm, flops);
    const int parts = worker_count(values, kPackedGrain);
    run_workers(parts, [&](int part) {
      const Scratch<std::byte> scratch(kernel.scratch_bytes + kSlackBytes);
      kernel.run(
          {lines, call.in<std::byte>(0), 0, call.out<std::byte>(), 0, scratch.data(), part, parts});
    });
  };
}

}  // namespace linnet::kernels
