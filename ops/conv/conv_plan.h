#pragma once

#include <linnet/conv.h>
#include <linnet/runtime.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "ops/kernels/conv/conv.h"

// Chooses how a convolution runs, from its sizes alone.
namespace linnet {

/// `Transposed` runs a plan from its output to its input.
enum class ConvDirection { Forward, Transposed };

/// Everything that shapes a plan.
struct ConvGeometry {
  ConvAlgorithm algorithm = ConvAlgorithm::Im2col;
  DType dtype = DType::Float32;
  std::int64_t batch = 0;
  std::int64_t in_channels = 0;
  std::int64_t out_channels = 0;
  std::int64_t groups = 1;
  Window window = {};
  int threads = 1;
  Precision precision = Precision::Float32;
  Isa isa = active_isa();  // It decides where int16 pays.
  bool on_amx = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the generated 0 for a pointer.
  auto operator<=>(const ConvGeometry&) const = default;

  /// The floating-point operations of the forward. Each of the two gradients takes as many.
  double flops() const;
};

/// Returns the precision that this thread asks of a product of this dtype.
inline Precision precision_for(DType dtype) {
  return dtype == DType::Float32 ? current_precision() : Precision::Float32;
}

bool algorithm_applies(ConvAlgorithm algorithm, const ConvGeometry& geometry);
/// Returns the algorithm that `ConvAlgorithm::Auto` stands for.
ConvAlgorithm automatic_algorithm(ConvGeometry geometry, ConvDirection direction);

/// How many groups to run as one, so that their channels fill a vector. The zeros between their
/// weights cost less than loads and stores of partial vectors.
std::int64_t groups_to_join(const ConvGeometry& geometry);

/// Two algorithms want their operands restated.
struct Restatement {
  /// Flattened takes a line of this many pixels, of the input and of the kernel, as one wide pixel.
  std::int64_t width = 1;
  /// Depthwise repeats each input channel once for every output that it feeds.
  std::int64_t repeats = 1;

  bool is_identity() const { return width == 1 && repeats == 1; }
};

/// Immutable, and free of pointers, scratch and weights, so layers and threads share it.
struct ConvPlan {
  ConvGeometry geometry;  // After the restatement.
  Restatement restatement;
  kernels::ConvPass forward;
  std::optional<kernels::ConvPass> transposed;  // None where col2im is the better way back.
};

/// Builds the plan on first use. The least recently used one makes way when the cache is full.
std::shared_ptr<const ConvPlan> plan_for(const ConvGeometry& geometry);

inline constexpr std::size_t kPlanCacheCapacity = 512;
std::size_t cached_plan_count();
void clear_plan_cache();

}  // namespace linnet
