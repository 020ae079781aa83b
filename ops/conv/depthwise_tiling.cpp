#include "ops/conv/depthwise_tiling.h"

#include <algorithm>

namespace linnet {
namespace {

using kernels::ConvPass;
using kernels::ConvPhase;
using kernels::DepthwiseTiling;
using kernels::PhaseAxis;

// A tile's source or target, whichever is larger, over all channels: with the ring and the
// prefetched tile, it should stay well inside the L2 cache.
constexpr std::int64_t kTileValues = 8192;
// With fewer pixels, setting up each strip would show. With more, a strip would leave the L1 cache.
constexpr std::int64_t kLeastTilePixels = 28;
constexpr std::int64_t kMostTilePixels = 128;
constexpr std::int64_t kMaxRingCells = 1 << 22;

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

}  // namespace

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

}  // namespace linnet
