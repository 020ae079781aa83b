#pragma once

#include "ops/kernels/tile/tile.h"

// Plain passes over channels-last rows. The tile loads and stores do most of their work.
namespace linnet::kernels {

/// epilogue = source. With a pending source this applies batch norm; with a gathering epilogue it
/// finds batch norm's statistics or the sums of its backward. A source with fewer channels than the
/// epilogue goes to those from `first_channel` on.
void transfer_rows(std::int64_t rows, const Prologue& source, Epilogue& epilogue,
                   std::int64_t first_channel = 0);

struct ImageRows {
  std::int64_t images;
  std::int64_t pixels;  // Rows in each.
};

/// sums [images, channels] = scale * the sum over each image of source, or of source * factor.
void sum_images(ImageRows size, const Prologue& source, const Prologue* factor, double scale,
                void* sums);

/// Every row of an image = that image's row of `values` [images, channels].
void spread_images(ImageRows size, DType dtype, const void* values, Epilogue& epilogue);

}  // namespace linnet::kernels
