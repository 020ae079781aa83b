#include <gtest/gtest-spi.h>
#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/gradcheck.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Gradcheck = OpTest;

/// The identity, with `backward` as its gradient.
Tensor with_backward(const Tensor& x, const std::function<Tensor(const Tensor&)>& backward) {
  Op op("with_backward", {x});
  return op.finish(x.clone(), {}, [backward](const BackwardContext& context) {
    return std::vector{backward(context.grad())};
  });
}

TEST_F(Gradcheck, NamesTheInputTheElementAndBothValues) {
  const Function wrong = [](auto& in) {
    return in[0] + 2 * with_backward(in[1], [](auto& grad) {
                     return grad * doubles({1, 1, 3.5, 1}, {2, 2});
                   });
  };
  const Tensor first = normal({2, 2}).set_requires_grad();
  const GradcheckResult result =
      gradcheck(wrong, {first, with_gaps(normal({2, 2})).set_requires_grad()});
  EXPECT_FALSE(result.ok);
  EXPECT_THAT(result.message,
              testing::HasSubstr(
                  "input 1, element [1, 0]: backward gives 7, but finite differences give 2,"));
  EXPECT_TRUE(gradcheck(wrong, {first, normal({2, 2}), {}}).ok);
}

Tensor product_with_a_wrong_factor(const Tensor& x, const Tensor& factor) {
  return x * with_backward(factor, [](const Tensor& grad) { return 2 * grad; });
}

TEST_F(Gradcheck, TheMatcherChecksEveryFloatInputUnlessOneAsks) {
  const Tensor x = randn({3});
  const auto pick = [](const Tensor& in, const Tensor& indices) { return exp(in)[indices]; };
  EXPECT_THAT(pick, PassesGradcheck({x, labels({2, 0})}));
  EXPECT_FALSE(x.requires_grad());
  EXPECT_THAT([](const Tensors& in) { return in[0] * in[1]; }, PassesGradcheck(Tensors{x, x}));
  EXPECT_THAT([](const auto& in) { return in[0] * in[1]; }, PassesGradcheck({x, x}));
  EXPECT_THAT(product_with_a_wrong_factor, testing::Not(PassesGradcheck({x, x})));
  EXPECT_THAT(product_with_a_wrong_factor, PassesGradcheck({x, x}, {.rtol = 2}));
  EXPECT_THAT(product_with_a_wrong_factor,
              PassesGradcheck({normal({3}).set_requires_grad(), normal({3})}));
}

TEST_F(Gradcheck, TheMatcherSaysWhatFailed) {
  EXPECT_NONFATAL_FAILURE(
      EXPECT_THAT(product_with_a_wrong_factor, PassesGradcheck({floats({3}), floats({5})})),
      "\ngradcheck: input 1, element [0]: backward gives 6, but finite differences give 3");
}

TEST_F(Gradcheck, CatchesMisplacedMissingAndNanGradients) {
  const Function wrongs[] = {
      [](auto& in) {
        return with_backward(in[0], [](auto& grad) { return transpose(grad, 0, 1); });
      },
      [](auto& in) { return with_backward(in[0], [](auto& grad) { return grad * kNan; }); },
      [](auto& in) { return in[0].detach(); }};
  for (const Function& wrong : wrongs)
    EXPECT_FALSE(gradcheck(wrong, {normal({2, 2}).set_requires_grad()}).ok);
}

TEST_F(Gradcheck, CatchesABackwardThatIgnoresStrides) {
  const auto check = [](const Shape& shape, const std::function<Tensor(const Tensor&)>& prepare) {
    const auto read_in_order = [&](const Tensor& grad) {
      const Tensor prepared = prepare(grad);
      const auto* values = prepared.data<double>();
      return doubles({values, values + grad.numel()}, shape);
    };
    return gradcheck([&](auto& in) { return with_backward(in[0], read_in_order); },
                     {normal(shape).set_requires_grad()});
  };
  const auto as_it_is = [](const Tensor& grad) { return grad; };
  const auto unless_broadcast = [](const Tensor& grad) {
    return grad.strides()[0] == 0 ? grad : grad.contiguous();
  };
  EXPECT_FALSE(check({2, 3}, as_it_is).ok);
  EXPECT_THAT(check({4}, as_it_is).message, testing::HasSubstr("gradient is sliced"));
  EXPECT_THAT(check({2, 3}, [](auto& grad) { return grad.clone(); }).message,
              testing::HasSubstr("gradient is transposed"));
  EXPECT_THAT(check({4}, unless_broadcast).message, testing::HasSubstr("gradient is broadcast"));
  EXPECT_TRUE(check({2, 3}, [](auto& grad) { return grad.contiguous(); }).ok);
}

