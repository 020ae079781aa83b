#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using data::TargetKind;

std::string summary_of(const Recipe& r) {
  return fmt::format("{} {}: {} x {}{}, {} {} {:.3g} x {:.3g} after {}, decay {}, {}{}{}",
                     r.task->name(), r.model, r.epochs, r.batch_size, r.even_batches ? " even" : "",
                     r.optimizer, r.schedule, r.lr, r.head_lr_scale, r.warmup_steps, r.weight_decay,
                     to_string(r.augment), r.freeze_early_stages ? ", freezing" : "",
                     r.whiten ? ", whitening" : "");
}

data::Dataset data_of(TargetKind kind) {
  return kind == TargetKind::Label ? shades(40) : squares(kind);
}

TEST(Options, EachTaskHasItsDefaultsFromScratch) {
  const auto defaults = [](TargetKind kind) {
    return summary_of(Trainer(data_of(kind)).options());
  };
  EXPECT_EQ(
      defaults(TargetKind::Label),
      "classify mobilenet_small: 10 x 32 even, adamw cosine 0.005 x 1 after 1, decay 0.05, shifts");
  EXPECT_EQ(defaults(TargetKind::Tags),
            "multilabel mobilenet_small: 30 x 8 even, adamw cosine 0.0025 x 1 after 12, decay "
            "0.05, none");
  EXPECT_EQ(
      defaults(TargetKind::Values),
      "regress mobilenet_small: 30 x 8 even, adamw cosine 0.0025 x 1 after 12, decay 0.05, none");
  EXPECT_EQ(
      defaults(TargetKind::Mask),
      "segment mobilenet_small: 100 x 8 even, adamw cosine 0.005 x 1 after 40, decay 0.05, jitter");
  EXPECT_EQ(defaults(TargetKind::Boxes),
            "detect mobilenet_small: 150 x 4 even, adamw cosine 0.00354 x 1 after 120, decay 0.05, "
            "jitter");
  EXPECT_EQ(summary_of(Trainer(shades(40), {.model = "mobilenet_tiny"}).options()),
            "classify mobilenet_tiny: 10 x 32 even, muon cosine 0.005 x 1 after 1, decay 0.05, "
            "shifts, whitening");
  const Recipe recipe = Trainer(shades(40)).options();
  EXPECT_EQ(recipe.precision, to_string(fastest_precision()));
  EXPECT_EQ(recipe.mixed_precision, recipe.precision != "fp32");
  EXPECT_EQ(recipe.mixup + recipe.cutmix + recipe.ema + recipe.clip, 0);
  EXPECT_EQ(recipe.cache_bytes, data::default_cache_bytes());
}

TEST(Options, EachTaskHasItsLearningRatesForPublishedWeights) {
  const Scratch scratch;
  const nn::TensorMap state = nn::create_model("mobilenetv2_050", {.classes = 2})->state();
  for (const auto& [name, tensor] : state) {
    if (tensor.dim() > 1) tensor.detach().fill_(0.1);
  }
  nn::save_tensors(scratch / "weights", state);
  const auto rates = [&](TargetKind kind) {
    const Recipe r =
        Trainer(data_of(kind),
                {.model = "mobilenetv2_050", .weights = scratch / "weights", .batch_size = 32})
            .options();
    return fmt::format("{:.3g} and {:.3g}{}", r.lr, r.lr * r.head_lr_scale,
                       r.freeze_early_stages ? ", freezing" : "");
  };
  EXPECT_EQ(rates(TargetKind::Label), "0.00042 and 0.003, freezing");
  EXPECT_EQ(rates(TargetKind::Tags), "0.0025 and 0.003");
  EXPECT_EQ(rates(TargetKind::Values), "0.0025 and 0.003");
  EXPECT_EQ(rates(TargetKind::Mask), "0.004 and 0.01");
  EXPECT_EQ(rates(TargetKind::Boxes), "0.003 and 0.01");
}

