#include <linnet/arithmetic.h>
#include <linnet/autograd.h>

#include <functional>

#include "core/src/check.h"
#include "core/src/dispatch.h"
#include "ops/src/elementwise.h"

namespace linnet {
namespace {

/// The compiler vectorises a loop whose strides it knows, and the baseline's vectors already keep
/// up with memory.
template <typename Holds, typename T>
void compare_run(const Run run, const T* left, const T* right, bool* output) {
  if constexpr (std::same_as<T, float>) {
    const float* a = left + run.offset[1];
    const float* b = right + run.offset[2];
    bool* out = output + run.offset[0];
    if (run.stride[1] == 1 && run.stride[2] == 1) {
      for (std::int64_t i = 0; i < run.count; ++i) out[i] = Holds()(a[i], b[i]);
      return;
    }
    if (run.stride[1] == 1 && run.stride[2] == 0) {
      for (std::int64_t i = 0; i < run.count; ++i) out[i] = Holds()(a[i], *b);
      return;
    }
    if (run.stride[1] == 0 && run.stride[2] == 1) {
      for (std::int64_t i = 0; i < run.count; ++i) out[i] = Holds()(*a, b[i]);
      return;
    }
  }
  map_run(run, Holds(), std::make_index_sequence<2>(), output, left, right);
}

template <typename Holds>
Tensor compare(std::string_view name, const Tensor& left, const Tensor& right) {
  const DType dtype = common_dtype(name, left, right);
  Op op(name, {left, right});
  const DType wide = is_floating(dtype) ? dtype : DType::Int64;
  const Tensor first = left.to(dtype).to(wide);
  const Tensor second = right.to(dtype).to(wide);
  const Broadcast broadcast(name, {first, second}, DType::Bool);
  const auto compare_as = [&]<typename T>() {
    for_each_run(
        broadcast.output.shape(), broadcast.strides,
        [a = first.data<T>(), b = second.data<T>(), out = write_pointer<bool>(broadcast.output)](
            const Run& run) { compare_run<Holds>(run, a, b, out); });
  };
  if (is_floating(wide)) {
    with_floating(wide, compare_as);
  } else {
    compare_as.template operator()<std::int64_t>();
  }
  return op.finish(broadcast.output);
}

template <typename Holds>
Tensor compare(std::string_view name, const Tensor& left, Scalar right) {
  check_defined(name, "the left operand", left);
  // Widened, so that 256 is not equal to a uint8's 0.
  const Tensor wide = left.dtype() == DType::UInt8 ? left.to(DType::Int64) : left;
  return compare<Holds>(name, wide, scalar_beside(name, wide, right));
}

}  // namespace

Tensor eq(const Tensor& left, const Tensor& right) {
  return compare<std::equal_to<>>("eq", left, right);
}
Tensor ne(const Tensor& left, const Tensor& right) {
  return compare<std::not_equal_to<>>("ne", left, right);
}
Tensor lt(const Tensor& left, const Tensor& right) {
  return compare<std::less<>>("lt", left, right);
}
Tensor le(const Tensor& left, const Tensor& right) {
  return compare<std::less_equal<>>("le", left, right);
}
Tensor gt(const Tensor& left, const Tensor& right) {
  return compare<std::greater<>>("gt", left, right);
}
Tensor ge(const Tensor& left, const Tensor& right) {
  return compare<std::greater_equal<>>("ge", left, right);
}

Tensor eq(const Tensor& left, Scalar right) { return compare<std::equal_to<>>("eq", left, right); }
Tensor ne(const Tensor& left, Scalar right) {
  return compare<std::not_equal_to<>>("ne", left, right);
}
Tensor lt(const Tensor& left, Scalar right) { return compare<std::less<>>("lt", left, right); }
Tensor le(const Tensor& left, Scalar right) {
  return compare<std::less_equal<>>("le", left, right);
}
Tensor gt(const Tensor& left, Scalar right) { return compare<std::greater<>>("gt", left, right); }
Tensor ge(const Tensor& left, Scalar right) {
  return compare<std::greater_equal<>>("ge", left, right);
}

}  // namespace linnet
