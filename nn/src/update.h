#pragma once

#include <linnet/optimizer.h>

#include <array>

namespace linnet::nn {

/// A run of `count` elements of one parameter. All the arrays have its dtype and order.
struct detail::Update {
  DType dtype = DType::Float32;
  std::int64_t count = 0;
  void* values = nullptr;
  const void* gradient = nullptr;
  std::array<void*, 2> moments = {};
  double lr = 0;
  double weight_decay = 0;
  std::int64_t step = 0;  ///< This parameter's own, from 1.
};

}  // namespace linnet::nn
