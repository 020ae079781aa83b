#include "deploy/src/layer_steps.h"

#include <linnet/indexing.h>
#include <linnet/view.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/src/strides.h"
#include "deploy/src/kernels/steps.h"

namespace linnet::deploy {
namespace {

constexpr std::size_t kMostInChain = 3;
constexpr std::int64_t kChainBytes = 384 << 10;  // Between its layers: part of an L2 cache.
// Each thread computes again the lines that it shares with its neighbours, which few do not repay.
constexpr std::int64_t kLeastLinesPerThread = 7;

/// [C, O / groups, kH, kW] -> [O, C / groups, kH, kW], with the taps in reverse.
Tensor untransposed(const Tensor& weight, std::int64_t groups) {
  const std::int64_t taps = weight.size(2) * weight.size(3);
  Shape backwards(taps);
  for (std::int64_t i = 0; i < taps; ++i) backwards[i] = taps - 1 - i;
  const Tensor grouped = reshape(weight, {groups, -1, weight.size(1), taps});
  return reshape(index_select(transpose(grouped, 1, 2), 3, from_vector(backwards)),
                 {groups * weight.size(1), -1, weight.size(2), weight.size(3)});
}

/// Without its weights.
Convolution geometry_of(const Nodes& nodes, const Node& node) {
  const Node& input = nodes[node.inputs[0]];
  const Shape& kernel = nodes[node.inputs[1]].shape;
  Convolution layer = {input.ending.grid, node.ending, input.shape[0], input.shape[1],
                       node.shape[1]};
  if (node.op == "linear") return layer;
  layer.groups = node.number("groups");
  if (node.op == "conv") {
    layer.window = window_of(node, input.shape, {kernel[2], kernel[3]});
    return layer;
  }
  // A transposed convolution is a plain one over an input that has zeros between its pixels.
  layer.spread = node.pair("stride");
  const auto axis = [&](int i) {
    WindowAxis along = {input.shape[2 + i], node.shape[2 + i], kernel[2 + i], 1,
                        node.list("dilation")[i]};
    along.pad = along.span() - 1 - node.list("padding")[2 * i];
    return along;
  };
  layer.window = {axis(0), axis(1)};
  return layer;
}

bool is_depthwise(const Convolution& layer) {
  constexpr std::int64_t kMostReach = 32;  // Beyond it, a tile is mostly unused cells.
  const auto& [y, x] = layer.window;
  return layer.groups > 1 && layer.groups == layer.in_channels &&
         layer.groups == layer.out_channels && layer.images == 1 && layer.spread == 1 &&
         std::max({y.span(), x.span(), y.stride, x.stride}) <= kMostReach;
}

BandKernel kernel_of(const Nodes& nodes, const Node& node) {
  Convolution layer = geometry_of(nodes, node);
  Tensor weight = nodes[node.inputs[1]].constant;
  if (node.op == "conv_transpose") weight = untransposed(weight, layer.groups);
  layer.weight = (weight.dim() == 4 ? permute(weight, {0, 2, 3, 1}) : weight).to_vector<float>();
  layer.bias = nodes[node.inputs[2]].constant.to_vector<float>();
  if (node.has_int8_weight()) {
    for (float& value : layer.weight) value -= kWeightZero;
    layer.integer_bias = integer_bias(nodes, node);
    layer.scales = nodes[node.inputs[3]].constant.to_vector<float>();
  }
  return is_depthwise(layer) ? depthwise_kernel(layer) : product_kernel(layer);
}

struct Link {
  BandKernel kernel;
  WindowAxis y;
  std::int64_t line_bytes;  // Of its output.
  std::int64_t offset = 0;  // Of the lines that it holds, in the scratch.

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

Step chain_step(std::vector<Link> links, Slot input, Slot output) {
  std::int64_t band_lines = links.back().y.output;
  while (lay_out_links(links, band_lines) > kChainBytes && band_lines > 2) --band_lines;
  const std::int64_t scratch_bytes = lay_out_links(links, band_lines);
  const auto run = [=](const Task& task) {
    const Range mine = task.share_of(links.back().y.output);
    const std::int64_t bands = ceil_div(mine.size(), band_lines);
    std::array<Range, kMostInChain> held;
    for (std::int64_t index = 0; index < bands; ++index) {
      const Range part = share(mine.size(), index, bands);
      run_band(links,
               {{mine.begin + part.begin, mine.begin + part.end},
                input.from<std::byte>(task),
                0,
                output.to(task),
                0,
                task.scratch},
               held);
    }
  };
  return {.run = run, .scratch_bytes = scratch_bytes, .algorithm = "chain"};
}

}  // namespace

std::vector<int> chain_from(const Nodes& nodes, int first, const std::vector<int>& readers,
                            int threads) {
  std::vector<int> chain = {first};
  if (nodes[first].op != "conv") return chain;
  bool has_depthwise = is_depthwise(geometry_of(nodes, nodes[first]));
  for (int next = first + 1; next < std::ssize(nodes); ++next) {
    const Node& node = nodes[next];
    if (node.is_constant()) continue;
    if (node.op != "conv" || node.inputs[0] != chain.back() || readers[chain.back()] > 1 ||
        node.shape[2] < kLeastLinesPerThread * threads) {
      break;
    }
    if (!has_depthwise && !is_depthwise(geometry_of(nodes, node))) break;
    chain.push_back(next);
    if (std::exchange(has_depthwise, true)) break;
  }
  return chain;
}

Step layers_step(const Nodes& nodes, const std::vector<int>& chain, Slot input, Slot output) {
  std::vector<Link> links;
  double flops = 0;
  std::int64_t values = 0;
  for (const int index : chain) {
    const Node& node = nodes[index];
    const Convolution layer = geometry_of(nodes, node);
    links.push_back({kernel_of(nodes, node), layer.window.y,
                     layer.window.x.output * layer.out_channels * node.ending.value_bytes()});
    const std::int64_t weights = nodes[node.inputs[1]].constant.numel();
    const std::int64_t pixels = element_count(node.shape) / layer.out_channels;
    flops += 2 * static_cast<double>(pixels * weights);
    values += element_count(node.shape) + weights / 4;
  }

  const Link& alone = links[0];
  const auto run_alone = [=, run = alone.kernel.run,
                          lines = nodes[chain[0]].shape[0] * alone.y.output](const Task& task) {
    run({{0, lines},
         input.from<std::byte>(task),
         0,
         output.to(task),
         0,
         task.scratch,
         task.part,
         task.parts});
  };
  Step step = links.size() > 1
                  ? chain_step(links, input, output)
                  : Step{run_alone, 0, alone.kernel.scratch_bytes, alone.kernel.algorithm};
  step.values = values;
  step.flops = flops;
  return step;
}

}  // namespace linnet::deploy
