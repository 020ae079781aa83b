// How long a run is: its epochs, a time to end within, and runs that hold nothing out.
#include "tests/vision/train/task_fixtures.h"
#include "vision/train/src/time_budget.h"

namespace linnet::fixtures {
namespace {

TEST(StepsPerEpoch, CutThePassesElsewhereButTrainAlike) {
  const auto weights = [](std::int64_t epochs, std::int64_t steps) {
    TrainOptions options = tiny_run();
    options.epochs = epochs;
    options.steps_per_epoch = steps;
    Trainer trainer(shades(40), options);
    EXPECT_EQ(trainer.run().epochs.size(), epochs);
    return dynamic_cast<TinyNet&>(*options.network).conv.weight().to_vector<float>();
  };
  EXPECT_EQ(weights(2, 6), weights(3, 0));
  EXPECT_EQ(weights(4, 3), weights(3, 0));
  EXPECT_NE(weights(3, 5), weights(3, 0));
}

TEST(TimePlan, FillsTheTimeAndKeepsScoringToASmallShare) {
  Generator generator(0);
  for (int draw = 0; draw < 200; ++draw) {
    const training::TimeCosts costs{0.001 + 0.1 * generator.uniform(), 5 * generator.uniform(),
                                    5 * generator.uniform()};
    const double seconds = 100 + 1000 * generator.uniform();
    const auto [epochs, steps] = training::plan_for(seconds, costs, 20 + generator.below(2000));
    const double scoring = static_cast<double>(epochs) * costs.epoch_end;
    const double planned =
        costs.run_end + scoring + static_cast<double>(epochs * steps) * costs.step;
    EXPECT_LE(planned, seconds);
    EXPECT_GE(planned, 0.95 * seconds);
    EXPECT_LE(scoring, 0.15 * seconds);
  }
  const training::TimePlan least = training::plan_for(1, {1, 5, 5}, 100);
  EXPECT_EQ(least.epochs * least.steps_per_epoch, 1);
}

TEST(Time, IsPlannedWithoutATraceAndAResumeFollowsThePlan) {
  const Scratch here;
  const auto with_average = [](const fs::path& out) {
    TrainOptions options = tiny_run(out);
    options.epochs.reset();
    options.ema = 0.5;
    return options;
  };
  TrainOptions timed = with_average(here / "timed");
  timed.time = 0.5;
  timed.on_step = [](const StepReport&, Trainer& self) { self.request_stop(); };
  TrainOptions planned = with_average({});
  {
    Trainer stopped(shades(40), timed);
    stopped.run();
    planned.epochs = stopped.options().epochs;
    planned.steps_per_epoch = stopped.options().steps_per_epoch;
  }
  EXPECT_FALSE(fs::exists(here / "timed/timing.tmp"));
  Trainer resumed(shades(40), {.network = tiny_net(), .out = here / "timed", .resume = true});
  EXPECT_EQ(resumed.options().time, 0.5);
  EXPECT_EQ(resumed.run().epochs.size(), planned.epochs);
  Trainer(shades(40), planned).run();
  EXPECT_TRUE(same_values(resumed.predictor().network().state(), planned.network->state()));
}

TEST(Time, ThatIsTooShortGivesOneStepAndAFinding) {
  TrainOptions options = tiny_run();
  options.time = 1e-9;
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("either time or epochs"));
  options.epochs.reset();
  Trainer trainer(shades(40), options);
  EXPECT_EQ(trainer.options().epochs * trainer.options().steps_per_epoch, 1);
  EXPECT_THAT(trainer.run().findings,
              ::testing::Contains(::testing::Field(&data::Finding::kind, "time")));
}

TEST(NothingHeldOut, TrainsOnTheValidationSetTooAndKeepsTheLastEpoch) {
  const Scratch here;
  for (int i = 0; i < 24; ++i)
    put_png(here / "data" / (i < 16 ? "train" : "val") / (i % 2 == 0 ? "dark" : "light") /
                fmt::format("{}.png", i),
            shade(i % 2, i));
  TrainOptions options = tiny_run(here / "run");
  options.validation_fraction = 0;
  options.on_epoch = [](const EpochReport&, Trainer& self) { self.request_stop(); };
  EXPECT_FALSE(Trainer(here / "data", options).run().finished);
  Trainer trainer(here / "data", {.network = tiny_net(), .out = options.out, .resume = true});
  const TrainResult result = trainer.run();
  EXPECT_EQ(trainer.data().train.size(), 24);
  EXPECT_EQ(result.best_epoch, 3);
  EXPECT_TRUE(std::isnan(result.evaluation.metric("accuracy")));
  EXPECT_THAT(contents(here / "run/report.html"), ::testing::HasSubstr("No image was held out"));
  EXPECT_THAT([&] { trainer.predictor().evaluate(here / "data"); }, throws_with("train"));

  options.out.clear();
  options.patience = 2;
  EXPECT_THAT([&] { Trainer(here / "data", options); }, throws_with("patience needs held-out"));
}

TEST(NothingHeldOut, LeavesThresholdsThatNoTestSetHasChosen) {
  for (const auto& [kind, threshold] :
       {std::pair{data::TargetKind::Tags, 0.5}, {data::TargetKind::Boxes, 0.25}}) {
    TrainOptions options = squares_run(kind);
    options.epochs = 1;
    options.validation_fraction = 0;
    Trainer trainer(squares(kind), options);
    trainer.run();
    EXPECT_EQ(trainer.predictor().info().thresholds.at(0), threshold);
  }
}

}  // namespace
}  // namespace linnet::fixtures
