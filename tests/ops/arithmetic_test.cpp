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
  for (const auto function : {exp, log, sqrt}) {
    EXPECT_TRUE(gradients_hold([&](auto& in) { return -function(in[0]); },
                               {with_gaps(rand({2, 3}, DType::Float64) + 0.5)}));
  }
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
  EXPECT_TRUE(all_match(all(2), expected));
  EXPECT_TRUE(all_match(all(labels({2})), expected));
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
  EXPECT_REFUSED(lt(ones({3}), ones({2})), "lt", "[3]", "[2]");
}

}  // namespace
}  // namespace linnet::test
