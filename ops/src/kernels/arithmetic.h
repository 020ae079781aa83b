#pragma once

#include <cstdint>

// T is float or double.
namespace linnet::kernels {

enum class Arithmetic { Add, Subtract, Multiply, Divide };

/// output[i] = left[i * left_stride] op right[i * right_stride]. Strides 0 and 1 are vectorised.
template <typename T>
using ArithmeticRun = void(std::int64_t count, const T* left, std::int64_t left_stride,
                           const T* right, std::int64_t right_stride, T* output);

template <typename T>
ArithmeticRun<T>* arithmetic_run(Arithmetic operation);

/// Adds each column of values [rows, columns] to `totals`. Rows are `stride` apart. Unless it is
/// null, `factors` is laid out like `values` and multiplies them.
template <typename T>
using ColumnSums = void(std::int64_t rows, std::int64_t columns, std::int64_t stride,
                        const T* values, const T* factors, double* totals);

template <typename T>
ColumnSums<T>* column_sums();

}  // namespace linnet::kernels
