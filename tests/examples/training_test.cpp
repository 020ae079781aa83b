#include "tests/cli/process.h"
#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

std::string example(const std::string& name) { return fs::path(LINNET_EXAMPLES) / name; }

TEST(FirstScript, FitsItsCurve) {
  const Scratch here;
  EXPECT_THAT(output_of({example("first_script")}, here.path()),
              ContainsRegex("step 500  loss 0\\.00"));
  EXPECT_TRUE(nn::load_tensors(here / "curve.safetensors").contains("2.weight"));
}

TEST(TrainingLoop, LearnsAndSavesItsWeights) {
  const Scratch here;
  put_idx(here / "data", 640, 20);
  EXPECT_THAT(output_of({example("training_loop"), "data"}, here.path()),
              ::testing::EndsWith("accuracy 1\n"));
  EXPECT_TRUE(nn::load_tensors(here / "model.safetensors").contains("4.weight"));
}

TEST(MyNetwork, PrintsItsSummaryAndLearns) {
  const Scratch here;
  put_idx(here / "data", 256, 20);
  const std::string output = output_of({example("my_network"), "data"}, here.path());
  EXPECT_THAT(output, ContainsRegex("\n4 +Linear +\\[1, 2\\] +130 +128\n"));
  EXPECT_THAT(output, HasSubstr("epoch 3  accuracy 1\n"));
  EXPECT_EQ(Classifier::load(here / "my_network.safetensors").evaluate(here / "data").accuracy(),
            1);

  const Outcome missing = Process({example("my_network"), "nowhere"}, here.path()).finish();
  EXPECT_EQ(missing.status, 1);
  EXPECT_THAT(missing.err, HasSubstr("nowhere"));
}

TEST(FindDefects, ScoresAFlawAboveNewNoise) {
  const Scratch here;
  manual_seed(0);
  nn::save_tensors(here / "weights", nn::create_model("mobilenet_small")->state());
  for (int i = 0; i < 2; ++i) put_png(here / fmt::format("good/{}.png", i), shade(0, i));
  put_png(here / "new/fine.png", shade(0, 9));
  put_png(here / "new/flawed.png", square_image(0));
  std::istringstream lines(output_of(
      {example("find_defects"), "mobilenet_small", "weights", "good", "maps", "new"}, here.path()));
  double fine = 0;
  double flawed = 0;
  std::string path;
  lines >> fine >> path >> path >> flawed >> path >> path;
  EXPECT_GT(flawed, 2 * fine);
  EXPECT_EQ(data::read_image(here / path).size(), Size2d(16));
}

TEST(Retrain, LearnsANewClassWhileThePreviousNetworkPredicts) {
  const Scratch here;
  EXPECT_THAT(output_of({example("retrain_host")}, here.path()),
              ::testing::MatchesRegex("accuracy 1.00\n"
                                      "a crack is (clean|scratched)\n"
                                      "0 mistakes in [0-9]+ frames while retraining\n"
                                      "accuracy 1.00\n"
                                      "a crack is now cracked\n"));
}

}  // namespace
}  // namespace linnet::fixtures
