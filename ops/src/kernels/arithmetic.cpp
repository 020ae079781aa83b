#include "ops/src/kernels/arithmetic.h"

#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

template <Arithmetic kOperation, typename Value>
HWY_INLINE Value apply(Value left, Value right) {
  if constexpr (kOperation == Arithmetic::Add) return left + right;
  if constexpr (kOperation == Arithmetic::Subtract) return left - right;
  if constexpr (kOperation == Arithmetic::Multiply) return left * right;
  if constexpr (kOperation == Arithmetic::Divide) return left / right;
}

template <Arithmetic kOperation, typename T>
void combine(std::int64_t count, const T* left, std::int64_t left_stride, const T* right,
             std::int64_t right_stride, T* output) {
  if ((left_stride != 0 && left_stride != 1) || (right_stride != 0 && right_stride != 1)) {
    for (std::int64_t i = 0; i < count; ++i) {
      output[i] = apply<kOperation>(left[i * left_stride], right[i * right_stride]);
    }
    return;
  }
  std::int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    store(apply<kOperation>(left_stride == 0 ? splat(*left) : load(left + i),
                            right_stride == 0 ? splat(*right) : load(right + i)),
          output + i);
  }
  if (i == count) return;
  const FirstLanes<T> rest(count - i);
  rest.store(apply<kOperation>(left_stride == 0 ? splat(*left) : rest.load(left + i),
                               right_stride == 0 ? splat(*right) : rest.load(right + i)),
             output + i);
}

template <typename T>
ArithmeticRun<T>* choose_run(Arithmetic operation) {
  if (operation == Arithmetic::Add) return combine<Arithmetic::Add, T>;
  if (operation == Arithmetic::Subtract) return combine<Arithmetic::Subtract, T>;
  if (operation == Arithmetic::Multiply) return combine<Arithmetic::Multiply, T>;
  return combine<Arithmetic::Divide, T>;
}

// A lane adds only this many terms in T before they move to a double, so the error of a sum does
// not grow with its length.
constexpr std::int64_t kTermsPerLane = 16;

template <typename T>
HWY_INLINE Vec<T> add_term(Vec<T> sum, const FirstLanes<T>& lanes, const T* values,
                           const T* factors, std::int64_t at) {
  const Vec<T> value = lanes.load(values + at);
  return factors == nullptr ? sum + value : hn::MulAdd(value, lanes.load(factors + at), sum);
}

template <typename T>
double sum_run(std::int64_t count, const T* values, const T* factors) {
  double total = 0;
  for (std::int64_t first = 0; first < count; first += kTermsPerLane * kLanes<T>) {
    const std::int64_t end = std::min(count, first + kTermsPerLane * kLanes<T>);
    Vec<T> sum = splat(T{0});
    for (std::int64_t i = first; i < end; i += kLanes<T>) {
      sum = add_term(sum, FirstLanes<T>(end - i), values, factors, i);
    }
    total += hn::GetLane(hn::SumOfLanes(Tag<T>(), sum));
  }
  return total;
}

template <typename T>
void sum_columns(std::int64_t rows, std::int64_t columns, std::int64_t stride, const T* values,
                 const T* factors, double* totals) {
  if (stride == 1) {
    *totals += sum_run(rows, values, factors);
    return;
  }
  for (std::int64_t first = 0; first < rows; first += kTermsPerLane) {
    const std::int64_t end = std::min(rows, first + kTermsPerLane);
    for (std::int64_t column = 0; column < columns; column += kLanes<T>) {
      const std::int64_t width = std::min(columns - column, kLanes<T>);
      const FirstLanes<T> lanes(width);
      Vec<T> sum = splat(T{0});
      for (std::int64_t row = first; row < end; ++row) {
        sum = add_term(sum, lanes, values, factors, row * stride + column);
      }
      T sums[kLanes<T>];
      store(sum, sums);
      for (std::int64_t lane = 0; lane < width; ++lane) totals[column + lane] += sums[lane];
    }
  }
}

}  // namespace
}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

template <typename T>
ArithmeticRun<T>* arithmetic_run(Arithmetic operation) {
  return LINNET_DISPATCH(choose_run<T>)(operation);
}

template <typename T>
ColumnSums<T>* column_sums() {
  return LINNET_DISPATCH(sum_columns<T>);
}

template ArithmeticRun<float>* arithmetic_run<float>(Arithmetic);
template ArithmeticRun<double>* arithmetic_run<double>(Arithmetic);
template ColumnSums<float>* column_sums<float>();
template ColumnSums<double>* column_sums<double>();

}  // namespace linnet::kernels
#endif
