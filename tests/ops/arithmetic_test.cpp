#include <linnet/arithmetic.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Elementwise = OpTest;

template <typename Operation>
void expect_arithmetic(Operation operation) {
  const Function function = [&](auto& in) { return operation(in[0], in[1]); };
  const std::pair<Shape, Shape> shapes[] = {{{}, {}},
                                            {{3}, {}},
                                            {{2, 1}, {1, 3}},
                                            {{4}, {2, 3, 4}},
                                            {{0, 3}, {1, 3}},
                                            {{1, 1, 2}, {2}},
                                            {{2, 3, 2, 2}, {2, 3, 1, 1}},
                                            {{2, 3, 2, 2}, {3, 1, 1}}};
  for (const auto& [left, right] : shapes) {
    EXPECT_TRUE(gradients_hold(function, {normal(left), rand(right, DType::Float64) + 1}));
  }
  EXPECT_TRUE(gradients_hold([&](auto& in) { return operation(2.5, operation(in[0], 3)); },
                             {with_gaps(normal({2, 3}) + 9)}));

  for (const std::int64_t channels : {1, 7, 16, 35}) {
    const Shape shape = {3, channels, 19, 17};
    const Tensor x = randn(shape);
    for (const Tensor& y : {randn(shape), randn({3, channels, 1, 1}), randn({})}) {
      std::vector<float> values = x.to_vector<float>();
      const std::vector<float> others = expand(y, shape).to_vector<float>();
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = operation(values[i], others[i]);
      for_each_setting([&](Layout layout) {
        const Tensor result = operation(x.contiguous(layout), y.contiguous(Layout::ChannelsLast));
        EXPECT_TRUE(matches(result, from_vector(values, shape)));
        EXPECT_TRUE(result.is_contiguous(layout));
      });
    }
  }
}

TEST_F(Elementwise, Add) { expect_arithmetic(std::plus()); }
TEST_F(Elementwise, Subtract) { expect_arithmetic(std::minus()); }
TEST_F(Elementwise, Multiply) { expect_arithmetic(std::multiplies()); }
TEST_F(Elementwise, Divide) { expect_arithmetic(std::divides()); }

TEST_F(Elementwise, FunctionsOfOneOperand) {
  EXPECT_TRUE(matches(-sqrt(labels({4, 9})), floats({-2, -3})));
  EXPECT_TRUE(matches(log(exp(floats({-1, 2}))), floats({-1, 2}), 1e-6));
  for (const auto function : {exp, log, sqrt, abs}) {
    EXPECT_TRUE(gradients_hold([&](auto& in) { return -function(in[0]); },
                               {with_gaps(rand({2, 3}, DType::Float64) + 0.5)}));
  }
}

TEST_F(Elementwise, OperandsInDifferentMemoryOrders) {
  const Tensor x = small_integers({3, 130, 131});
  const Tensor y = permute(small_integers({131, 3, 130}), {1, 2, 0});
  const Tensor expected = x.to(DType::Int64) - y.to(DType::Int64);
  for_each_setting(
      [&](Layout layout) { EXPECT_TRUE(matches(with_gaps(x).contiguous(layout) - y, expected)); });
}

TEST_F(Elementwise, PowOfANumber) {
  const Tensor x = with_gaps(rand({2, 3}, DType::Float64) + 0.5);
  for (const double exponent : {-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 1.7, 2.0, 3.0, 4.0}) {
    Values expected = x.to_vector<double>();
    for (double& value : expected) value = std::pow(value, exponent);
    EXPECT_TRUE(matches(pow(x, exponent), doubles(expected, x.shape()), 1e-15));
    EXPECT_TRUE(gradients_hold([&](auto& in) { return pow(in[0], exponent); }, {x}));
  }
  EXPECT_NE(pow(x, 1).data<double>(), x.data<double>());
  EXPECT_TRUE(matches(pow(2, floats({-1, 0, 10})), floats({0.5, 1, 1024})));
  EXPECT_TRUE(gradients_hold([](auto& in) { return pow(2.5, in[0]); }, {x}));
}

TEST_F(Elementwise, PowOfTensors) {
  const Function function = [](auto& in) { return pow(in[0], in[1]); };
  EXPECT_TRUE(gradients_hold(function, {rand({2, 1}, DType::Float64) + 0.5, normal({3})}));
  EXPECT_TRUE(all_match(
      output_and_gradients(function, {floats({0, 0, 0, 0, -2, 2}), floats({0, 2, -1, 0.5, 2, 0})},
                           ones({6})),
      {floats({1, 0, kInf, 0, 4, 1}), floats({0, 0, -kInf, kInf, -4, 0}),
       floats({0, 0, -kInf, 0, kNan, std::log(2)})},
      1e-6));
}