TEST_F(Gradcheck, CatchesAnOpThatIgnoresTheStridesOfAnInput) {
  const auto in_order = [](const Tensor& x) {
    return doubles({x.data<double>(), x.data<double>() + x.numel()}, x.shape());
  };
  const auto check = [](const Shape& shape, const auto& in_forward, const auto& in_backward) {
    const Function square = [&](auto& in) {
      Op op("square", {in[1]});
      return op.finish(pow(in_forward(in[1].detach()), 2), {in[1]},
                       [&](const BackwardContext& context) {
                         return std::vector{2 * in_backward(context.saved(0)) * context.grad()};
                       });
    };
    const Tensor x = normal(shape).contiguous().set_requires_grad();
    const GradcheckResult result = gradcheck(square, {{}, x});
    EXPECT_TRUE(x.is_contiguous());
    return result.message;
  };
  const auto rightly = [&](const Tensor& x) { return in_order(x.contiguous()); };
  const auto or_refuse = [&](const Tensor& x) {
    if (!x.is_contiguous()) throw Error("square: the input must be contiguous");
    return in_order(x);
  };
  EXPECT_THAT(check({1, 2, 2, 3}, in_order, rightly),
              testing::HasSubstr("output changes when input 1 is channels-last"));
  EXPECT_THAT(check({2, 3}, rightly, in_order),
              testing::HasSubstr("gradients change when input 1 is transposed"));
  EXPECT_THAT(check({4}, in_order, rightly), testing::HasSubstr("is sliced"));
  EXPECT_EQ(check({1, 2, 2, 3}, rightly, rightly), "");
  EXPECT_EQ(check({2, 3}, or_refuse, rightly), "");
}

TEST_F(Gradcheck, TakesViewsRepeatsAndCapturedLeaves) {
  const Tensor x = normal({3, 3}).set_requires_grad();
  const Function product = [](auto& in) { return in[0] * in[1]; };
  EXPECT_TRUE(gradcheck(product, {x, x}).ok);
  EXPECT_TRUE(gradcheck(product, {x, transpose(x, 0, 1)}).ok);
  EXPECT_TRUE(gradcheck(product, {x, expand(normal({3}), {3, 3}).set_requires_grad()}).ok);
  EXPECT_TRUE(gradcheck([&](auto&) { return x * x; }, {x}).ok);
  EXPECT_FALSE(gradcheck([&](auto&) { return x * x.detach(); }, {x}).ok);
}

TEST_F(Gradcheck, LeavesItsInputsAsItFoundThem) {
  const Tensors inputs = {normal({3}).set_requires_grad(), normal({3}).set_requires_grad()};
  inputs[0].set_grad(full({3}, 5, DType::Float64));
  const Tensors before = {inputs[0].detach().clone(), inputs[1].detach().clone(), full({3}, 5), {}};
  int calls_left = 100;
  const Function product = [&](auto& in) {
    if (--calls_left == 0) throw Error("product: gave up");
    return in[0] * in[1];
  };
  EXPECT_TRUE(gradcheck(product, inputs).ok);
  for (const int calls : {2, 5}) {
    calls_left = calls;
    EXPECT_REFUSED(gradcheck(product, inputs), "product");
  }
  EXPECT_TRUE(all_match({inputs[0], inputs[1], inputs[0].grad(), inputs[1].grad()}, before));
}

TEST_F(Gradcheck, RefusesACheckThatWouldMeanNothing) {
  const Function first = [](auto& in) { return in[0]; };
  EXPECT_REFUSED(gradcheck(first, {normal({2})}), "gradcheck", "requires a gradient");
  EXPECT_REFUSED(gradcheck(first, {ones({2}).set_requires_grad()}), "gradcheck", "input 0",
                 "float32");
  const NoGrad no_grad;
  EXPECT_REFUSED(gradcheck(first, {normal({2}).set_requires_grad()}), "gradcheck", "NoGrad");
}

}  // namespace
}  // namespace linnet::test
