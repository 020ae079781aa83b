#include <linnet/activation_layers.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

TEST(ActivationLayers, PassTheirSettingsOn) {
  const Tensor x = floats({-2, -1, 0, 1, 2, 4}, {2, 3});
  EXPECT_TRUE(
      all_match({nn::Sigmoid()(x), nn::Tanh()(x), nn::SiLU()(x), nn::GELU()(x),
                 nn::GELU(GeluApproximation::Tanh)(x), nn::LeakyReLU()(x), nn::LeakyReLU(0.2)(x),
                 nn::Softmax(0)(x), nn::LogSoftmax(1)(x)},
                {sigmoid(x), tanh(x), silu(x), gelu(x), gelu(x, GeluApproximation::Tanh),
                 leaky_relu(x, 0.01), leaky_relu(x, 0.2), softmax(x, 0), log_softmax(x, 1)}));
}

}  // namespace
}  // namespace linnet::test
