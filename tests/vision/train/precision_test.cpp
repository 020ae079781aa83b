#include "core/internal/precision.h"
#include "tests/vision/train/fixtures.h"
#include "vision/train/src/precision_option.h"

namespace linnet::fixtures {
namespace {

TEST(PrecisionOption, FollowsTheCallerThenTheCheckpointThenTheCpu) {
  const auto settled = [](TrainOptions options, Json stored, Precision fastest = Precision::Int16) {
    if (!stored.is_null()) training::take_stored_precision(options, stored);
    training::settle_precision(options, fastest);
    EXPECT_EQ(options.mixed_precision, options.precision != "fp32");
    return options.precision.value();
  };
  EXPECT_EQ(settled({}, {}), "int16");
  EXPECT_EQ(settled({.mixed_precision = true}, {}), "int16");
  EXPECT_EQ(settled({.mixed_precision = false}, {}), "fp32");
  EXPECT_EQ(settled({}, {}, Precision::Float32), "fp32");
  EXPECT_EQ(settled({.mixed_precision = true}, {}, Precision::Float32), "bf16");

  const Json unnamed_mixed = {{"mixed_precision", true}};
  const Json unnamed_plain = {{"mixed_precision", false}};
  EXPECT_EQ(settled({}, unnamed_mixed), "bf16");
  EXPECT_EQ(settled({.mixed_precision = true}, unnamed_mixed), "bf16");
  EXPECT_EQ(settled({.mixed_precision = false}, unnamed_mixed), "fp32");
  EXPECT_EQ(settled({}, unnamed_plain), "fp32");
  EXPECT_EQ(settled({.mixed_precision = true}, unnamed_plain), "int16");
  EXPECT_EQ(settled({.precision = "auto"}, unnamed_plain), "int16");
  EXPECT_EQ(settled({.precision = "bf16"}, unnamed_plain), "bf16");
}

TEST(PrecisionOption, Int16LearnsAndAResumeKeepsIt) {
  const Scratch scratch;
  const auto options_for = [](const std::string& precision, const fs::path& out) {
    TrainOptions options = tiny_run(out);
    manual_seed(0);
    options.network = std::make_shared<nn::Sequential>(
        nn::Conv2d(1, 96, 3), nn::ReLU(), nn::Conv2d(96, 96, 1), nn::BatchNorm(96), nn::ReLU(),
        nn::GlobalAvgPool(), nn::Linear(96, 2));
    options.mixed_precision.reset();
    if (!precision.empty()) options.precision = precision;
    return options;
  };
  const double exact = Trainer(shades(40), options_for("fp32", {})).run().epochs[0].train_loss;
  const TrainResult rounded = Trainer(shades(40), options_for("int16", scratch.path())).run();
  EXPECT_EQ(rounded.evaluation.accuracy(), 1);
  EXPECT_EQ(rounded.epochs[0].train_loss != exact, has_int16_products());
  EXPECT_NEAR(rounded.epochs[0].train_loss, exact, 1e-3);

  TrainOptions again = options_for("", scratch.path());
  again.resume = true;
  EXPECT_EQ(Trainer(shades(40), again).options().precision, "int16");
  again.precision = "int16";
  again.mixed_precision = false;
  EXPECT_THAT([&] { Trainer(shades(40), again); },
              throws_with("precision is int16, but mixed_precision is false"));
}

}  // namespace
}  // namespace linnet::fixtures
