#include "tests/vision/train/task_fixtures.h"
#include "vision/train/hooks/ridge.h"

namespace linnet::fixtures {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

TEST(Ridge, RecoversALinearMap) {
  manual_seed(0);
  const Tensor x = 5 + randn({300, 12}) * (1 + arange(12, DType::Float32));
  const Tensor weight = randn({3, 12});
  const training::LinearFit fit = training::fit_ridge(x, linear(x, weight) + 2, 1e-6);
  EXPECT_THAT(fit.weight.to_vector<double>(),
              Pointwise(DoubleNear(2e-3), weight.to_vector<double>()));
  EXPECT_THAT(fit.bias.to_vector<double>(), ::testing::Each(DoubleNear(2, 0.03)));
}

TEST(Ridge, LeavingOneOutPredictsAsARefitDoes) {
  manual_seed(0);
  const Tensor x = randn({80, 120});
  const Tensor y = slice(x, 1, 0, 2) + slice(x, 1, 2, 4) + 1;
  const training::LeaveOneOut held = training::leave_one_out(x, y);
  const training::LinearFit fit =
      training::fit_ridge(slice(x, 0, 1, 80), slice(y, 0, 1, 80), held.penalty);
  // Only the features' scales differ, since the refit measures them without that row.
  EXPECT_THAT(linear(slice(x, 0, 0, 1), fit.weight, fit.bias).to_vector<double>(),
              Pointwise(DoubleNear(0.05), held.predictions[0].to_vector<double>()));
  EXPECT_LT(held.unexplained, 0.7);
  // More features than rows fit any targets, which must not pass for skill.
  EXPECT_GT(training::leave_one_out(x, randn({80, 2})).unexplained, 0.9);
}

class SolvedHead : public ::testing::Test {
 protected:
  SolvedHead() {
    Trainer(shades(40), {.model = "mobilenet_tiny", .epochs = 8, .out = here / "start"}).run();
  }
  TrainOptions frozen() const { return {.weights = here / "start", .freeze_backbone = true}; }

  Scratch here;
};

TEST_F(SolvedHead, IsTheDefaultForAFrozenBackboneAndResumesToTheSameBits) {
  TrainOptions options = frozen();
  Trainer trainer(shades(120, 100), options);
  EXPECT_TRUE(trainer.options().solve_head);
  const TrainResult result = trainer.run();
  EXPECT_EQ(result.epochs.size(), 1);
  EXPECT_EQ(result.evaluation.accuracy(), 1);
  EXPECT_LT(result.evaluation.loss, 0.05);

  options.out = here / "broken";
  options.resume = true;
  options.on_step = [](const StepReport&, Trainer& self) { self.request_stop(); };
  EXPECT_FALSE(Trainer(shades(120, 100), options).run().finished);
  Trainer(shades(120, 100), {.out = options.out, .resume = true}).run();
  EXPECT_TRUE(same_values(nn::load_tensors(here / "broken/model.safetensors"),
                          trainer.predictor().network().state()));
}

TEST_F(SolvedHead, SpendsATimeOnAsManyViewsAsTheCacheHolds) {
  TrainOptions options = frozen();
  options.augment = data::Augment::Flips;
  options.time = 1e6;
  const std::int64_t width =
      nn::find_classifier(Predictor::load(here / "start").network()).weight().size(1);
  options.cache_bytes = 16 * width * 256;  // For 256 rows, of which a view has 96.
  options.solve_head = true;
  Trainer trainer(shades(120, 100), options);
  EXPECT_EQ(trainer.options().steps_per_epoch * trainer.options().batch_size, 256);
  EXPECT_EQ(trainer.options().views, 3);
  EXPECT_THAT(trainer.data().notes, ::testing::Contains(::testing::HasSubstr("Ending early")));
  EXPECT_EQ(trainer.run().evaluation.accuracy(), 1);
}

TEST_F(SolvedHead, LearnsNumbersInTheirOwnUnits) {
  data::Source source{.classes = {"level"},
                      .read = [](std::int64_t i) { return shade(i % 3, 100 + i); },
                      .target_kind = data::TargetKind::Values};
  for (int i = 0; i < 90; ++i) source.values.push_back({1000 + 50.0 * (i % 3)});
  EXPECT_GT(Trainer(data::Dataset(source), frozen()).run().evaluation.metric("r2"), 0.9);
}

TEST_F(SolvedHead, GivesWayToOptionsForStepsAndToASmallCache) {
  TrainOptions options = frozen();
  options.cache_bytes = 1000;
  EXPECT_FALSE(Trainer(shades(40, 100), options).options().solve_head);
  options.solve_head = true;
  EXPECT_THAT([&] { Trainer(shades(40, 100), options); }, throws_with("solve_head needs"));
  options = frozen();
  options.lr = 0.01;
  EXPECT_FALSE(Trainer(shades(40, 100), options).options().solve_head);
  options.solve_head = true;
  EXPECT_THAT([&] { Trainer(shades(40, 100), options); }, throws_with("either solve_head or --lr"));
}

}  // namespace
}  // namespace linnet::fixtures
