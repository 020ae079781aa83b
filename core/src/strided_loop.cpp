#include "core/internal/strided_loop.h"

#include <algorithm>

#include "core/internal/strides.h"

namespace linnet {
namespace {

/// Two or more axes as runs, innermost first. Neighbours merge where every operand allows it.
std::vector<Run> merged_axes(const Shape& shape, const std::vector<Shape>& strides) {
  std::vector<Run> axes;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    Run& run = axes.emplace_back(Run{.count = shape[axis]});
    for (std::size_t i = 0; i < strides.size(); ++i) run.stride.at(i) = strides[i][axis];
  }
  std::stable_sort(axes.begin(), axes.end(),
                   [](const Run& a, const Run& b) { return a.stride[0] < b.stride[0]; });

  std::vector<Run> merged;
  for (const Run& axis : axes) {
    const auto continues = [&](std::int64_t inner, std::int64_t outer) {
      return inner * merged.back().count == outer;
    };
    if (!merged.empty() && std::equal(merged.back().stride.begin(), merged.back().stride.end(),
                                      axis.stride.begin(), continues)) {
      merged.back().count *= axis.count;
    } else {
      merged.push_back(axis);
    }
  }
  while (merged.size() < 2) merged.push_back({.count = 1});
  return merged;
}

}  // namespace

StridedLoop::StridedLoop(const Shape& shape, const std::vector<Shape>& strides)
    : count_(element_count(shape)), axes_(merged_axes(shape, strides)) {}

void StridedLoop::for_each_block(FunctionRef<void(const RunBlock&)> body,
                                 std::int64_t grain) const {
  const std::vector<Run>& axes = axes_;
  parallel_for(count_, grain, [&](Range range) {
    RunBlock block = {.run = axes[0], .row_stride = axes[1].stride};
    Run& run = block.run;
    std::array<std::int64_t, 64> index{};  // Each axis at least doubles the count.
    // Moves on by `steps` elements, carrying into the outer axes.
    const auto advance = [&](std::int64_t steps) {
      for (std::size_t axis = 0; axis < axes.size() && steps > 0; ++axis) {
        const std::int64_t reached = index[axis] + steps;
        steps = reached < axes[axis].count    ? 0
                : reached == axes[axis].count ? 1
                                              : reached / axes[axis].count;
        const std::int64_t moved = reached - steps * axes[axis].count - index[axis];
        index[axis] += moved;
        for (std::size_t i = 0; i < kMaxLoopOperands; ++i) {
          run.offset[i] += moved * axes[axis].stride[i];
        }
      }
    };
    advance(range.begin);
    for (std::int64_t left = range.size(); left > 0; left -= block.rows * run.count) {
      run.count = std::min(left, axes[0].count - index[0]);
      block.rows = index[0] > 0 ? 1 : std::min(left / run.count, axes[1].count - index[1]);
      body(block);
      advance(block.rows * run.count);
    }
  });
}

void StridedLoop::for_each_run(FunctionRef<void(const Run&)> body, std::int64_t grain) const {
  const auto each_row = [&](const RunBlock& block) {
    Run run = block.run;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      body(run);
      for (std::size_t i = 0; i < kMaxLoopOperands; ++i) run.offset[i] += block.row_stride[i];
    }
  };
  for_each_block(each_row, grain);
}

}  // namespace linnet
