#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/reduction.h>

#include <functional>

#include "core/internal/check.h"
#include "ops/elementwise/elementwise.h"
#include "ops/internal/definitions.h"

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
Tensor compare(const OpDef& def, const Tensor& left, const Tensor& right) {
  const DType dtype = common_dtype(def.name, left, right);
  const DType wide = is_floating(dtype) ? dtype : DType::Int64;
  const std::vector operands = {left.to(dtype).to(wide), right.to(dtype).to(wide)};
  Op op(def, operands);
  const auto kernel = wide == DType::Float32   ? compare_run<Holds, float>
                      : wide == DType::Float64 ? compare_run<Holds, double>
                                               : compare_run<Holds, std::int64_t>;
  return op.finish(map_runs(def.name, DType::Bool, operands, kernel));
}

Tensor compare_with_number(const OpDef& def, const Tensor& left, Scalar right) {
  check_defined(def.name, "the left operand", left);
  // Widened, so that 256 is not equal to a uint8's 0.
  const Tensor wide = left.dtype() == DType::UInt8 ? left.to(DType::Int64) : left;
  return def.forward({wide, scalar_beside(def.name, wide, right)}, {});
}

template <typename Operation>
Tensor bitwise(std::string_view name, const OpDef& def, const Tensor& left, const Tensor& right) {
  const DType dtype = common_dtype(name, left, right);
  if (is_floating(dtype)) fail("{}: an operand is {}, but must be bool or whole", name, dtype);
  if (dtype == DType::Bool) {
    Op op(name, def, {left, right});
    return op.finish(map_elements<bool, bool, bool>(name, Operation(), left, right));
  }
  Op op(name, {left, right});  // A graph cannot hold it, since opset 14 has no bitwise operators.
  return op.finish(map_integers(name, left.to(dtype), right.to(dtype), Operation()));
}

std::string ne_to_onnx(OnnxBuilder& onnx) { return onnx.op("Not", {as_onnx<"Equal">(onnx)}); }

const OpDef kEqOp = {"eq", 2, of_two<eq>, nullptr, as_onnx<"Equal">, &kAnyDTypes};
const OpDef kNeOp = {"ne", 2, of_two<ne>, nullptr, ne_to_onnx, &kAnyDTypes};
const OpDef kLtOp = {"lt", 2, of_two<lt>, nullptr, as_onnx<"Less">, &kAnyDTypes};
const OpDef kLeOp = {"le", 2, of_two<le>, nullptr, as_onnx<"LessOrEqual">, &kAnyDTypes};
const OpDef kGtOp = {"gt", 2, of_two<gt>, nullptr, as_onnx<"Greater">, &kAnyDTypes};
const OpDef kGeOp = {"ge", 2, of_two<ge>, nullptr, as_onnx<"GreaterOrEqual">, &kAnyDTypes};

// clang-format off
const OpDef kAndOp = {"and", 2, of_two<operator& >, nullptr, as_onnx<"And">, &kAnyDTypes};
const OpDef kOrOp = {"or", 2, of_two<operator| >, nullptr, as_onnx<"Or">, &kAnyDTypes};
const OpDef kXorOp = {"xor", 2, of_two<operator^ >, nullptr, as_onnx<"Xor">, &kAnyDTypes};
// clang-format on

}  // namespace

Tensor eq(const Tensor& left, const Tensor& right) {
  return compare<std::equal_to<>>(kEqOp, left, right);
}
Tensor ne(const Tensor& left, const Tensor& right) {
  return compare<std::not_equal_to<>>(kNeOp, left, right);
}
Tensor lt(const Tensor& left, const Tensor& right) {
  return compare<std::less<>>(kLtOp, left, right);
}
Tensor le(const Tensor& left, const Tensor& right) {
  return compare<std::less_equal<>>(kLeOp, left, right);
}
Tensor gt(const Tensor& left, const Tensor& right) {
  return compare<std::greater<>>(kGtOp, left, right);
}
Tensor ge(const Tensor& left, const Tensor& right) {
  return compare<std::greater_equal<>>(kGeOp, left, right);
}

Tensor eq(const Tensor& left, Scalar right) { return compare_with_number(kEqOp, left, right); }
Tensor ne(const Tensor& left, Scalar right) { return compare_with_number(kNeOp, left, right); }
Tensor lt(const Tensor& left, Scalar right) { return compare_with_number(kLtOp, left, right); }
Tensor le(const Tensor& left, Scalar right) { return compare_with_number(kLeOp, left, right); }
Tensor gt(const Tensor& left, Scalar right) { return compare_with_number(kGtOp, left, right); }
Tensor ge(const Tensor& left, Scalar right) { return compare_with_number(kGeOp, left, right); }

Tensor operator&(const Tensor& left, const Tensor& right) {
  return bitwise<std::bit_and<>>("and", kAndOp, left, right);
}
Tensor operator|(const Tensor& left, const Tensor& right) {
  return bitwise<std::bit_or<>>("or", kOrOp, left, right);
}
Tensor operator^(const Tensor& left, const Tensor& right) {
  return bitwise<std::bit_xor<>>("xor", kXorOp, left, right);
}
Tensor operator~(const Tensor& input) {
  check_defined("not", "input", input);
  return bitwise<std::bit_xor<>>("not", kXorOp, input, full({}, -1, input.dtype()));
}
Tensor operator!(const Tensor& input) {
  check_defined("not", "input", input);
  return ~input.to(DType::Bool);
}

Tensor isnan(const Tensor& input) {
  check_defined("isnan", "input", input);
  return ne(input, input);
}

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

const OpList kComparisonOps = {&kEqOp, &kNeOp,  &kLtOp, &kLeOp, &kGtOp,
                               &kGeOp, &kAndOp, &kOrOp, &kXorOp};

}  // namespace linnet
