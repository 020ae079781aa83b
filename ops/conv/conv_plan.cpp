#include "ops/conv/conv_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "ops/kernels/gemm/int16_rule.h"

namespace linnet {
namespace {

using kernels::ConvPass;
using kernels::ConvPhase;
using kernels::DepthwiseTiling;
using kernels::kTileRowUnit;
using kernels::Lowering;
using kernels::PhaseAxis;

// Work below which another thread costs more than it saves.
constexpr double kFlopsPerWorker = 2e5;
// About half a millisecond of a thread's work, of which starting another share takes a hundredth.
constexpr double kFlopsPerRound = 4e7;
constexpr double kDepthwiseFlopsPerRound = 5e6;
// A worker reads its part of the weight and sums a gradient of it, which few rows do not repay.
constexpr double kLeastRowsPerWorker = 8;
constexpr double kLeastChannelsPerWorker = 64;
// A tile's windows and product together.
constexpr std::int64_t kTileBytes = 49152;
// AMX multiplies so quickly that a shorter tile would wait on the weight's gradient.
constexpr std::int64_t kLeastAmxRows = 128;
// A depthwise tile's source or target, whichever is larger, over all channels: with the ring and
// the prefetched tile, it should stay well inside the L2 cache.
constexpr std::int64_t kTileValues = 8192;
// With fewer pixels, setting up each strip would show. With more, a strip would leave the L1 cache.
constexpr std::int64_t kLeastTilePixels = 28;
constexpr std::int64_t kMostTilePixels = 128;
constexpr std::int64_t kMaxRingCells = 1 << 22;

PhaseAxis forward_axis(const WindowAxis& axis) { return {axis, 0, 1, 0, 1, axis.output}; }

/// The window over the output's gradient that yields inputs phase, phase + stride, and so on. Only
/// some taps reach those inputs; they are evenly spaced, and taken last first.
PhaseAxis transposed_axis(const WindowAxis& axis, std::int64_t phase) {
  const std::int64_t common = std::gcd(axis.stride, axis.dilation);
  const std::int64_t spacing = axis.stride / common;
  const auto lead = [&](std::int64_t tap) { return phase + axis.pad - tap * axis.dilation; };
  std::int64_t last = axis.taps - 1;
  while (last >= 0 && lead(last) % axis.stride != 0) --last;
  const WindowAxis window = {.input = axis.output,
                             .output = ceil_div(axis.input - phase, axis.stride),
                             .taps = last < 0 ? 0 : last / spacing + 1,
                             .stride = 1,
                             .dilation = axis.dilation / common,
                             .pad = last < 0 ? 0 : -lead(last) / axis.stride};
  return {window, last, -spacing, phase, axis.stride, axis.input};
}

Lowering choose_lowering(ConvAlgorithm algorithm, const ConvPhase& phase) {
  const auto is_identity = [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.pad == 0 && axis.stride == 1 && axis.output == axis.input;
  };
  if (algorithm == ConvAlgorithm::Im2col) return Lowering::Patches;
  if (is_identity(phase.y) && is_identity(phase.x)) return Lowering::Identity;
  // Overlapping tiles end with their image, so a very short image is better copied.
  const bool overlaps = algorithm == ConvAlgorithm::Flattened && phase.y.taps >= phase.y.stride &&
                        phase.y.output >= kTileRowUnit / 2;
  return overlaps ? Lowering::Overlapping : Lowering::Patches;
}

std::int64_t choose_tile_rows(const ConvPass& pass, const ConvPhase& phase,
                              const ConvGeometry& geometry) {
  const auto value_bytes = static_cast<std::int64_t>(size_of(geometry.dtype));
  const std::int64_t depth = phase.taps() * pass.source_channels / pass.groups;
  const std::int64_t fitting = kTileBytes / ((depth + pass.target_channels) * value_bytes);
  // Each tile streams the weight and its gradient once, so a large weight needs tall tiles.
  const std::int64_t weight_bytes = depth * pass.target_channels * value_bytes;
  const std::int64_t least = weight_bytes > (512 << 10) ? 192 : weight_bytes > (32 << 10) ? 96 : 48;
  const std::int64_t most =
      std::clamp<std::int64_t>(fitting, geometry.on_amx ? std::max(least, kLeastAmxRows) : least,
                               384) /
      phase.tile_row_unit * phase.tile_row_unit;
  return std::min(
      most, phase.lowering == Lowering::Overlapping ? phase.pixels() : pass.batch * phase.pixels());
}

/// The source positions that the first `targets` targets read along one axis, joined to `cover`.
Range reach(const ConvPass& pass, PhaseAxis ConvPhase::*along, std::int64_t targets, Range cover) {
  for (const ConvPhase& phase : pass.phases) {
    const PhaseAxis& axis = phase.*along;
    const std::int64_t outputs = ceil_div(targets - axis.first_target, axis.target_step);
    if (axis.taps == 0) continue;
    cover = {std::min(cover.begin, axis.position(0, 0)),
             std::max(cover.end, axis.position(outputs - 1, axis.taps - 1) + 1)};
  }
  return cover;
}

/// None if dilation or padding would make a window absurdly large.
std::optional<DepthwiseTiling> tile_depthwise(const ConvPass& pass) {
  const PhaseAxis& y = pass.phases[0].y;
  const PhaseAxis& x = pass.phases[0].x;
  DepthwiseTiling tiling = {.periods = ceil_div(y.targets, y.target_step),
                            .lines = reach(pass, &ConvPhase::y, y.target_step, {0, 1}),
                            .columns = reach(pass, &ConvPhase::x, x.targets, {0, x.input})};
  const std::int64_t pixels = std::max(y.stride * x.input, y.target_step * x.targets);
  const std::int64_t wanted =
      std::clamp(kTileValues / pass.groups, kLeastTilePixels, kMostTilePixels);
  tiling.tile_periods = std::min(ceil_div(wanted, pixels),
                                 ceil_div(pass.batch * tiling.periods, pass.partition.threads));
  tiling.ring_lines = 1;
  for (std::int64_t first = 0; first < tiling.periods; ++first) {
    tiling.ring_lines = std::max(
        tiling.ring_lines, tiling.source_lines({first, first + tiling.tile_periods}, y).size());
  }
  if ((tiling.ring_lines + 1) * tiling.columns.size() > kMaxRingCells / ceil_div(pass.groups, 16))
    return std::nullopt;
  return tiling;
}

/// One answer holds for every phase, since they have to cut the channels into the same panels.
bool suits_int16(const ConvPass& pass, ConvAlgorithm algorithm) {
  const std::int64_t rows = pass.batch * pass.phases[0].pixels();
  const std::int64_t sources = pass.source_channels / pass.groups;
  const std::int64_t targets = pass.target_channels / pass.groups;
  // Each point of a transform is a product of its own, with a row for as many as 16 pixels.
  if (algorithm == ConvAlgorithm::Winograd) return kernels::int16_pays(rows / 16, targets, sources);
  std::int64_t taps = 0;
  for (const ConvPhase& phase : pass.phases) taps = std::max(taps, phase.taps());
  return kernels::int16_pays(rows, targets, taps * sources);
}

/// Returns the one type that a pass multiplies in.
Precision operand_type(const ConvPass& pass, const ConvGeometry& geometry) {
  const bool is_winograd = geometry.algorithm == ConvAlgorithm::Winograd;
  if (stores_bfloat16(geometry.precision) && !is_winograd) return Precision::BFloat16;
  return allows_int16(geometry.precision) && suits_int16(pass, geometry.algorithm)
             ? Precision::Int16
             : Precision::Float32;
}

void plan_pass(ConvPass& pass, const ConvGeometry& geometry) {
  pass.precision = operand_type(pass, geometry);
  const std::int64_t rows = pass.batch * pass.phases[0].pixels();
  const double channel_parts =
      pass.groups > 1
          ? 1
          : std::ceil(static_cast<double>(pass.target_channels) / kLeastChannelsPerWorker);
  const double useful =
      std::min(geometry.flops() / kFlopsPerWorker,
               channel_parts * std::max(1.0, static_cast<double>(rows) / kLeastRowsPerWorker));
  const int threads = static_cast<int>(std::clamp<double>(useful, 1, geometry.threads));
  const bool is_depthwise = geometry.algorithm == ConvAlgorithm::Depthwise;
  if (threads > 1) {
    pass.partition = {threads,
                      affordable_rounds(geometry.flops() / threads,
                                        is_depthwise ? kDepthwiseFlopsPerRound : kFlopsPerRound)};
  }
  if (is_depthwise) pass.depthwise = tile_depthwise(pass);
  if (geometry.algorithm == ConvAlgorithm::Winograd) return;
  for (ConvPhase& phase : pass.phases) {
    phase.lowering = choose_lowering(geometry.algorithm, phase);
    phase.tile_row_unit = geometry.on_amx ? kernels::kAmxTileRowUnit : kTileRowUnit;
    phase.tile_rows = choose_tile_rows(pass, phase, geometry);
  }
}

/// Whether a transposed pass would do several times the vector multiply-adds of col2im.
bool prefers_col2im(const ConvGeometry& geometry) {
  if (geometry.algorithm != ConvAlgorithm::Im2col) return false;
  constexpr std::int64_t kTypicalLanes = 16;
  const auto& [y, x] = geometry.window;
  const std::int64_t channels = geometry.in_channels / geometry.groups;
  const std::int64_t taps = y.taps * x.taps;
  const std::int64_t swept = ceil_div(y.input, y.stride) * ceil_div(x.input, x.stride) * taps *
                             ceil_div(channels, kTypicalLanes);
  return swept > 2 * y.output * x.output * ceil_div(taps * channels, kTypicalLanes);
}

Restatement restatement_of(const ConvGeometry& geometry) {
  if (geometry.algorithm == ConvAlgorithm::Flattened) return {.width = geometry.window.x.input};
  if (geometry.algorithm != ConvAlgorithm::Depthwise) return {};
  return {.repeats = geometry.out_channels / geometry.groups};
}

ConvPlan build_plan(ConvGeometry geometry) {
  const Restatement restatement = restatement_of(geometry);
  geometry.in_channels *= restatement.width * restatement.repeats;
  geometry.groups *= restatement.repeats;
  if (geometry.algorithm == ConvAlgorithm::Flattened) geometry.window.x = {};
  const auto& [y, x] = geometry.window;
  const auto make_pass = [&](std::int64_t from, std::int64_t to, std::vector<ConvPhase> phases) {
    ConvPass pass = {geometry.batch, geometry.groups, from, to, {}, std::move(phases), {}};
    if (geometry.batch > 0) plan_pass(pass, geometry);
    return pass;
  };
  ConvPlan plan = {
      geometry,
      restatement,
      make_pass(geometry.in_channels, geometry.out_channels, {{forward_axis(y), forward_axis(x)}}),
      {}};
  if (prefers_col2im(geometry)) return plan;
  std::vector<ConvPhase> phases;
  for (std::int64_t down = 0; down < std::min(y.stride, y.input); ++down) {
    for (std::int64_t across = 0; across < std::min(x.stride, x.input); ++across) {
      phases.push_back({transposed_axis(y, down), transposed_axis(x, across)});
    }
  }
  plan.transposed = make_pass(geometry.out_channels, geometry.in_channels, std::move(phases));
  return plan;
}

struct PlanCache {
  struct Entry {
    std::shared_ptr<const ConvPlan> plan;
    std::uint64_t last_use = 0;
  };

