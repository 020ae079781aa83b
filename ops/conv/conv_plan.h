#pragma once

#include <linnet/conv.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "ops/kernels/conv/conv.h"

namespace linnet {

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
  bool mixed_precision = false;
  bool on_amx = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the generated 0 for a pointer.
  auto operator<=>(const ConvGeometry&) const = default;

  /// Of the forward, and of each of the two gradients.
  double flops() const;
};

/// Immutable, and free of pointers, scratch and weights, so layers and threads share it.
struct ConvPlan {
  ConvGeometry geometry;
  kernels::ConvPass forward;
  std::optional<kernels::ConvPass> transposed;  // None where col2im is the better way back.
};

/// Builds the plan on first use. The least recently used one makes way when the cache is full.
std::shared_ptr<const ConvPlan> plan_for(const ConvGeometry& geometry);

inline constexpr std::size_t kPlanCacheCapacity = 512;
std::size_t cached_plan_count();
void clear_plan_cache();

}  // namespace linnet
