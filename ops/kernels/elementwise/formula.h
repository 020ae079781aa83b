#pragma once

#include "core/internal/strided_loop.h"

namespace linnet::kernels {

/// The elementwise functions of floating-point operands. formulas-inl.h defines each, and with it
/// the order of its operands. In a gradient, the last is the gradient of the output.
enum class Formula {
  Add,
  Subtract,
  Multiply,
  Divide,
  MultiplyUnlessZero,
  TripleProduct,
  Exp,
  Log,
  LogGradient,
  Sqrt,
  SqrtGradient,
  InverseSqrt,
  InverseSquare,
  Pow,
  PowBaseGradient,
  PowExponentGradient,
  Abs,
  AbsGradient,
  Clamp,
  ClampGradient,
  Maximum,
  Minimum,
  MaximumGradient,
  Equal,
  SigmoidGradient,
  Tanh,
  TanhGradient,
  Sin,
  SinGradient,
  Cos,
  CosGradient,
  Acos,
  AcosGradient,
  Atan,
  AtanGradient,
  Floor,
  Round,
  Sign,
  ExpOfDifference,
  SubtractBoth,
  SoftmaxGradient,
  LogSoftmaxGradient,
  LogisticLoss,
  LogisticLossGradient,
  QualityFocalLoss,
  QualityFocalLossGradient,
};

/// Operand 0 of the block is the output, and `inputs` are the others. Along a run the output's
/// stride is 1, and an input's is 0 or 1. T is float or double.
template <typename T>
using FormulaKernel = void(const RunBlock& block, const T* const* inputs, T* output);

template <typename T>
FormulaKernel<T>* formula_kernel(Formula formula);

}  // namespace linnet::kernels
