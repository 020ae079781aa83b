#include "ops/src/depthwise_tiling.h"

#include <algorithm>

namespace linnet {
namespace {

using kernels::ConvPass;
using kernels::DepthwiseTiling;
using kernels::Sweep;
using kernels::SweepAxis;

// A tile's source or target, whichever is larger, in pixels: one strip should fit the L1 cache.
constexpr std::int64_t kStripPixels = 256;
// The same in values, over all channels: this tile and the prefetched one should fit the L2 cache.
constexpr std::int64_t kTileValues = 32768;
// A thinner band would mostly load its neighbours' lines.
constexpr std::int64_t kLeastBandLines = 6;
constexpr std::int64_t kMaxWindowCells = 1 << 22;

/// The source positions that the first `targets` targets read along one axis, joined to `cover`.
Range reach(const ConvPass& pass, SweepAxis Sweep::*along, std::int64_t targets, Range cover) {
  for (const Sweep& sweep : pass.sweeps) {
    const SweepAxis& axis = sweep.*along;
    const std::int64_t outputs = ceil_div(targets - axis.first_target, axis.target_step);
    if (axis.taps == 0) continue;
    cover = {std::min(cover.begin, axis.position(0, 0)),
             std::max(cover.end, axis.position(outputs - 1, axis.taps - 1) + 1)};
  }
  return cover;
}

/// Chooses `images`, `bands` and `band_lines`.
DepthwiseTiling choose_tile(const ConvPass& pass) {
  const SweepAxis& y = pass.sweeps[0].y;
  const SweepAxis& x = pass.sweeps[0].x;
  const std::int64_t pixels = std::max(y.input * x.input, y.targets * x.targets);
  const std::int64_t budget = std::clamp<std::int64_t>(kTileValues / pass.groups, 1, kStripPixels);
  // Bands hold whole periods of the phases, so that one table serves them all.
  const std::int64_t periods = ceil_div(y.targets, y.target_step);
  const std::int64_t least = ceil_div(kLeastBandLines, std::max(y.stride, y.target_step));
  std::int64_t bands = std::clamp<std::int64_t>(pixels / budget, 1, ceil_div(periods, least));
  bands = std::min(periods, std::max(bands, ceil_div(pass.workers, pass.batch)));

  DepthwiseTiling tiling;
  tiling.band_lines = std::min(ceil_div(periods, bands) * y.target_step, y.targets);
  tiling.bands = ceil_div(y.targets, tiling.band_lines);
  if (tiling.bands == 1) {
    tiling.images =
        std::clamp<std::int64_t>(budget / pixels, 1, ceil_div(pass.batch, pass.workers));
  }
  return tiling;
}

}  // namespace

std::optional<DepthwiseTiling> tile_depthwise(const ConvPass& pass) {
  const SweepAxis& y = pass.sweeps[0].y;
  const SweepAxis& x = pass.sweeps[0].x;
  DepthwiseTiling tiling = choose_tile(pass);
  const bool whole_images = tiling.bands == 1;
  const Range lines = reach(pass, &Sweep::y, tiling.band_lines, {0, whole_images ? y.input : 1});
  const Range columns = reach(pass, &Sweep::x, x.targets, {0, x.input});
  if (tiling.images * lines.size() * columns.size() > kMaxWindowCells) return std::nullopt;
  tiling.first_source_line = lines.begin;
  tiling.source_lines_per_band = tiling.band_lines / y.target_step * y.stride;
  tiling.window_lines = lines.size();
  tiling.window_width = columns.size();

  const auto cell = [&](std::int64_t image, std::int64_t line, std::int64_t column) {
    return static_cast<std::int32_t>((image * lines.size() + line - lines.begin) * columns.size() +
                                     column - columns.begin);
  };
  const Range held = whole_images ? Range{0, y.input} : lines;
  for (std::int64_t image = 0; image < tiling.images; ++image) {
    for (std::int64_t line = held.begin; line < held.end; ++line) {
      for (std::int64_t column = 0; column < x.input; ++column) {
        tiling.source_cells.push_back(cell(image, line, column));
      }
    }
  }

  for (const Sweep& sweep : pass.sweeps) {
    DepthwiseTiling::Phase& phase = tiling.phases.emplace_back();
    if (sweep.taps() == 0) continue;
    for (std::int64_t tap = 0; tap < sweep.taps(); ++tap) {
      phase.tap_cells.push_back(tap / sweep.x.taps * sweep.y.dilation * columns.size() +
                                tap % sweep.x.taps * sweep.x.dilation);
    }
    const std::int64_t band_outputs =
        ceil_div(tiling.band_lines - sweep.y.first_target, y.target_step);
    for (std::int64_t image = 0; image < tiling.images; ++image) {
      for (std::int64_t row = 0; row < band_outputs; ++row) {
        const std::int64_t line = image * y.targets + sweep.y.first_target + row * y.target_step;
        for (std::int64_t column = 0; column < sweep.x.output; ++column) {
          phase.pixels.push_back(
              {cell(image, sweep.y.position(row, 0), sweep.x.position(column, 0)),
               static_cast<std::int32_t>(line * x.targets + sweep.x.first_target +
                                         column * x.target_step)});
        }
      }
    }
  }
  return tiling;
}

}  // namespace linnet
