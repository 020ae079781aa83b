#include <linnet/arithmetic.h>
#include <linnet/layers.h>
#include <linnet/matmul.h>
#include <linnet/models.h>
#include <linnet/random.h>
#include <linnet/reduction.h>
#include <linnet/summary.h>

#include <sstream>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

/// Uses a layer twice, one through `forward`, one unregistered, and a parameter of its own.
template <typename Layer>
struct Irregular : Module {
  Irregular()
      : twice(child("twice", Layer(2, 2))),
        direct(child("direct", Layer(2, 3))),
        mix(parameter("mix", ones({3, 5}))) {}
  Tensor forward(const Tensor& x) override {
    return matmul(direct.forward(twice(ReLU()(twice(x)))), mix);
  }
  Layer& twice;
  Layer& direct;
  Tensor mix;
};

/// Draws and writes whatever its mode.
struct Restless : Module {
  Tensor forward(const Tensor& x) override { return x + total.add_(rand({})); }
  Tensor total = buffer("total", zeros({}));
};

std::string table_of(const ModelSummary& summary) {
  std::ostringstream text;
  text << '\n' << summary;
  return text.str();
}

TEST(ModelSummary, ListsNestedLayers) {
  Sequential model(Sequential(Conv2d(4, 8, 3, {.stride = 2, .groups = 2}), BatchNorm(8)),
                   GlobalAvgPool(), Linear(8, 10));
  model.to(DType::Float64);
  model[0].set_requires_grad(false);
  EXPECT_EQ(table_of(summary(model, {2, 4, 9, 9})), R"(
layer    type           output        parameters  multiply-adds
(model)  Sequential     [2, 10]                0              0
0        Sequential     [2, 8, 4, 4]           0              0
0.0      Conv2d         [2, 8, 4, 4]         152          4,608
0.1      BatchNorm      [2, 8, 4, 4]          16              0
1        GlobalAvgPool  [2, 8]                 0              0
2        Linear         [2, 10]               90            160
total                                        258          4,768
168 of the parameters are frozen
)");
}

TEST(ModelSummary, AddsUpForAnyModule) {
  Irregular<Linear> model;
  EXPECT_EQ(table_of(summary(model, ones({1, 2}))), R"(
layer    type       output  parameters  multiply-adds
(model)  Irregular  [1, 5]          15             21
twice    Linear     [1, 2]           6              4
twice    Linear     [1, 2]           0              4
direct   Linear     -                9              0
total                               30             29
)");
}

TEST(ModelSummary, HasPyTorchsCountsForMobileNetV2) {
  const ModelSummary counts =
      summary(*create_model("mobilenetv2_100", {.classes = 10}), {1, 3, 32, 32});
  EXPECT_EQ(counts.parameters, 2'236'682);
  EXPECT_EQ(counts.multiply_adds, 6'124'928);
}

TEST(ModelSummary, LeavesNoTraceEvenAfterAnError) {
  Sequential model(Restless(), BatchNorm(2), Dropout(), Linear(2, 2));
  model[2].eval();
  const Tensor pending_loss = sum(model(randn({3, 2})));
  const TensorMap state = snapshot(model.state());
  const std::uint64_t draws = random_state().step;

  summary(model, {1, 2});
  EXPECT_THAT(error_of([&] { summary(model, {1, 3}); }), HasSubstr("(in layer 1)"));

  expect_same_state(model.state(), state);
  EXPECT_EQ(random_state().step, draws);
  EXPECT_TRUE(model.is_training() && model[1].is_training() && !model[2].is_training());
  EXPECT_NO_THROW(pending_loss.backward());
}

}  // namespace
}  // namespace linnet::nn