TEST_F(Elementwise, SubgradientsAreThoseOfPyTorch) {
  const Tensor x = floats({-kInf, -1, 0, 0.5, 1, 2, kNan});
  const auto run = [&](const Function& function) {
    return output_and_gradients(function, {x}, ones({7}));
  };
  for_each_setting([&](Layout) {
    EXPECT_TRUE(
        all_match(run([](auto& in) { return abs(in[0]); }),
                  {floats({kInf, 1, 0, 0.5, 1, 2, kNan}), floats({-1, -1, 0, 1, 1, 1, 0})}));
    EXPECT_TRUE(all_match(run([](auto& in) { return clamp(in[0], 0, 1); }),
                          {floats({0, 0, 0, 0.5, 1, 1, kNan}), floats({0, 0, 1, 1, 1, 0, 0})}));
    EXPECT_TRUE(matches(clamp(x, 0), floats({0, 0, 0, 0.5, 1, 2, kNan})));
    EXPECT_TRUE(matches(clamp(x, {}, 0), floats({-kInf, -1, 0, 0, 0, 0, kNan})));
    EXPECT_TRUE(matches(clamp(x, 1, 0), floats({0, 0, 0, 0, 0, 0, kNan})));

    const Tensors pair = {floats({1, 2, kNan, 1}), floats({1, 1, 1, kNan})};
    const Tensors shares = {floats({0.5, 1, 1, 1}), floats({0.5, 0, 1, 1})};
    EXPECT_TRUE(all_match(
        output_and_gradients([](auto& in) { return maximum(in[0], in[1]); }, pair, ones({4})),
        {floats({1, 2, kNan, kNan}), shares[0], shares[1]}));
    EXPECT_TRUE(all_match(
        output_and_gradients([](auto& in) { return minimum(in[0], in[1]); }, pair, ones({4})),
        {floats({1, 1, kNan, kNan}), shares[1], shares[0]}));
  });
}

TEST_F(Elementwise, SelectionGradientsHold) {
  const Tensors inputs = {with_gaps(normal({4, 3})), normal({3})};
  const Tensor condition = gt(normal({2, 4, 1}), 0);
  EXPECT_TRUE(gradients_hold([](auto& in) { return maximum(in[0], in[1]); }, inputs));
  EXPECT_TRUE(gradients_hold([](auto& in) { return minimum(in[0], in[1]); }, inputs));
  EXPECT_TRUE(gradients_hold([&](auto& in) { return where(condition, in[0], in[1]); }, inputs));
  EXPECT_TRUE(gradients_hold([](auto& in) { return clamp(in[0], -0.5, 0.5); }, {inputs[0]}));
}

TEST_F(Elementwise, WhereIgnoresTheOtherSide) {
  const Tensor x = floats({1, kNan, -kInf});
  const Tensor first = gt(x, 0);
  EXPECT_TRUE(matches(where(first, x, 7), floats({1, 7, 7})));
  EXPECT_TRUE(matches(where(first, 7, x), floats({7, kNan, -kInf})));
  EXPECT_TRUE(matches(where(first, 2, 0.5), floats({2, 0.5, 0.5})));
  EXPECT_EQ(where(first, 1, 0).dtype(), DType::Int64);
  EXPECT_TRUE(matches(where(first, floats({1, 2}, {2, 1}), labels({3, 4, 5})),
                      floats({1, 4, 5, 2, 4, 5}, {2, 3})));
}

TEST_F(Elementwise, IntegersStayIntegers) {
  const Tensor x = labels({-3, -1, 0, 2});
  const Tensors results = {abs(x),          pow(x, 3),      pow(x, labels({-3})),
                           clamp(x, -1, 1), maximum(x, -x), minimum(x, -x)};
  EXPECT_TRUE(
      all_match(results, {labels({3, 1, 0, 2}), labels({-27, -1, 0, 8}), labels({0, -1, 0, 0}),
                          labels({-1, -1, 0, 1}), labels({3, 1, 0, 2}), labels({-3, -1, 0, -2})}));
  for (const Tensor& result : results) EXPECT_EQ(result.dtype(), DType::Int64);
  EXPECT_TRUE(matches(clamp(x, 0.5), floats({0.5, 0.5, 0.5, 2})));
  EXPECT_TRUE(matches(pow(labels({4}), 0.5), floats({2})));
}

