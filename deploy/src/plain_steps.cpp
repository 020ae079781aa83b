#include "deploy/src/plain_steps.h"

#include <linnet/arithmetic.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/src/check.h"
#include "core/src/strides.h"
#include "core/src/tensor_impl.h"

namespace linnet::deploy {
namespace {

/// Copies a task's share of a value between a buffer and the caller's layout, in either direction.
template <bool kToBuffer, typename T>
void exchange(const Task& task, const Shape& shape, Layout layout, const T* from, T* to) {
  const std::int64_t count = element_count(shape);
  const std::int64_t channels = shape.size() > 2 ? shape[1] : 1;
  if (layout == buffer_layout(shape) || channels == 1) {
    const Range part = task.share_of(count);
    std::copy(from + part.begin, from + part.end, to + part.begin);
    return;
  }
  const std::int64_t plane = count / shape[0] / channels;
  const bool to_pixels = kToBuffer == (layout == Layout::RowMajor);
  const Range part = task.share_of(plane);
  constexpr std::int64_t kBlock = 256;  // Pixels that stay in cache over all the channels.
  for (std::int64_t image = 0; image < shape[0]; ++image) {
    for (std::int64_t first = part.begin; first < part.end; first += kBlock) {
      const std::int64_t last = std::min(first + kBlock, part.end);
      for (std::int64_t c = 0; c < channels; ++c) {
        if (to_pixels) {
          for (std::int64_t p = first; p < last; ++p) to[p * channels + c] = from[c * plane + p];
        } else {
          for (std::int64_t p = first; p < last; ++p) to[c * plane + p] = from[p * channels + c];
        }
      }
    }
    from += channels * plane;
    to += channels * plane;
  }
}

/// Evenly spaced values of one source, which become neighbours.
struct Move {
  std::int64_t source;
  std::int64_t from;
  std::int64_t step;
  std::int64_t to;
  std::int64_t count;
};

std::vector<Move> moves_of(const Shape& positions, const std::vector<Source>& sources) {
  std::vector<Move> moves;
  for (std::int64_t to = 0; to < std::ssize(positions); ++to) {
    std::int64_t source = 0;
    std::int64_t from = positions[to];
    while (from >= sources[source].count) from -= sources[source++].count;
    if (!moves.empty() && moves.back().source == source) {
      Move& last = moves.back();
      if (last.count == 1) last.step = from - last.from;
      if (from == last.from + last.count * last.step) {
        ++last.count;
        continue;
      }
    }
    moves.push_back({source, from, 1, to, 1});
  }
  return moves;
}

template <typename T>
void run_moves(const Task& task, const std::vector<Move>& moves, const std::vector<Source>& sources,
               T* output) {
  const Range part = task.share_of(std::ssize(moves));
  for (std::int64_t index = part.begin; index < part.end; ++index) {
    const Move move = moves[index];
    const T* const from = sources[move.source].slot.from<T>(task) + move.from;
    if (move.step == 1) {
      std::copy_n(from, move.count, output + move.to);
    } else {
      for (std::int64_t i = 0; i < move.count; ++i) output[move.to + i] = from[i * move.step];
    }
  }
}

/// `positions` at index 0 of each of `axes`, which stay with size 1.
Tensor starts_along(Tensor positions, const Shape& axes) {
  for (const std::int64_t axis : axes) positions = slice(positions, static_cast<int>(axis), 0, 1);
  return positions;
}

enum class LineOp { Sum, Mean, Max, Min, Softmax, LogSoftmax };

float extreme_of(const float* line, const Shape& terms, float sign) {
  float best = sign * line[0];
  for (const std::int64_t term : terms) {
    if (sign * line[term] > best || std::isnan(line[term])) best = sign * line[term];
  }
  return sign * best;
}

/// `to` is one value for a reduction, and otherwise a line like the input's.
void run_line(LineOp op, const float* line, const Shape& terms, float* to) {
  double total = 0;
  if (op == LineOp::Max || op == LineOp::Min) {
    *to = extreme_of(line, terms, op == LineOp::Max ? 1 : -1);
  } else if (op == LineOp::Sum || op == LineOp::Mean) {
    for (const std::int64_t term : terms) total += line[term];
    *to = static_cast<float>(op == LineOp::Sum ? total : total / static_cast<double>(terms.size()));
  } else {
    const float peak = extreme_of(line, terms, 1);
    for (const std::int64_t term : terms) total += to[term] = std::exp(line[term] - peak);
    const double log_total = std::log(total);
    for (const std::int64_t term : terms) {
      to[term] = static_cast<float>(op == LineOp::Softmax ? to[term] / total
                                                          : line[term] - peak - log_total);
    }
  }
}

}  // namespace

Layout buffer_layout(const Shape& shape) {
  return shape.size() == 4 ? Layout::ChannelsLast : Layout::RowMajor;
}

Tensor positions_in(const Shape& shape, std::int64_t first) {
  return strided_view(arange(element_count(shape)) + first, shape,
                      strides_for(shape, buffer_layout(shape)));
}

Shape in_buffer_order(const Tensor& tensor) {
  const Tensor ordered = tensor.contiguous(buffer_layout(tensor.shape()));
  return {ordered.data<std::int64_t>(), ordered.data<std::int64_t>() + ordered.numel()};
}

Step input_step(const Node& input, Layout layout, Slot slot) {
  const auto step = [&]<typename T>() {
    return Step{[shape = input.shape, layout, slot](const Task& task) {
      exchange<true>(task, shape, layout, static_cast<const T*>(task.input),
                     reinterpret_cast<T*>(slot.to(task)));
    }};
  };
  return input.dtype == DType::Int64 ? step.operator()<std::int64_t>() : step.operator()<float>();
}

Step output_step(const Shape& shape, Layout layout, Slot slot) {
  return {[=](const Task& task) {
    exchange<false>(task, shape, layout, slot.from<float>(task), task.output);
  }};
}

Step move_step(const Shape& positions, const std::vector<Source>& sources, Slot output) {
  return {[moves = moves_of(positions, sources), sources, output](const Task& task) {
    if (output.grid) return run_moves(task, moves, sources, output.to(task));
    run_moves(task, moves, sources, reinterpret_cast<float*>(output.to(task)));
  }};
}

Step formula_step(kernels::Formula formula, const std::vector<Source>& sources, std::int64_t count,
                  Slot output) {
  std::int64_t width = 1;  // Of the rows that some source repeats.
  for (const Source& source : sources) {
    if (source.count < count) width = std::max(width, source.count);
  }
  return {[=, kernel = kernels::formula_kernel<float>(formula)](const Task& task) {
    const Range rows = task.share_of(count / width);
    RunBlock block = {{width > 1 ? width : rows.size(), {rows.begin * width}, {1}},
                      width > 1 ? rows.size() : 1,
                      {width}};
    std::array<const float*, 2> inputs{};
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const bool whole = sources[i].count == count;
      inputs.at(i) = sources[i].slot.from<float>(task);
      block.run.offset.at(i + 1) = whole ? rows.begin * width : 0;
      block.run.stride.at(i + 1) = sources[i].count > 1 ? 1 : 0;
      block.row_stride.at(i + 1) = whole ? width : 0;
    }
    if (rows.size() > 0) kernel(block, inputs.data(), reinterpret_cast<float*>(output.to(task)));
  }};
}

