#pragma once

#include <linnet/tensor.h>

#include <array>
#include <functional>
#include <vector>

namespace linnet {

inline constexpr std::size_t kMaxLoopOperands = 4;

/// `count` elements along one axis. Operand i starts at `offset[i]` and steps by `stride[i]`.
struct Run {
  std::int64_t count = 0;
  std::array<std::int64_t, kMaxLoopOperands> offset{};
  std::array<std::int64_t, kMaxLoopOperands> stride{};
};

/// Visits every index of `shape` once, in parallel, in runs as long as the operands' strides allow.
/// It follows the memory order of operand 0, which should be the output.
void for_each_run(const Shape& shape, const std::vector<Shape>& strides,
                  const std::function<void(const Run&)>& body);

}  // namespace linnet
