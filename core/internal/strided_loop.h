#pragma once

#include <linnet/tensor.h>

#include <array>
#include <vector>

#include "core/internal/parallel.h"

namespace linnet {

inline constexpr std::size_t kMaxLoopOperands = 5;

/// `count` elements along one axis. Operand i starts at `offset[i]` and steps by `stride[i]`.
struct Run {
  std::int64_t count = 0;
  std::array<std::int64_t, kMaxLoopOperands> offset{};
  std::array<std::int64_t, kMaxLoopOperands> stride{};
};

/// `rows` runs, of which `run` is the first. Operand i moves by `row_stride[i]` between them.
struct RunBlock {
  Run run;
  std::int64_t rows = 1;
  std::array<std::int64_t, kMaxLoopOperands> row_stride{};
};

/// Visits every index of a shape once, in parallel, in runs as long as the operands' strides allow.
/// It follows the memory order of operand 0, which should be the output. A thread gets at least
/// `grain` indices.
class StridedLoop {
 public:
  StridedLoop(const Shape& shape, const std::vector<Shape>& strides);

  void for_each_run(FunctionRef<void(const Run&)> body, std::int64_t grain = kElementGrain) const;
  /// The runs in blocks, for a body that is cheap next to the call that a short run would cost.
  void for_each_block(FunctionRef<void(const RunBlock&)> body,
                      std::int64_t grain = kElementGrain) const;

 private:
  std::int64_t count_;
  std::vector<Run> axes_;  // Two or more, innermost first.
};

}  // namespace linnet