Step line_step(const Node& node, const Shape& input_shape, Slot input, Slot output) {
  static const std::map<std::string_view, LineOp> ops = {
      {"sum", LineOp::Sum}, {"mean", LineOp::Mean},       {"max", LineOp::Max},
      {"min", LineOp::Min}, {"softmax", LineOp::Softmax}, {"log_softmax", LineOp::LogSoftmax}};
  const LineOp op = ops.at(node.op);
  const bool reduces = op != LineOp::Softmax && op != LineOp::LogSoftmax;
  const Shape& axes = node.list(reduces ? "axes" : "axis");
  Shape others;
  for (std::int64_t axis = 0; axis < std::ssize(input_shape); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis) == 0) others.push_back(axis);
  }
  const Tensor positions = positions_in(input_shape);
  return {[=, starts = in_buffer_order(starts_along(positions, axes)),
           terms = in_buffer_order(starts_along(positions, others))](const Task& task) {
    const Range part = task.share_of(std::ssize(starts));
    auto* const to = reinterpret_cast<float*>(output.to(task));
    for (std::int64_t i = part.begin; i < part.end; ++i) {
      run_line(op, input.from<float>(task) + starts[i], terms, to + (reduces ? i : starts[i]));
    }
  }};
}

Step matmul_step(const Shape& left_shape, Slot left, const Shape& right_shape, Slot right,
                 const Shape& shape, Slot output) {
  const Tensor rows = positions_in(left_shape);
  const Tensor columns = positions_in(right_shape);
  return {[=, left_starts = in_buffer_order(expand(starts_along(rows, {-1}), shape)),
           right_starts = in_buffer_order(expand(starts_along(columns, {-2}), shape)),
           left_step = rows.strides().back(), right_step = columns.strides().end()[-2],
           depth = left_shape.back()](const Task& task) {
    const Range part = task.share_of(std::ssize(left_starts));
    for (std::int64_t i = part.begin; i < part.end; ++i) {
      const float* const a = left.from<float>(task) + left_starts[i];
      const float* const b = right.from<float>(task) + right_starts[i];
      float total = 0;
      for (std::int64_t k = 0; k < depth; ++k) total += a[k * left_step] * b[k * right_step];
      reinterpret_cast<float*>(output.to(task))[i] = total;
    }
  }};
}

Step embedding_step(const Shape& shape, Slot indices, std::int64_t rows, Slot table, Slot output) {
  const Tensor positions = positions_in(shape);
  const Tensor tokens = unsqueeze(positions_in({shape.begin(), shape.end() - 1}), -1);
  return {[=, places = tokens.to_vector<std::int64_t>(),
           starts = starts_along(positions, {-1}).to_vector<std::int64_t>(),
           step = positions.strides().back(), width = shape.back()](const Task& task) {
    const Range part = task.share_of(std::ssize(starts));
    for (std::int64_t i = part.begin; i < part.end; ++i) {
      const std::int64_t row = indices.from<std::int64_t>(task)[places[i]];
      if (row < 0 || row >= rows)
        fail("embedding: index {} is out of range for {} rows", row, rows);
      float* const to = reinterpret_cast<float*>(output.to(task)) + starts[i];
      for (std::int64_t k = 0; k < width; ++k)
        to[k * step] = table.from<float>(task)[row * width + k];
    }
  }};
}

}  // namespace linnet::deploy
