#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/reduction.h>

#include <functional>

#include "core/internal/check.h"
#include "ops/elementwise/elementwise.h"

namespace linnet {
namespace {

/// The compiler vectorises a loop whose strides it knows, and the baseline's vectors already keep
/// up with memory.
template <typename Holds, typename T>
void compare_run(const Run run, const KernelCall& call) {
  if constexpr (std::same_as<T, float>) {
    const float* a = call.in<T>(0) + run.offset[1];
    const float* b = call.in<T>(1) + run.offset[2];
    bool* out = call.out<bool>() + run.offset[0];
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
  map_run<bool, T, T>(run, call, Holds(), std::make_index_sequence<2>());
}

template <typename Holds>
Tensor compare(std::string_view name, const Tensor& left, const Tensor& right) {
  const DType dtype = common_dtype(name, left, right);
  Op op(name, {left, right});
  const DType wide = is_floating(dtype) ? dtype : DType::Int64;
  const auto kernel = wide == DType::Float32   ? compare_run<Holds, float>
                      : wide == DType::Float64 ? compare_run<Holds, double>
                                               : compare_run<Holds, std::int64_t>;
  return op.finish(
      map_runs(name, DType::Bool, {left.to(dtype).to(wide), right.to(dtype).to(wide)}, kernel));
}

template <typename Holds>
Tensor compare(std::string_view name, const Tensor& left, Scalar right) {
  check_defined(name, "the left operand", left);
  // Widened, so that 256 is not equal to a uint8's 0.
  const Tensor wide = left.dtype() == DType::UInt8 ? left.to(DType::Int64) : left;
  return compare<Holds>(name, wide, scalar_beside(name, wide, right));
}

template <typename Operation>
Tensor bitwise(std::string_view name, const Tensor& left, const Tensor& right) {
  const DType dtype = common_dtype(name, left, right);
  if (is_floating(dtype)) fail("{}: an operand is {}, but must be bool or whole", name, dtype);
  Op op(name, {left, right});
  return op.finish(map_integers(name, left.to(dtype), right.to(dtype), Operation()));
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

Tensor operator&(const Tensor& left, const Tensor& right) {
  return bitwise<std::bit_and<>>("and", left, right);
}
Tensor operator|(const Tensor& left, const Tensor& right) {
  return bitwise<std::bit_or<>>("or", left, right);
}
Tensor operator^(const Tensor& left, const Tensor& right) {
  return bitwise<std::bit_xor<>>("xor", left, right);
}
Tensor operator~(const Tensor& input) {
  check_defined("not", "input", input);
  return bitwise<std::bit_xor<>>("not", input, full({}, -1, input.dtype()));
}

Tensor isnan(const Tensor& input) { return compare<std::not_equal_to<>>("isnan", input, input); }

bool allclose(const Tensor& input, const Tensor& other, const AllcloseOptions& options) {
  check_defined("allclose", "input", input);
  check_defined("allclose", "other", other);
  const auto differs = [options](double a, double b) {
    if (a == b || (options.equal_nan && std::isnan(a) && std::isnan(b))) return false;
    return !(std::isfinite(b) && std::abs(a - b) <= options.atol + options.rtol * std::abs(b));
  };
  const NoGrad no_grad;
  return !sum(map_elements<bool, double, double>("allclose", differs, input.to(DType::Float64),
                                                 other.to(DType::Float64)))
              .item<bool>();
}

}  // namespace linnet
