#pragma once

#include <linnet/optimizer.h>

#include <array>
#include <cstdint>

#include "core/internal/function_ref.h"

namespace linnet::nn {

/// A run of `count` elements of one parameter. All the arrays have its dtype and order.
struct UpdatePiece {
  DType dtype = DType::Float32;
  std::int64_t count = 0;
  void* values = nullptr;
  const void* gradient = nullptr;
  std::array<void*, 2> moments = {};
  double lr = 0;
  double weight_decay = 0;
  std::int64_t step = 0;
};

/// Cuts the updates at places that do not depend on the thread count, and applies them in parallel.
void update_in_pieces(const std::vector<ParameterUpdate>& updates,
                      FunctionRef<void(const UpdatePiece&)> apply);

}  // namespace linnet::nn