TEST(Options, ADetectorSeesMosaicsForFourFifthsOfItsEpochs) {
  const auto most_boxes = [](std::optional<std::int64_t> mosaic_epochs) {
    std::vector<double> most(5);
    TrainOptions options = squares_run(TargetKind::Boxes);
    options.epochs = 5;
    options.augment = data::Augment::Jitter;
    options.mosaic_epochs = mosaic_epochs;
    options.step = [&](TrainStep& step) {
      const Tensor counts = sum(abs(select(step.batch.labels, 2, 5)), 1);
      most[step.epoch] = std::max(most[step.epoch], max(counts).item<double>());
      step.backward(step.loss(step.forward()));
    };
    Trainer(squares(TargetKind::Boxes), options).run();
    return most;
  };
  using ::testing::Gt;
  EXPECT_THAT(most_boxes({}), ::testing::ElementsAre(Gt(1), Gt(1), Gt(1), Gt(1), 1));
  EXPECT_THAT(most_boxes(0), ::testing::Each(1));
}

TEST(Options, OneThatIsSetToItsDefaultIsStillObeyed) {
  const Scratch scratch;
  const TrainOptions first = {.model = "mobilenet_tiny",
                              .preprocessing = {.interpolation = data::Interpolation::Bilinear}};
  Trainer(shades(40), first).predictor().save(scratch / "bilinear");
  const auto filter_with = [&](const data::Preprocessing& asked) {
    return Trainer(shades(40), {.weights = scratch / "bilinear", .preprocessing = asked})
        .options()
        .preprocessing.filter();
  };
  EXPECT_EQ(filter_with({}), data::Interpolation::Bilinear);
  EXPECT_EQ(filter_with({.interpolation = data::Interpolation::Bicubic}),
            data::Interpolation::Bicubic);
}

TEST(Options, OneThatWouldDoNothingIsRefused) {
  EXPECT_THAT([] { Trainer(squares(TargetKind::Tags), {.label_smoothing = 0.1}); },
              throws_with("multilabel", "does not smooth"));
  TrainOptions options = tiny_run();
  options.weight_decay = 0.1;
  options.make_optimizer = [](const auto& groups) { return std::make_unique<nn::SGD>(groups); };
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("weight_decay", "not both"));
  EXPECT_THAT([] { Trainer(squares(TargetKind::Mask), {.cutmix = 1}); },
              throws_with("cutmix", "whole image"));
  EXPECT_THAT([] { Trainer(shades(40), {.warmup_steps = 10}); },
              throws_with("warmup_steps is 10", "10 updates"));
}

TEST(Options, AreSetFromTextAndCheckedInTheSameWay) {
  const auto set = [](TrainOptions& options, const std::string& flag, const std::string& text) {
    const std::vector specs = train_option_specs();
    std::ranges::find(specs, flag, &OptionSpec<TrainOptions>::flag)->set(options, text);
  };
  TrainOptions options;
  set(options, "cache-mib", "3");
  set(options, "ema", "0.99");
  set(options, "balance", "false");
  set(options, "augment", "photo");
  EXPECT_EQ(options.cache_bytes, 3 << 20);
  EXPECT_EQ(options.ema, 0.99);
  EXPECT_EQ(options.balance, false);
  EXPECT_EQ(options.augment, data::Augment::Photo);
  for (const char* text : {"0", "1.5", "x", "3 "}) {
    EXPECT_THAT([&] { set(options, "accumulate", text); },
                throws_with("not a whole number from 1"));
  }
  EXPECT_THAT([] { Trainer(shades(40), {.accumulate = 0}); },
              throws_with("accumulate is 0", "a whole number from 1"));
  EXPECT_THAT([] { Trainer(shades(40), {.ema = NAN}); }, throws_with("ema is nan"));
}

}  // namespace
}  // namespace linnet::fixtures
