#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {
namespace {

nn::TensorMap undisturbed_state() {
  Trainer trainer(shades(40), tiny_run());
  trainer.run();
  return trainer.classifier().network().state();
}

TEST(Callbacks, StopEarlyAndAnotherRunCarriesOn) {
  TrainOptions options = tiny_run();
  options.on_epoch = [](const EpochReport& report, Trainer& trainer) {
    if (report.epoch == 1) trainer.request_stop();
  };
  std::int64_t steps = 0;
  options.on_step = [&](const StepReport& report, Trainer& trainer) {
    steps = report.step;
    if (steps == 6) trainer.request_stop();
  };
  Trainer trainer(shades(40), options);

  const TrainResult stopped = trainer.run();
  EXPECT_FALSE(stopped.finished);
  EXPECT_EQ(stopped.best_epoch, 1);
  EXPECT_EQ(steps, 4);
  EXPECT_FALSE(trainer.run().finished);
  EXPECT_EQ(steps, 6);
  EXPECT_TRUE(trainer.run().finished);
  EXPECT_TRUE(same_values(options.network->state(), undisturbed_state()));
}

TEST(Callbacks, UseTheNetworkWithoutDisturbingTheRun) {
  TrainOptions options = tiny_run();
  int calls = 0;
  options.on_step = [&](const StepReport&, Trainer& trainer) {
    nn::Module& network = trainer.classifier().network();
    EXPECT_FALSE(network.is_training());
    EXPECT_TRUE(network.parameters().front().grad().defined());
    calls += evaluate(network, trainer.data().validation).images.size() == 8 ? 1 : 0;
  };
  options.on_epoch = std::function<void(const EpochReport&)>();
  Trainer(shades(40), options).run();
  EXPECT_EQ(calls, 12);
  EXPECT_TRUE(same_values(options.network->state(), undisturbed_state()));
}

TEST(Trainer, TakesOpenedDataAsItTakesTheFolder) {
  const Scratch here;
  put_shades(here.path(), {"dark", "light"}, 10);
  Trainer from_folder(here.path(), tiny_run());
  Trainer from_splits(data::open(here.path()), tiny_run());
  from_folder.run();
  from_splits.run();
  EXPECT_EQ(from_splits.classifier().info().split, from_folder.classifier().info().split);
  EXPECT_TRUE(same_values(from_splits.classifier().network().state(),
                          from_folder.classifier().network().state()));
}

}  // namespace
}  // namespace linnet::fixtures
