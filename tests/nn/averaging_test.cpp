#include <linnet/averaging.h>
#include <linnet/layers.h>

#include "tests/nn/checks.h"

namespace linnet::nn {
namespace {

struct Aliased : Module {
  Aliased() { parameter("b", parameter("a", ones({}))); }
  Tensor forward(const Tensor& x) override { return x; }
};

/// Fills the model's whole state with each value in turn, and adds it to the average.
void follow(AveragedModel& average, Module&& model, const std::vector<double>& values) {
  for (const double value : values) {
    for (const auto& [name, tensor] : model.state()) tensor.fill_(value);
    average.update(model);
  }
}

double entry(const Module& model, const std::string& name) {
  return model.state().at(name).item<double>();
}

TEST(AveragedModel, MatchesPyTorch) {
  const auto averaged = [](const AveragedModelOptions& options) {
    AveragedModel average(BatchNorm(1), options);
    follow(average, BatchNorm(1), {2, 4, 12});
    return std::vector{entry(average, "module.weight"), entry(average, "module.running_var"),
                       entry(average, "n_averaged")};
  };
  EXPECT_THAT(averaged({}), ElementsAre(6, 12, 3));
  EXPECT_THAT(averaged({.decay = 0.75}), ElementsAre(4.875, 12, 3));
  EXPECT_THAT(averaged({.decay = 0.75, .use_buffers = true}), ElementsAre(4.875, 4.875, 3));
}

TEST(AveragedModel, CopiesCountersAndAveragesASharedParameterOnce) {
  const auto network = [] { return Sequential(Aliased(), BatchNorm(1)); };
  AveragedModel average(network(), {.use_buffers = true});
  follow(average, network(), {2, 4});
  EXPECT_EQ(entry(average.module(), "0.b"), 3);
  EXPECT_EQ(entry(average.module(), "1.num_batches_tracked"), 4);
}

TEST(AveragedModel, ResumesFromItsStateAndPredictsInItsOwnDtype) {
  AveragedModel first(Linear(1, 1));
  follow(first, Linear(1, 1), {2, 4});
  AveragedModel second(std::make_unique<Linear>(1, 1));
  second.to(DType::Float64);
  second.load_state(first.state());
  follow(second, Linear(1, 1), {12});
  EXPECT_EQ(second(ones({1, 1}, DType::Float64)).item<double>(), 12);
}

TEST(AveragedModel, RefusesAnotherNetworkAndABadDecay) {
  AveragedModel average(Linear(1, 1));
  const TensorMap before = snapshot(average.state());
  EXPECT_THAT(error_of([&] { average.update(Linear(2, 1)); }), HasSubstr("weight is [1, 2]"));
  expect_same_state(average.state(), before);
  EXPECT_THAT(error_of([] { AveragedModel(Identity(), {.decay = 2}); }), HasSubstr("decay is 2"));
}

TEST(BatchNormAverage, ReplacesTheStatisticsAndRestoresModesAndMomentum) {
  Sequential model(Dropout(1));
  BatchNorm& norm = model.add(BatchNorm(1));
  norm.running_mean().fill_(100);
  norm.eval();
  BatchNormAverage statistics(model);
  statistics.update(from_vector<float>({1, 3}, {2, 1}));
  statistics.update(from_vector<float>({4, 8}, {2, 1}));
  EXPECT_FLOAT_EQ(norm.running_mean().item<float>(), 4);
  EXPECT_FLOAT_EQ(norm.running_var().item<float>(), 5);

  EXPECT_THROW(statistics.update(ones({2, 3})), Error);
  EXPECT_THROW(statistics.update(ones({0, 1})), Error);
  statistics.update(full({4, 1}, 10));
  EXPECT_FLOAT_EQ(norm.running_mean().item<float>(), 7);
  EXPECT_TRUE(model[0].is_training());
  EXPECT_FALSE(norm.is_training());
  EXPECT_EQ(norm.momentum(), 0.1);
}

}  // namespace
}  // namespace linnet::nn
