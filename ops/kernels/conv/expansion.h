#pragma once

#include <cstdint>
#include <vector>

#include "ops/kernels/tile/tile.h"

// Passes over the narrow input x [rows, C] of a pointwise layer, which spare reading its wide
// output.
namespace linnet::kernels {

struct Covariance {
  std::vector<double> mean;     // [C]
  std::vector<double> scatter;  // [C, C]: the sums of products about the mean.
};

/// For one row or more.
Covariance covariance_of(std::int64_t rows, const Prologue& input);

struct ExpansionBackward {
  std::int64_t rows = 0;
  Prologue input;
  const void* centre = nullptr;  // [C]
  Prologue gradient;             // g [rows, O]
  /// If set, it gets [g, x - centre, 1] * weight.
  Epilogue* epilogue = nullptr;
  const void* weight = nullptr;  // [O + C + 1, pitch], read in whole vectors.
  std::int64_t pitch = 0;
  bool wants_products = false;
};

/// Returns transpose(g) * (x - centre), [O, C], if that is wanted.
std::vector<double> expansion_backward(const ExpansionBackward& call);

}  // namespace linnet::kernels
