#pragma once

#include "ops/src/kernels/tile.h"

// Plain passes over channels-last rows. The tile loads and stores do most of their work.
namespace linnet::kernels {

/// sink = source, or source + addend. With a pending source this applies batch norm; with a
/// gathering sink it finds batch norm's statistics or the sums of its backward.
void transfer_rows(std::int64_t rows, const Source& source, const Source* addend, Sink& sink);

struct ImageRows {
  std::int64_t images;
  std::int64_t pixels;  // Rows in each.
};

/// sums [images, channels] = scale * the sum over each image of source, or of source * factor.
void sum_images(ImageRows size, const Source& source, const Source* factor, double scale,
                void* sums);

/// sink = source * gates [images, channels]. The sink gathers nothing.
void gate_images(ImageRows size, const Source& source, const void* gates, Sink& sink);

}  // namespace linnet::kernels
