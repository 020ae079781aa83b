#include <linnet/arithmetic.h>
#include <linnet/autograd.h>

#include "core/src/check.h"
#include "core/src/dispatch.h"
#include "core/src/tensor_impl.h"
#include "ops/src/broadcast.h"

namespace linnet {
namespace {

/// A comparison, as its answer for each way in which two numbers can relate.
struct Comparison {
  std::string_view name;
  bool less = false;
  bool equal = false;
  bool greater = false;
  bool unordered = false;

  template <typename T>
  bool holds(T left, T right) const {
    if (left < right) return less;
    if (left > right) return greater;
    return left == right ? equal : unordered;
  }

  Tensor operator()(const Tensor& left, const Tensor& right) const {
    const DType dtype = common_dtype(name, left, right);
    Op op(name, {left, right});
    const Tensor first = left.to(dtype);
    const Tensor second = right.to(dtype);
    const Broadcast broadcast(name, first, second);
    const Tensor output = broadcast.make_output(DType::Bool);
    bool* out = write_pointer<bool>(output);
    with_element(dtype, [&]<typename T>() {
      const T* a = first.data<T>();
      const T* b = second.data<T>();
      broadcast.for_each([&](const Run& run) {
        for (std::int64_t i = 0; i < run.count; ++i) {
          out[run.offset[0] + i] =
              holds(a[run.offset[1] + i * run.stride[1]], b[run.offset[2] + i * run.stride[2]]);
        }
      });
    });
    return op.finish(output);
  }

  Tensor operator()(const Tensor& left, Scalar right) const {
    check_defined(name, "the left operand", left);
    // Widened, so that 256 is not equal to a uint8's 0.
    const Tensor wide = left.dtype() == DType::UInt8 ? left.to(DType::Int64) : left;
    return (*this)(wide, scalar_beside(name, wide, right));
  }
};

constexpr Comparison kEq = {.name = "eq", .equal = true};
constexpr Comparison kNe = {.name = "ne", .less = true, .greater = true, .unordered = true};
constexpr Comparison kLt = {.name = "lt", .less = true};
constexpr Comparison kLe = {.name = "le", .less = true, .equal = true};
constexpr Comparison kGt = {.name = "gt", .greater = true};
constexpr Comparison kGe = {.name = "ge", .equal = true, .greater = true};

}  // namespace

Tensor eq(const Tensor& left, const Tensor& right) { return kEq(left, right); }
Tensor ne(const Tensor& left, const Tensor& right) { return kNe(left, right); }
Tensor lt(const Tensor& left, const Tensor& right) { return kLt(left, right); }
Tensor le(const Tensor& left, const Tensor& right) { return kLe(left, right); }
Tensor gt(const Tensor& left, const Tensor& right) { return kGt(left, right); }
Tensor ge(const Tensor& left, const Tensor& right) { return kGe(left, right); }

Tensor eq(const Tensor& left, Scalar right) { return kEq(left, right); }
Tensor ne(const Tensor& left, Scalar right) { return kNe(left, right); }
Tensor lt(const Tensor& left, Scalar right) { return kLt(left, right); }
Tensor le(const Tensor& left, Scalar right) { return kLe(left, right); }
Tensor gt(const Tensor& left, Scalar right) { return kGt(left, right); }
Tensor ge(const Tensor& left, Scalar right) { return kGe(left, right); }

}  // namespace linnet
