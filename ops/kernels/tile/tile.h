#pragma once

#include <linnet/dtype.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "core/internal/pool.h"
#include "ops/kernels/elementwise/activation.h"

// What kernels read and write. Channels-last data is a matrix with one row for each pixel.
namespace linnet::kernels {

/// The rows of the per-channel constants of a Prologue.
enum Constant { kMean, kScale, kShift, kGain, kConstantCount };

struct Factors;

/// Rows that are formed as they are loaded:
///     activation(scale * (values - mean) + shift + gain * gradient) * gates
/// Batch norm's output has no gradient term, and its input gradient has no activation or gates.
struct Prologue {
  DType dtype = DType::Float32;
  std::int64_t channels = 0;
  const void* values = nullptr;
  const void* constants = nullptr;  // [kConstantCount, channels], or null for none.
  const void* gradient = nullptr;
  Activation activation = {};
  // Where one is set, it owns those rows, which are in bfloat16.
  std::shared_ptr<const Buffer> bfloat16_values = {};
  std::shared_ptr<const Buffer> bfloat16_gradient = {};

  const void* gates = nullptr;  // [images, channels], or null for none.
  std::int64_t pixels = 0;      // Rows in each of those images.

  /// In place of `values`. Only the depthwise kernel takes these, and with no gradient or gates.
  std::shared_ptr<const Factors> factors = {};

  /// For plain values that are a slice of wider rows, the channels of those; otherwise 0. Only the
  /// passes of rows.h and an epilogue's addend take these.
  std::int64_t whole_channels = 0;

  /// The distance between the rows of `values`.
  std::int64_t pitch() const { return whole_channels > 0 ? whole_channels : channels; }
  bool is_plain() const {
    return constants == nullptr && gates == nullptr && activation.is_identity();
  }
};

/// values = rows * weight
struct Factors {
  Prologue rows;
  const void* weight = nullptr;  // [rows.channels, pitch], read in whole vectors.
  std::int64_t pitch = 0;
};

enum class Gather {
  Nothing,
  Moments,       ///< first: the mean. second: the sum of squares about it.
  GradientSums,  ///< first: the sum of g. second: the sum of g * (values - mean) of
                 ///< `Epilogue::input`.
  Totals,        ///< Only the first of those, for rows that are not stored.
};

/// Two figures for each channel, over `count` rows.
struct ChannelSums {
  double count = 0;
  std::vector<double> first;
  std::vector<double> second;
  std::int64_t first_channel = 0;  // For a worker that has only some of them.
};

/// Where finished rows go, and what is learnt from them on the way.
struct Epilogue {
  void* values = nullptr;  // Null to gather without storing.
  std::int64_t channels = 0;
  const void* bias = nullptr;
  Gather gather = Gather::Nothing;
  /// For GradientSums: the rows are the gradient of this, and go back through its activation.
  Prologue input = {};
  std::vector<ChannelSums> partials = {};  // One for each worker.
  bool in_bfloat16 = false;                // Whether float32 rows are stored in bfloat16.

  bool streams = false;  // Whether the rows are too many for the caches, and best go past them.
  Prologue addend = {};  // Added to the rows first, if it has values.

  /// Call before the workers start.
  void expect_workers(int workers);
  /// Merges the workers' figures, always in the same order.
  ChannelSums total() const;
};

/// Rows first, first + step, and so on.
struct Rows {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

/// Adds `count` values with the given mean and sum of squares to the running figures of one
/// channel, which cover `before` values (Chan, Golub and LeVeque, 1979). `share` is count / (before
/// + count).
inline void merge_moments(double& mean, double& squares, double before, double share,
                          double new_mean, double new_squares) {
  const double gap = new_mean - mean;
  mean += gap * share;
  squares += new_squares + gap * before * gap * share;
}

}  // namespace linnet::kernels
