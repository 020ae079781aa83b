// The vectorised float32 functions against the C library in float64.
#include <linnet/activation.h>
#include <linnet/arithmetic.h>

#include <bit>
#include <numbers>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Accuracy = OpTest;

const Values kSpecialValues = {-kInf, -3e38, -3,  -2, -1, -0.5, -1e-45, -0.0, 0,
                               1e-45, 1e-39, 0.5, 1,  2,  3,    3e38,   kInf, kNan};

/// The special values, floats of every magnitude, and more of them where the functions bend.
Tensor every_kind_of_float() {
  Values values = kSpecialValues;
  for (std::uint32_t i = 0; i < 8192; ++i) {
    values.push_back(std::bit_cast<float>(i * 524309U));
    values.push_back(i / 39.0 - 105);
  }
  return floats(values);
}

/// Zeros must have the right sign, and what is not finite must be equal.
testing::AssertionResult within_ulps(const Tensor& actual, const Values& expected, double ulps) {
  const std::vector<float> values = actual.to_vector<float>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto rounded = static_cast<float>(expected[i]);
    const double ulp = std::ldexp(1, std::max(std::ilogb(rounded), -126) - 23);
    const bool close = values[i] == rounded ||
                       (std::isfinite(rounded) && std::abs(values[i] - expected[i]) <= ulps * ulp);
    if (std::isnan(rounded) ? std::isnan(values[i])
                            : close && std::signbit(values[i]) == std::signbit(rounded))
      continue;
    return testing::AssertionFailure()
           << fmt::format("element {} is {}, expected {}", i, values[i], expected[i]);
  }
  return testing::AssertionSuccess();
}

void expect_accurate(const std::function<Tensor(const Tensor&)>& function,
                     double (*reference)(double), double ulps,
                     const Tensor& x = every_kind_of_float()) {
  Values expected = x.to_vector<double>();
  for (double& value : expected) value = reference(value);
  for (const Isa isa : supported_isas()) {
    set_isa(isa);
    EXPECT_TRUE(within_ulps(function(x), expected, ulps)) << to_string(isa);
  }
}

TEST_F(Accuracy, Exp) { expect_accurate(exp, std::exp, 1.5); }
TEST_F(Accuracy, Log) { expect_accurate(log, std::log, 1.5); }
TEST_F(Accuracy, Sqrt) { expect_accurate(sqrt, std::sqrt, 0.5); }
TEST_F(Accuracy, Abs) { expect_accurate(abs, std::fabs, 0); }
TEST_F(Accuracy, Tanh) { expect_accurate(tanh, std::tanh, 3); }

// Below -88.7 exp(-x) overflows and the result is 0, as in PyTorch.
TEST_F(Accuracy, SigmoidAndSilu) {
  const Tensor x = clamp(every_kind_of_float(), -88);
  expect_accurate(
      sigmoid, [](double v) { return 1 / (1 + std::exp(-v)); }, 4, x);
  expect_accurate(
      silu, [](double v) { return v / (1 + std::exp(-v)); }, 4, x);
}

TEST_F(Accuracy, Gelu) {
  const Tensor into_denormals = rand({1 << 16}) * 0.4 - 13.3;
  expect_accurate([](const Tensor& x) { return gelu(x); },
                  [](double v) { return v * std::erfc(-v / std::numbers::sqrt2) / 2; }, 10,
                  cat({every_kind_of_float(), into_denormals}));
}

TEST_F(Accuracy, Pow) {
  const Tensor special = floats(kSpecialValues);
  const Tensor near_one = rand({8192}) + 0.5;
  const Tensor any = every_kind_of_float();
  const std::pair<Tensor, Tensor> cases[] = {
      {reshape(special, {-1, 1}), special},
      {near_one, (rand({8192}) * 190 - 103) / log(near_one)},  // Results of every magnitude.
      {any, randn(any.shape())},
      {randn({999}), randint(-40, 40, {999}, DType::Float32)}};
  for (const auto& [base, exponent] : cases) {
    const Shape shape = (base + exponent).shape();
    Values expected = expand(base, shape).to_vector<double>();
    const Values powers = expand(exponent, shape).to_vector<double>();
    for (std::size_t i = 0; i < powers.size(); ++i) expected[i] = std::pow(expected[i], powers[i]);
    for (const Isa isa : supported_isas()) {
      set_isa(isa);
      EXPECT_TRUE(within_ulps(pow(base, exponent), expected, 4)) << to_string(isa);
    }
  }
}

}  // namespace
}  // namespace linnet::test
