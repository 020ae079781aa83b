#include "ops/kernels/elementwise/formula.h"

#include <utility>

#include "ops/kernels/link/backward_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/elementwise/formula.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/elementwise/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

template <typename V, typename... Operands>
constexpr auto operand_indices(V (* /*formula*/)(Operands...)) {
  return std::index_sequence_for<Operands...>();
}

template <typename T, auto kFormula, std::size_t... kInput>
HWY_INLINE void apply_to_rows(const RunBlock& block, const T* const* inputs, T* output,
                              std::index_sequence<kInput...> /*unused*/) {
  const std::int64_t rest = block.run.count % kLanes<T>;
  const std::int64_t whole = block.run.count - rest;
  const FirstLanes<T> last(rest);
  const bool repeats[] = {block.run.stride[kInput + 1] == 0 ...};
  const T* in[] = {inputs[kInput] + block.run.offset[kInput + 1]...};
  T* out = output + block.run.offset[0];
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const Vec<T> first[] = {splat(*in[kInput])...};
    for (std::int64_t i = 0; i < whole; i += kLanes<T>) {
      store(kFormula(repeats[kInput] ? first[kInput] : load(in[kInput] + i)...), out + i);
    }
    if (rest > 0) {
      last.store(kFormula(repeats[kInput] ? first[kInput] : last.load(in[kInput] + whole)...),
                 out + whole);
    }
    ((in[kInput] += block.row_stride[kInput + 1]), ...);
    out += block.row_stride[0];
  }
}

template <typename T, auto kFormula>
void apply_formula(const RunBlock& block, const T* const* inputs, T* output) {
  apply_to_rows<T, kFormula>(block, inputs, output, decltype(operand_indices(kFormula))());
}

template <typename T>
FormulaKernel<T>* choose_gradient_formula(Formula formula) {
  using F = Formulas<Vec<T>>;
  // clang-format off
  switch (formula) {
    case Formula::LogGradient: return apply_formula<T, F::log_gradient>;
    case Formula::SqrtGradient: return apply_formula<T, F::sqrt_gradient>;
    case Formula::PowBaseGradient: return apply_formula<T, F::pow_base_gradient>;
    case Formula::PowExponentGradient: return apply_formula<T, F::pow_exponent_gradient>;
    case Formula::AbsGradient: return apply_formula<T, F::abs_gradient>;
    case Formula::ClampGradient: return apply_formula<T, F::clamp_gradient>;
    case Formula::MaximumGradient: return apply_formula<T, F::maximum_gradient>;
    case Formula::SigmoidGradient: return apply_formula<T, F::sigmoid_gradient>;
    case Formula::TanhGradient: return apply_formula<T, F::tanh_gradient>;
    case Formula::SinGradient: return apply_formula<T, F::sine_gradient>;
    case Formula::CosGradient: return apply_formula<T, F::cosine_gradient>;
    case Formula::AcosGradient: return apply_formula<T, F::arccosine_gradient>;
    case Formula::AtanGradient: return apply_formula<T, F::arctangent_gradient>;
    case Formula::SoftmaxGradient: return apply_formula<T, F::softmax_gradient>;
    case Formula::LogSoftmaxGradient: return apply_formula<T, F::log_softmax_gradient>;
    case Formula::LogisticLossGradient: return apply_formula<T, F::logistic_loss_gradient>;
    case Formula::QualityFocalLossGradient: return apply_formula<T, F::quality_focal_loss_gradient>;
    default: return nullptr;
  }
  // clang-format on
}

template <typename T>
FormulaKernel<T>* choose_formula(Formula formula) {
  using F = Formulas<Vec<T>>;
  // clang-format off
  switch (formula) {
    case Formula::Add: return apply_formula<T, F::add>;
    case Formula::Subtract: return apply_formula<T, F::subtract>;
    case Formula::Multiply: return apply_formula<T, F::multiply>;
    case Formula::Divide: return apply_formula<T, F::divide>;
    case Formula::MultiplyUnlessZero: return apply_formula<T, F::multiply_unless_zero>;
    case Formula::TripleProduct: return apply_formula<T, F::triple_product>;
    case Formula::Exp: return apply_formula<T, F::exponential>;
    case Formula::Log: return apply_formula<T, F::logarithm>;
    case Formula::Sqrt: return apply_formula<T, F::sqrt>;
    case Formula::InverseSqrt: return apply_formula<T, F::inverse_sqrt>;
    case Formula::InverseSquare: return apply_formula<T, F::inverse_square>;
    case Formula::Pow: return apply_formula<T, F::power>;
    case Formula::Abs: return apply_formula<T, F::abs>;
    case Formula::Clamp: return apply_formula<T, F::clamp>;
    case Formula::Maximum: return apply_formula<T, F::maximum>;
    case Formula::Minimum: return apply_formula<T, F::minimum>;
    case Formula::Equal: return apply_formula<T, F::equal>;
    case Formula::Tanh: return apply_formula<T, F::hyperbolic_tangent>;
    case Formula::Sin: return apply_formula<T, F::sine>;
    case Formula::Cos: return apply_formula<T, F::cosine>;
    case Formula::Acos: return apply_formula<T, F::arccosine>;
    case Formula::Atan: return apply_formula<T, F::arctangent>;
    case Formula::Floor: return apply_formula<T, F::floor>;
    case Formula::Round: return apply_formula<T, F::round>;
    case Formula::Sign: return apply_formula<T, F::sign>;
    case Formula::ExpOfDifference: return apply_formula<T, F::exp_of_difference>;
    case Formula::SubtractBoth: return apply_formula<T, F::subtract_both>;
    case Formula::LogisticLoss: return apply_formula<T, F::logistic_loss>;
    case Formula::QualityFocalLoss: return apply_formula<T, F::quality_focal_loss>;
    default: return backward_only<&choose_gradient_formula<T>>()(formula);
  }
  // clang-format on
}

}  // namespace
}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

template <typename T>
FormulaKernel<T>* formula_kernel(Formula formula) {
  return LINNET_DISPATCH(choose_formula<T>)(formula);
}

template FormulaKernel<float>* formula_kernel<float>(Formula);
template FormulaKernel<double>* formula_kernel<double>(Formula);

void link_formula_backward() { LINNET_LINK_BACKWARD(choose_gradient_formula); }

}  // namespace linnet::kernels
#endif
