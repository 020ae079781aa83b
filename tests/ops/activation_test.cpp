#include <linnet/activation.h>
#include <linnet/arithmetic.h>

#include <array>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Activations = OpTest;

Tensor exact_gelu(const Tensor& x) { return gelu(x); }
Tensor tanh_gelu(const Tensor& x) { return gelu(x, GeluApproximation::Tanh); }
Tensor leaky(const Tensor& x) { return leaky_relu(x, 0.2); }

constexpr std::array kActivations = {relu, relu6, hardsigmoid, hardswish, sigmoid,
                                     tanh, silu,  exact_gelu,  tanh_gelu, leaky};

TEST_F(Activations, ValuesAndSlopesOnAndBetweenTheKinks) {
  const Values x = {-7, -3, -1.5, 0, 1.5, 3, 6, 7};
  const struct {
    Tensor (*function)(const Tensor&);
    Values values;
    Values slopes;
  } cases[] = {
      {relu, {0, 0, 0, 0, 1.5, 3, 6, 7}, {0, 0, 0, 0, 1, 1, 1, 1}},
      {relu6, {0, 0, 0, 0, 1.5, 3, 6, 6}, {0, 0, 0, 0, 1, 1, 0, 0}},
      {hardsigmoid, {0, 0, 0.25, 0.5, 0.75, 1, 1, 1}, {0, 0, 1. / 6, 1. / 6, 1. / 6, 0, 0, 0}},
      {hardswish, {0, 0, -0.375, 0, 1.125, 3, 6, 7}, {0, 0, 0, 0.5, 1, 1, 1, 1}},
  };
  for (const auto& activation : cases) {
    for (const Shape& shape : {Shape{8}, {0, 8}, {3, 5, 1, 8}, {2, 17, 130, 8}}) {
      const auto spread = [&](const Values& values) { return expand(floats(values), shape); };
      for_each_setting([&](Layout layout) {
        EXPECT_TRUE(
            all_match(output_and_gradients([&](auto& in) { return activation.function(in[0]); },
                                           {spread(x)}, ones(shape), layout),
                      {spread(activation.values), spread(activation.slopes)}, 1e-6));
      });
    }
  }
}

TEST_F(Activations, ValuesAndSlopesMatchPyTorch) {
  const struct {
    Tensor (*function)(const Tensor&);
    Values values;  // At -1, 0 and 1.
    Values slopes;
  } cases[] = {
      {tanh, {-0.7615942, 0, 0.7615942}, {0.4199743, 1, 0.4199743}},
      {silu, {-0.2689414, 0, 0.7310586}, {0.0723295, 0.5, 0.9276705}},
      {exact_gelu, {-0.1586553, 0, 0.8413447}, {-0.0833155, 0.5, 1.0833155}},
      {tanh_gelu, {-0.1588080, 0, 0.8411920}, {-0.0829641, 0.5, 1.0829641}},
      {leaky, {-0.2, 0, 1}, {0.2, 0.2, 1}},
  };
  const Shape shape = {2, 3, 5, 3};
  const auto spread = [&](const Values& values) { return expand(floats(values), shape); };
  for (const auto& activation : cases) {
    for_each_setting([&](Layout layout) {
      EXPECT_TRUE(
          all_match(output_and_gradients([&](auto& in) { return activation.function(in[0]); },
                                         {spread({-1, 0, 1})}, ones(shape), layout),
                    {spread(activation.values), spread(activation.slopes)}, 1e-6));
    });
  }
}

TEST_F(Activations, GradientsHoldAndLayoutsAreKept) {
  for (const auto function : kActivations) {
    for (const Tensor& x : {normal({}), normal({2, 3, 2, 3}) * 4, with_gaps(normal({3, 7}) * 4)}) {
      EXPECT_TRUE(gradients_hold([&](auto& in) { return function(in[0]); }, {x}));
    }
    for (const Layout layout : {Layout::RowMajor, Layout::ChannelsLast}) {
      EXPECT_TRUE(function(ones({2, 3, 4, 5}).contiguous(layout)).is_contiguous(layout));
    }
  }
  EXPECT_REFUSED(silu(arange(2)), "silu", "int64");
  EXPECT_REFUSED(relu6({}), "relu6", "input");
}

TEST_F(Activations, DivergenceShows) {
  for_each_setting([](Layout) {
    for (const auto function : kActivations) {
      EXPECT_TRUE(matches(function(full({19}, kNan)), full({19}, kNan)));
    }
    EXPECT_TRUE(matches(relu(floats({kInf, -kInf})), floats({kInf, 0})));
    EXPECT_TRUE(matches(exp(floats({200, -kInf})), floats({kInf, 0})));
    EXPECT_TRUE(matches(log(floats({0, -1})), floats({-kInf, kNan})));
    EXPECT_TRUE(matches(sigmoid(floats({-200, 0, 200})), floats({0, 0.5, 1})));
  });
}

}  // namespace
}  // namespace linnet::test