  std::mutex mutex;
  std::map<ConvGeometry, Entry> entries;
  std::uint64_t uses = 0;
};

PlanCache& plan_cache() {
  static PlanCache cache;
  return cache;
}

}  // namespace

std::string_view to_string(ConvAlgorithm algorithm) {
  constexpr std::array kNames = {"auto",      "pointwise", "flattened",
                                 "depthwise", "winograd",  "im2col"};
  return kNames.at(static_cast<std::size_t>(algorithm));
}

bool algorithm_applies(ConvAlgorithm algorithm, const ConvGeometry& geometry) {
  const auto& [y, x] = geometry.window;
  const auto unpadded = [](const WindowAxis& axis) { return axis.pad == 0 && axis.pad_after == 0; };
  switch (algorithm) {
    case ConvAlgorithm::Pointwise:
      return y.taps == 1 && x.taps == 1 && unpadded(y) && unpadded(x);
    case ConvAlgorithm::Flattened:
      return x.taps == x.input && unpadded(x) && y.dilation == 1 && x.dilation == 1 &&
             geometry.groups == 1;
    case ConvAlgorithm::Depthwise:
      return geometry.groups > 1 && geometry.groups == geometry.in_channels;
    case ConvAlgorithm::Winograd:
      return kernels::winograd_applies(geometry.window, geometry.groups);
    default:
      return true;
  }
}

ConvAlgorithm automatic_algorithm(ConvGeometry geometry, ConvDirection direction) {
  // Depthwise comes first, since a matrix product for each channel would use one lane of a vector.
  for (const ConvAlgorithm algorithm :
       {ConvAlgorithm::Depthwise, ConvAlgorithm::Pointwise, ConvAlgorithm::Flattened}) {
    if (!algorithm_applies(algorithm, geometry)) continue;
    geometry.algorithm = algorithm;
    // Transposed, a restatement would change the output, which takes the bias as it is written.
    const bool suits =
        direction == ConvDirection::Forward || restatement_of(geometry).is_identity();
    return suits ? algorithm : ConvAlgorithm::Im2col;
  }
  // The transforms of the data are repaid by many channels, and those of the weight by many pixels.
  const bool winograd_pays =
      std::min(geometry.in_channels, geometry.out_channels) >= 32 &&
      geometry.batch * geometry.window.y.output * geometry.window.x.output >= 512 &&
      std::min(geometry.window.y.output, geometry.window.x.output) >= 4;
  return winograd_pays && algorithm_applies(ConvAlgorithm::Winograd, geometry)
             ? ConvAlgorithm::Winograd
             : ConvAlgorithm::Im2col;
}

std::int64_t groups_to_join(const ConvGeometry& geometry) {
  constexpr std::int64_t kLanes = 8;
  constexpr std::int64_t kLeastPixels = 1024;  // To repay making the wider weight.
  const std::int64_t channels = geometry.in_channels / geometry.groups;
  const std::int64_t pixels = geometry.batch * geometry.window.y.output * geometry.window.x.output;
  const bool pays = channels > 1 && kLanes % channels == 0 && pixels >= kLeastPixels;
  return pays && geometry.groups % (kLanes / channels) == 0 ? kLanes / channels : 1;
}

double ConvGeometry::flops() const {
  const std::int64_t outputs = batch * window.y.output * window.x.output * out_channels;
  const std::int64_t terms = in_channels / groups * window.y.taps * window.x.taps;
  return 2 * static_cast<double>(outputs) * static_cast<double>(terms);
}

std::shared_ptr<const ConvPlan> plan_for(const ConvGeometry& geometry) {
  PlanCache& cache = plan_cache();
  const std::lock_guard lock(cache.mutex);
  auto found = cache.entries.find(geometry);
  if (found == cache.entries.end()) {
    if (cache.entries.size() == kPlanCacheCapacity) {
      cache.entries.erase(std::min_element(
          cache.entries.begin(), cache.entries.end(),
          [](const auto& a, const auto& b) { return a.second.last_use < b.second.last_use; }));
    }
    found =
        cache.entries.insert({geometry, {std::make_shared<ConvPlan>(build_plan(geometry))}}).first;
  }
  found->second.last_use = ++cache.uses;
  return found->second.plan;
}

std::size_t cached_plan_count() {
  const std::lock_guard lock(plan_cache().mutex);
  return plan_cache().entries.size();
}

void clear_plan_cache() {
  const std::lock_guard lock(plan_cache().mutex);
  plan_cache().entries.clear();
}

}  // namespace linnet
