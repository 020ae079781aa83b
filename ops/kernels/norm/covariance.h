#pragma once

#include <cstdint>
#include <vector>

#include "ops/kernels/tile/tile.h"

namespace linnet::kernels {

struct Covariance {
  std::vector<double> mean;     // [C]
  std::vector<double> scatter;  // [C, C]: the sums of products about the mean.
};

/// Measures the channels of `input` [rows, C], which has one row or more.
Covariance covariance_of(std::int64_t rows, const Prologue& input);

}  // namespace linnet::kernels
