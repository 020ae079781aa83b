#include <linnet/arithmetic.h>
#include <linnet/optimizer.h>
#include <linnet/view.h>

#include <cmath>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

Tensor wave(const Shape& shape, double frequency) {
  const Tensor index = arange(24, DType::Float64);
  return reshape(sin(index * index * frequency), shape);
}

std::vector<double> after_three_steps(const Shape& shape, const MuonOptions& options,
                                      Layout layout = Layout::RowMajor) {
  const Tensor weight = wave(shape, 1).contiguous(layout).set_requires_grad();
  Muon optimizer({weight}, options);
  for (int step = 0; step < 3; ++step) {
    weight.set_grad(wave(shape, 2 + step));
    optimizer.step();
  }
  const std::vector<double> values = weight.to_vector<double>();
  return {values[1], values[10], values[23]};
}

auto near(const std::vector<double>& values) {
  return testing::Pointwise(testing::DoubleNear(1e-11), values);
}

// The values are torch.optim.Muon's, with its conversion to bfloat16 taken out.
TEST(Muon, TakesPyTorchsSteps) {
  EXPECT_THAT(after_three_steps({8, 3}, {.lr = 0.1}),
              near({0.6882657159785, -0.2950346388820, 0.9277450844300}));
  const MuonOptions options = {
      .lr = 0.1, .momentum = 0.8, .nesterov = false, .ns_steps = 3, .match_rms_adamw = true};
  const std::vector expected = {0.7546414688270, -0.4212631872174, 0.9093153958005};
  EXPECT_THAT(after_three_steps({3, 8}, options), near(expected));
  EXPECT_THAT(after_three_steps({3, 2, 2, 2}, options, Layout::ChannelsLast), near(expected));
}

TEST(Muon, AGradientOfZerosLeavesOnlyTheDecay) {
  const Tensor weight = ones({2, 3}).set_requires_grad();
  weight.set_grad(zeros({2, 3}));
  Muon({weight}, {.lr = 0.5, .weight_decay = 0.5}).step();
  EXPECT_THAT(weight.to_vector<float>(), testing::Each(0.75));
}

TEST(Muon, RefusesAVector) {
  EXPECT_THAT(error_of([] { const Muon optimizer({ones({3}).set_requires_grad()}); }),
              HasSubstr("give it to AdamW"));
}

}  // namespace
}  // namespace linnet::nn
