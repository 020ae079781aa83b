#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/src/kernels/tile.h"
#include "ops/src/window.h"

// A convolution's output is a window swept over its input. Its input gradient is the same, over the
// output's gradient: one sweep with flipped weights for each phase of the stride. So one kernel
// serves both directions, and each row of a result is written once, by one worker.
namespace linnet::kernels {

/// A window over the source, and how its taps and outputs map to the weight and to the target.
struct SweepAxis : WindowAxis {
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

struct Sweep {
  SweepAxis y;
  SweepAxis x;
  Lowering lowering = Lowering::Patches;
  std::int64_t tile_rows = 0;  // For Winograd, whole lines of 2x2 blocks, counted in blocks.

  std::int64_t taps() const { return y.taps * x.taps; }
  std::int64_t pixels() const { return y.output * x.output; }
};

/// The depthwise kernel works on one strip of channels at a time, in a window: a grid of cells,
/// each one vector, that holds a tile's source pixels amid zeros. A tile is some whole images, or a
/// band of lines of one.
struct DepthwiseTiling {
  struct Pixel {
    std::int32_t cell;    // Of its first tap.
    std::int32_t target;  // Its row within the tile.
  };
  struct Phase {
    std::vector<std::int64_t> tap_cells;  // Relative to the first tap.
    std::vector<Pixel> pixels;            // By target.
  };

  std::int64_t images = 1;
  std::int64_t bands = 1;  // In each image.
  std::int64_t band_lines = 0;
  std::int64_t first_source_line = 0;  // Of the first band's window; negative in the padding.
  std::int64_t source_lines_per_band = 0;
  std::int64_t window_lines = 0;
  std::int64_t window_width = 0;
  std::vector<std::int32_t> source_cells;  // For each source pixel that a window can hold.
  std::vector<Phase> phases;               // One for each sweep.
};

/// One direction of a convolution.
struct ConvPass {
  std::int64_t batch = 0;
  std::int64_t groups = 1;
  std::int64_t source_channels = 0;
  std::int64_t target_channels = 0;
  int workers = 1;
  std::vector<Sweep> sweeps;
  std::optional<DepthwiseTiling> depthwise;
  bool mixed_precision = false;
};

/// Distances between the elements of a weight, as a pass sees it.
struct WeightSteps {
  std::int64_t group;
  std::int64_t source;
  std::int64_t target;
  std::int64_t y;
  std::int64_t x;
};

/// The pointers of one call. With a sink, it gets windows * weight. With a weight gradient, that
/// gets transpose(windows) * partner, where the partner is shaped like the target.
struct ConvCall {
  Source source;
  WeightSteps steps;
  const void* weight = nullptr;
  Sink* sink = nullptr;
  Source partner = {};
  void* weight_gradient = nullptr;
};

void convolve_by_gemm(const ConvPass& pass, const ConvCall& call);
void convolve_depthwise(const ConvPass& pass, const ConvCall& call);
void convolve_winograd(const ConvPass& pass, const ConvCall& call);

/// Only the input gradient, by the forward pass's windows. The source is the output's gradient, and
/// the weight is a matrix with a column for each of a window's values.
void convolve_by_col2im(const ConvPass& forward, const ConvCall& call);

}  // namespace linnet::kernels
