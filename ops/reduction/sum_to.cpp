#include "ops/reduction/sum_to.h"

#include <linnet/arithmetic.h>

#include <algorithm>
#include <numeric>

#include "core/internal/dispatch.h"
#include "core/internal/launch.h"
#include "core/internal/parallel.h"
#include "core/internal/pool.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"
#include "ops/kernels/elementwise/fold.h"

namespace linnet {
namespace {

using kernels::Fold;

/// Dense memory seen as [outer, rows, columns], of which the rows are folded.
struct FoldPass {
  Fold fold = Fold::Sum;
  std::int64_t outer = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
};

template <std::floating_point T>
void run_fold_pass(const FoldPass& pass, const T* values, const T* factors, T* output) {
  // A task is one block of [depth, height, width]. The blocks depend on the shape alone.
  const std::int64_t width = std::min<std::int64_t>(pass.columns, 1024);
  const std::int64_t height = std::min(pass.rows, 4 * kElementGrain / width);
  const std::int64_t depth = ceil_div(kElementGrain, pass.rows * width);
  const std::int64_t across = ceil_div(pass.columns, width);
  const std::int64_t bands = ceil_div(pass.rows, height);  // 1 whenever the depth is above 1.
  const Scratch<double> partials(pass.outer * bands * pass.columns);
  const auto kernel = kernels::fold_kernel<T>(pass.fold);
  parallel_for(ceil_div(pass.outer, depth) * bands * across, 1, [&](Range tasks) {
    for (std::int64_t task = tasks.begin; task < tasks.end; ++task) {
      const std::int64_t outer = task / across / bands * depth;
      const std::int64_t band = task / across % bands;
      const std::int64_t column = task % across * width;
      const std::int64_t at = (outer * pass.rows + band * height) * pass.columns + column;
      kernel({.depth = std::min(depth, pass.outer - outer),
              .rows = std::min(height, pass.rows - band * height),
              .columns = std::min(width, pass.columns - column),
              .stride = pass.columns},
             values + at, factors == nullptr ? nullptr : factors + at,
             partials.data() + (outer * bands + band) * pass.columns + column);
    }
  });
  const std::int64_t count = pass.outer * pass.columns;
  const Scratch<double> merged(bands > 1 ? count : 0);
  if (bands > 1) {
    const Fold merge = pass.fold == Fold::SumOfProducts ? Fold::Sum : pass.fold;
    run_fold_pass<double>({merge, pass.outer, bands, pass.columns}, partials.data(), nullptr,
                          merged.data());
  }
  const double* totals = bands > 1 ? merged.data() : partials.data();
  parallel_for(count, kElementGrain, [&](Range range) {
    std::copy_n(totals + range.begin, range.size(), output + range.begin);
  });
}

void run_fold_pass(const FoldPass& pass, const std::int64_t* values, std::int64_t* output) {
  parallel_for(pass.outer * pass.columns, ceil_div(kElementGrain, pass.rows), [&](Range range) {
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      const std::int64_t* column =
          values + i / pass.columns * pass.rows * pass.columns + i % pass.columns;
      std::int64_t total = column[0];
      for (std::int64_t row = 1; row < pass.rows; ++row) {
        const std::int64_t value = column[row * pass.columns];
        // The sum is unsigned, so that overflow wraps.
        total = pass.fold == Fold::Max ? std::max(total, value)
                : pass.fold == Fold::Min
                    ? std::min(total, value)
                    : static_cast<std::int64_t>(static_cast<std::uint64_t>(total) + value);
      }
      output[i] = total;
    }
  });
}

/// Folds the innermost axes that are neighbours in memory and not of their `target` size.
/// `values` is dense, and `factors` is laid out like it or none.
Tensor fold_innermost(Fold fold, const Shape& target, const Tensor& values, const Tensor& factors) {
  Shape shape = values.shape();
  std::vector<int> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  std::sort(axes.begin(), axes.end(),
            [&](int a, int b) { return values.strides()[a] < values.strides()[b]; });
  FoldPass pass = {.fold = fold};
  for (const int axis : axes) {
    if (pass.outer == 1 && shape[axis] != target[axis]) {
      pass.rows *= std::exchange(shape[axis], 1);
    } else {
      (pass.rows == 1 ? pass.columns : pass.outer) *= shape[axis];
    }
  }

  Tensor output = empty_strided(shape, dense_strides_like(shape, values.strides()), values.dtype());
  launch({values, factors}, output, [pass, dtype = values.dtype()](const KernelCall& call) {
    if (dtype == DType::Int64) {
      return run_fold_pass(pass, call.in<std::int64_t>(0), call.out<std::int64_t>());
    }
    with_floating(dtype, [&]<typename T>() {
      run_fold_pass(pass, call.in<T>(0), call.in<T>(1), call.out<T>());
    });
  });
  return output;
}

Shape with_rank(Shape shape, int rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Tensor fold_to(Fold fold, const Shape& shape, const Tensor& values) {
  if (shape == values.shape()) return values;
  if (values.numel() == 0) return zeros(shape, values.dtype());
  const Shape target = with_rank(shape, values.dim());
  Tensor total = is_dense(values) ? values : values.clone();
  while (total.shape() != target) total = fold_innermost(fold, target, total, {});
  return strided_view(total, shape,
                      Shape(total.strides().end() - std::ssize(shape), total.strides().end()));
}

}  // namespace

Tensor sum_to(const Shape& shape, const Tensor& values) {
  return fold_to(Fold::Sum, shape, values);
}
Tensor max_to(const Shape& shape, const Tensor& values) {
  return fold_to(Fold::Max, shape, values);
}
Tensor min_to(const Shape& shape, const Tensor& values) {
  return fold_to(Fold::Min, shape, values);
}

Tensor sum_product_to(const Shape& shape, const Tensor& values, const Tensor& factors) {
  const bool alike = is_floating(values.dtype()) && values.shape() == factors.shape() &&
                     is_dense(values) &&
                     same_strides(values.shape(), values.strides(), factors.strides());
  if (!alike || element_count(shape) >= values.numel()) return sum_to(shape, values * factors);
  return sum_to(
      shape, fold_innermost(Fold::SumOfProducts, with_rank(shape, values.dim()), values, factors));
}

}  // namespace linnet