TEST_F(Elementwise, TypesPromoteAsInPyTorch) {
  using enum DType;
  const auto of = [](DType dtype) { return ones({2}, dtype); };
  EXPECT_EQ((of(Float32) + of(Float64)).dtype(), Float64);
  EXPECT_EQ((of(Float32) + ones({}, Float64)).dtype(), Float32);
  EXPECT_EQ((of(Int64) * ones({}, Float64)).dtype(), Float64);
  EXPECT_EQ((of(Int64) * of(Float32)).dtype(), Float32);
  EXPECT_EQ((of(UInt8) - of(Int64)).dtype(), Int64);
  EXPECT_EQ((of(Int64) / of(Int64)).dtype(), Float32);
  EXPECT_EQ((of(UInt8) * 2).dtype(), UInt8);
  EXPECT_EQ((of(UInt8) * 0.5).dtype(), Float32);
  EXPECT_EQ((of(Bool) + 1).dtype(), Int64);
  EXPECT_EQ((ones({}) * 0.5).dtype(), Float32);
  EXPECT_TRUE(matches(of(Bool) + of(Bool), of(Bool)));
  EXPECT_TRUE(matches(of(UInt8) / 1000, full({2}, 0.001)));
  EXPECT_EQ((ones({}, Float64) * 0.1).item<double>(), 0.1);
  EXPECT_EQ((2 - labels({INT64_MAX})).item<std::int64_t>(), 2 - INT64_MAX);

  const Tensor narrow = of(Float32).set_requires_grad();
  (narrow * full({2}, 3, Float64)).backward(of(Float64));
  EXPECT_EQ(narrow.grad().dtype(), Float32);
  EXPECT_TRUE(matches(narrow.grad(), full({2}, 3)));
}

TEST_F(Elementwise, Comparisons) {
  const Tensor x = floats({1, 2, 3, kNan}).set_requires_grad();
  const Tensors expected = {floats({0, 1, 0, 0}), floats({1, 0, 1, 1}), floats({1, 0, 0, 0}),
                            floats({1, 1, 0, 0}), floats({0, 0, 1, 0}), floats({0, 1, 1, 0})};
  const auto all = [&](const auto& y) {
    return Tensors{eq(x, y), ne(x, y), lt(x, y), le(x, y), gt(x, y), ge(x, y)};
  };
  const auto by_operators = [&](const auto& y) {
    return Tensors{x == y, x != y, (x < y), x <= y, (x > y), x >= y};
  };
  EXPECT_TRUE(all_match(by_operators(2), expected));
  EXPECT_TRUE(all_match(by_operators(labels({2})), expected));
  EXPECT_TRUE(all_match(all(2), expected));
  EXPECT_TRUE(all_match(all(labels({2})), expected));
  EXPECT_TRUE(all_match(all(full({4}, 2)), expected));
  EXPECT_TRUE(matches(gt(floats({2}), x), expected[2]));
  EXPECT_EQ(eq(x, x).dtype(), DType::Bool);
  EXPECT_FALSE(eq(x, x).requires_grad());
  EXPECT_FALSE(eq(zeros({}, DType::UInt8), 256).item<bool>());
  EXPECT_TRUE(lt(labels({2}), 2.5).item<bool>());
}

TEST_F(Elementwise, RefusesBadArguments) {
  EXPECT_REFUSED(ones({2, 3}) + ones({2}), "add", "[2, 3]", "[2]");
  EXPECT_REFUSED(ones({0}) * ones({2}), "mul", "[0]", "[2]");
  EXPECT_REFUSED(Tensor() + ones({2}), "add", "left");
  EXPECT_REFUSED(ones({2}) * Tensor(), "mul", "right");
  EXPECT_REFUSED(Tensor() / 2, "div");
  EXPECT_REFUSED(ones({2}, DType::Bool) - ones({2}, DType::Bool), "sub", "bool");
  EXPECT_REFUSED(pow(arange(2), -1), "pow", "int64", "-1");
  EXPECT_REFUSED(abs(ones({2}, DType::Bool)), "abs", "bool");
  EXPECT_REFUSED(clamp(ones({2}), {}), "clamp", "bounds");
  EXPECT_REFUSED(clamp(ones({2}, DType::UInt8), 0, 300), "clamp", "300", "uint8");
  EXPECT_REFUSED(maximum(ones({3}), ones({2})), "maximum", "[3]", "[2]");
  EXPECT_REFUSED(where(ones({2}), 1, 0), "where", "float32", "bool");
  EXPECT_REFUSED(where(ones({3}, DType::Bool), ones({2}), 0), "where", "[3]", "[2]");
  EXPECT_REFUSED(lt(ones({3}), ones({2})), "lt", "[3]", "[2]");
}

}  // namespace
}  // namespace linnet::test
