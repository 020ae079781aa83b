#include <linnet/arithmetic.h>
#include <linnet/attention.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using AttentionTest = OpTest;

Tensor biased_attention(const Tensors& in) {
  return scaled_dot_product_attention(in[0], in[1], in[2], {.mask = in[3], .scale = 0.3});
}

// The queries take several tiles, and with many threads several parts.
TEST_F(AttentionTest, GradientsMatchThoseOfTheDefinition) {
  const Function definition = [](const Tensors& in) {
    return matmul(softmax(matmul(in[0], transpose(in[1], 2, 3)) * 0.3 + in[3], 3), in[2]);
  };
  const Tensors inputs = {normal({2, 3, 101, 5}), normal({2, 3, 19, 5}), normal({2, 3, 19, 37}),
                          normal({3, 101, 19})};
  const Tensor grad = normal({2, 3, 101, 37});
  const Tensors expected = output_and_gradients(definition, inputs, grad);
  Tensors narrow = inputs;
  for (Tensor& input : narrow) input = input.to(DType::Float32);
  for_each_setting([&](Layout) {
    EXPECT_TRUE(all_match(output_and_gradients(biased_attention, inputs, grad), expected, 1e-12));
    EXPECT_TRUE(all_match(output_and_gradients(biased_attention, narrow, grad.to(DType::Float32)),
                          expected, 2e-5));
  });
}

TEST_F(AttentionTest, AnyInputsMayNeedGradients) {
  EXPECT_TRUE(gradients_hold(biased_attention, {with_gaps(normal({2, 3, 2})), normal({2, 4, 2}),
                                                with_gaps(normal({2, 4, 3})), normal({4})}));
}

TEST_F(AttentionTest, AQueryWithoutKeysHasNoGradient) {
  for (const std::int64_t keys : {0, 4}) {
    const Tensors inputs = {randn({1, 3, 2}), randn({1, keys, 2}), randn({1, keys, 5}),
                            full({3, keys}, -kInf)};
    for (const Tensor& result : output_and_gradients(biased_attention, inputs, ones({1, 3, 5})))
      EXPECT_TRUE(matches(result, zeros_like(result)));
  }
}

}  // namespace
}  // namespace linnet::test
