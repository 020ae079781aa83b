#include "ops/src/sum_to.h"

#include <linnet/arithmetic.h>

#include <algorithm>
#include <numeric>

#include "core/src/dispatch.h"
#include "core/src/parallel.h"
#include "core/src/pool.h"
#include "core/src/strides.h"
#include "core/src/tensor_impl.h"
#include "ops/src/kernels/arithmetic.h"

namespace linnet {
namespace {

/// Dense memory seen as [outer, rows, columns], of which the rows are summed.
struct SumPass {
  std::int64_t outer = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
};

template <std::floating_point T>
void run_sum_pass(const SumPass& pass, const T* values, const T* factors, T* output) {
  // A task is one block of rows and columns. The blocks depend on the shape alone.
  const std::int64_t width = std::min<std::int64_t>(pass.columns, 1024);
  const std::int64_t height = std::min(pass.rows, 4 * kElementGrain / width);
  const std::int64_t across = ceil_div(pass.columns, width);
  const std::int64_t down = ceil_div(pass.rows, height);
  const Scratch<double> partials(pass.outer * down * pass.columns);
  const auto kernel = kernels::column_sums<T>();
  parallel_for(pass.outer * down * across, ceil_div(kElementGrain, width * height),
               [&](Range tasks) {
                 for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
                   const std::int64_t band = task / across;
                   const std::int64_t row = band % down * height;
                   const std::int64_t column = task % across * width;
                   const std::int64_t columns = std::min(width, pass.columns - column);
                   const std::int64_t at = (band / down * pass.rows + row) * pass.columns + column;
                   double* totals = partials.data() + band * pass.columns + column;
                   std::fill_n(totals, columns, 0.0);
                   kernel(std::min(height, pass.rows - row), columns, pass.columns, values + at,
                          factors == nullptr ? nullptr : factors + at, totals);
                 }
               });
  parallel_for(pass.outer, ceil_div(kElementGrain, down * pass.columns), [&](Range range) {
    for (std::int64_t outer = range.begin; outer < range.end; ++outer) {
      double* totals = partials.data() + outer * down * pass.columns;
      for (std::int64_t band = 1; band < down; ++band) {
        for (std::int64_t i = 0; i < pass.columns; ++i)
          totals[i] += totals[band * pass.columns + i];
      }
      std::copy_n(totals, pass.columns, output + outer * pass.columns);
    }
  });
}

void run_sum_pass(const SumPass& pass, const std::int64_t* values, std::int64_t* output) {
  parallel_for(pass.outer * pass.columns, ceil_div(kElementGrain, pass.rows), [&](Range range) {
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      const std::int64_t* column =
          values + i / pass.columns * pass.rows * pass.columns + i % pass.columns;
      std::uint64_t total = 0;  // Unsigned, so that overflow wraps.
      for (std::int64_t row = 0; row < pass.rows; ++row) total += column[row * pass.columns];
      output[i] = static_cast<std::int64_t>(total);
    }
  });
}

/// Sums over the innermost axes that are neighbours in memory and not of their `target` size.
/// `values` is dense, and `factors` is laid out like it or none.
Tensor sum_innermost(const Shape& target, const Tensor& values, const Tensor& factors) {
  Shape shape = values.shape();
  std::vector<int> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  std::sort(axes.begin(), axes.end(),
            [&](int a, int b) { return values.strides()[a] < values.strides()[b]; });
  SumPass pass;
  for (const int axis : axes) {
    if (pass.outer == 1 && shape[axis] != target[axis]) {
      pass.rows *= std::exchange(shape[axis], 1);
    } else {
      (pass.rows == 1 ? pass.columns : pass.outer) *= shape[axis];
    }
  }

  Tensor output = empty_strided(shape, dense_strides_like(shape, values.strides()), values.dtype());
  if (values.dtype() == DType::Int64) {
    run_sum_pass(pass, values.data<std::int64_t>(), write_pointer<std::int64_t>(output));
  } else {
    with_floating(values.dtype(), [&]<typename T>() {
      run_sum_pass(pass, values.data<T>(), factors.defined() ? factors.data<T>() : nullptr,
                   write_pointer<T>(output));
    });
  }
  return output;
}

Shape with_rank(Shape shape, int rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace

Tensor sum_to(const Shape& shape, const Tensor& values) {
  if (shape == values.shape()) return values;
  if (values.numel() == 0) return zeros(shape, values.dtype());
  const Shape target = with_rank(shape, values.dim());
  Tensor total = is_dense(values) ? values : values.clone();
  while (total.shape() != target) total = sum_innermost(target, total, {});
  return strided_view(total, shape,
                      Shape(total.strides().end() - std::ssize(shape), total.strides().end()));
}

Tensor sum_product_to(const Shape& shape, const Tensor& values, const Tensor& factors) {
  const bool alike = is_floating(values.dtype()) && values.shape() == factors.shape() &&
                     is_dense(values) &&
                     same_strides(values.shape(), values.strides(), factors.strides());
  if (!alike || element_count(shape) >= values.numel()) return sum_to(shape, values * factors);
  return sum_to(shape, sum_innermost(with_rank(shape, values.dim()), values, factors));
}

}  // namespace linnet
