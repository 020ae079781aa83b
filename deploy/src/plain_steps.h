#pragma once

#include <vector>

#include "deploy/src/step.h"
#include "ops/src/kernels/formula.h"

// The steps for everything around the layers. They follow tables of positions, which are made by
// running the eager ops on tensors that hold each value's own position.
namespace linnet::deploy {

Layout buffer_layout(const Shape& shape);

/// Int64 of this shape: where each value lies in its buffer, plus `first`.
Tensor positions_in(const Shape& shape, std::int64_t first = 0);

/// The values of int64 `tensor`, in the order of its buffer.
Shape in_buffer_order(const Tensor& tensor);

/// The caller's memory to the input's slot, and the output's slot to the caller's memory.
Step input_step(const Node& input, Layout layout, Slot slot);
Step output_step(const Shape& shape, Layout layout, Slot slot);

struct Source {
  Slot slot;
  std::int64_t count;
};

/// Output i is value `positions[i]` of the sources, laid end to end.
Step move_step(const Shape& positions, const std::vector<Source>& sources, Slot output);

/// A source with fewer values than the output repeats. Apart from 1, only one such count is
/// allowed.
Step formula_step(kernels::Formula formula, const std::vector<Source>& sources, std::int64_t count,
                  Slot output);

/// A sum, mean, max, min, softmax or log_softmax.
Step line_step(const Node& node, const Shape& input_shape, Slot input, Slot output);

Step matmul_step(const Shape& left_shape, Slot left, const Shape& right_shape, Slot right,
                 const Shape& shape, Slot output);

/// `indices` holds int64s of `shape` less its last axis.
Step embedding_step(const Shape& shape, Slot indices, std::int64_t rows, Slot table, Slot output);

}  // namespace linnet::deploy
