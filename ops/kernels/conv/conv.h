#pragma once

#include <linnet/mixed_precision.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/kernels/tile/tile.h"
#include "ops/kernels/window.h"

// A convolution's output is a window swept over its input. Its input gradient is the same, over the
// output's gradient: one pass with flipped weights for each phase of the stride. So one kernel
// serves both directions, and each row of a result is written once, by one worker.
namespace linnet::kernels {

/// A window over the source, and how its taps and outputs map to the weight and to the target.
struct PhaseAxis : WindowAxis {
  std::int64_t first_tap = 0;
  std::int64_t tap_step = 1;
  std::int64_t first_target = 0;
  std::int64_t target_step = 1;
  std::int64_t targets = 0;  // The target's size.
};

/// How the windows of a tile become the rows of a matrix.
enum class Lowering {
  Identity,     ///< They are the source's rows.
  Overlapping,  ///< They are overlapping runs of the source, within one image.
  Patches,      ///< They are copied.
};

/// Every block height of the matrix product divides this.
inline constexpr std::int64_t kTileRowUnit = 24;
/// AMX's block height divides this. AMX also takes this many rows in a step of the weight's
/// gradient.
inline constexpr std::int64_t kAmxTileRowUnit = 32;

struct ConvPhase {
  PhaseAxis y;
  PhaseAxis x;
  Lowering lowering = Lowering::Patches;
  std::int64_t tile_rows = 0;  // At most.
  std::int64_t tile_row_unit = kTileRowUnit;

  std::int64_t taps() const { return y.taps * x.taps; }
  std::int64_t pixels() const { return y.output * x.output; }
};

/// The depthwise kernel works on one strip of channels at a time. Each strip keeps the latest
/// source lines in a ring, between zeros, so a line is loaded once. Work is counted in periods:
/// runs of target lines with one line for each phase.
struct DepthwiseTiling {
  std::int64_t periods = 0;  // In each image.
  std::int64_t tile_periods = 0;
  Range lines;    // The source lines that an image's first period reads, padding included.
  Range columns;  // The source columns that any line holds, padding included.
  std::int64_t ring_lines = 0;

  /// The source lines that some periods read. Both are counted over all images.
  Range source_lines(Range some, const PhaseAxis& y) const {
    const auto line = [&](std::int64_t period, std::int64_t first) {
      return period / periods * y.input +
             std::clamp<std::int64_t>(first + period % periods * y.stride, 0, y.input);
    };
    return {line(some.begin, lines.begin), line(some.end - 1, lines.end)};
  }
};

/// A grid of workers. Those with the same channels each sum a weight gradient of their own.
struct WorkSplit {
  Partition rows;
  int channel_parts = 1;

  int workers() const { return rows.workers() * channel_parts; }
  int row_part(int worker) const { return worker / channel_parts; }
  int channel_part(int worker) const { return worker % channel_parts; }
};

/// Shares out a product of `rows` rows and `panels` panels, each `width` channels wide, among at
/// most these threads and rounds.
WorkSplit split_work(Partition most, std::int64_t rows, std::int64_t panels, std::int64_t width,
                     bool has_gradient);

/// One direction of a convolution.
struct ConvPass {
  std::int64_t batch = 0;
  std::int64_t groups = 1;
  std::int64_t source_channels = 0;
  std::int64_t target_channels = 0;
  Partition partition;
  std::vector<ConvPhase> phases;
  std::optional<DepthwiseTiling> depthwise;
  Precision precision = Precision::Float32;  // The one type that it multiplies in.
};

/// Distances between the elements of a weight, as a pass sees it.
struct WeightSteps {
  std::int64_t group;
  std::int64_t source;
  std::int64_t target;
  std::int64_t y;
  std::int64_t x;
};

/// For a pointwise pass of one group, which then multiplies in float32. The weight gradient takes
/// the partner less `centre`, and the epilogue gets [partner - centre, 1] * weight as well.
struct PartnerTerm {
  const void* centre = nullptr;  // [target channels]
  const void* weight = nullptr;  // [target channels + 1, pitch], read in whole vectors.
  std::int64_t pitch = 0;
};

/// The pointers of one call. With an epilogue, it gets windows * weight. With a weight gradient,
/// that gets transpose(windows) * partner, where the partner is shaped like the target. With both,
/// the partner is the epilogue's input, if that has one.
struct ConvCall {
  Prologue source;
  WeightSteps steps;
  const void* weight = nullptr;
  Epilogue* epilogue = nullptr;
  Prologue partner = {};
  void* weight_gradient = nullptr;
  std::optional<PartnerTerm> partner_term = {};
};

inline bool winograd_applies(const Window& window, std::int64_t groups) {
  const auto fits = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return fits(window.y) && fits(window.x) && groups == 1;
}

void convolve_by_gemm(const ConvPass& pass, const ConvCall& call);
void convolve_depthwise(const ConvPass& pass, const ConvCall& call);
void convolve_winograd(const ConvPass& pass, const ConvCall& call);

/// Only the input gradient, by the forward pass's windows. The source is the output's gradient, and
/// the weight is a matrix with a column for each of a window's values.
void convolve_by_col2im(const ConvPass& forward, const ConvCall& call);

}  // namespace linnet::kernels
