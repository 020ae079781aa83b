// An op of one's own with a hand-written gradient, and the GoogleTest cases that check it.
#include <gmock/gmock.h>
#include <linnet/linnet.h>

#include <cmath>

using namespace linnet;

// x * sigmoid(slope * x), with one learnable slope for each of the C features. x is [N, C].
Tensor swish(const Tensor& x, const Tensor& slope) {
  const auto forward = [&](std::vector<Tensor>& saved) {
    const Tensor gate = sigmoid(slope * x);
    saved = {x, slope, gate};
    return x * gate;
  };
  const auto backward = [](const BackwardContext& context) {
    const Tensor& input = context.saved(0);
    const Tensor& gate = context.saved(2);
    const Tensor inner = context.grad() * input * gate * (1 - gate);  // The gradient of slope * x.
    return std::vector{context.grad() * gate + inner * context.saved(1), sum(inner * input, {0})};
  };
  return custom_op("swish", {x, slope}, forward, backward);
}

TEST(Swish, HasTheRightValues) {
  const Tensor output = swish(full({1, 2}, 2), from_vector<float>({0, 1}));
  EXPECT_FLOAT_EQ(output.to_vector<float>()[0], 1);
  EXPECT_FLOAT_EQ(output.to_vector<float>()[1], 2 / (1 + std::exp(-2.0F)));
}

TEST(Swish, HasTheRightGradient) {
  EXPECT_THAT(swish, PassesGradcheck({randn({4, 3}), randn({3})}));
}
