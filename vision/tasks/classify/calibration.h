#pragma once

#include <linnet/task.h>

#include <vector>

// Temperature scaling (Guo et al., 2017). Each image keeps its loss at every temperature of a grid,
// and not its logits, so that many classes take no more memory than few.
namespace linnet::classify {

/// Appends the terms that `calibrate` needs to each image's row of measurements, after its `Guess`.
void add_calibration_terms(const Tensor& logits, std::int64_t dataset_size,
                           std::vector<std::vector<double>>& rows);

/// Fits the temperature and the threshold for "unknown". It then cuts each image's values down to
/// its `Guess`, with the calibrated probability.
Confidence calibrate(std::vector<ImageScore>& images);

}  // namespace linnet::classify
