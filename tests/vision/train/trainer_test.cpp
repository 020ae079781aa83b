#include <atomic>
#include <cmath>

#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {
namespace {

TEST(Trainer, TrainsOnesOwnNetworkAndDatasetWithoutAFolder) {
  TrainOptions options = tiny_run();
  std::vector<std::int64_t> steps;
  std::atomic<int> transformed = 0;
  options.on_step = [&](const StepReport& report) { steps.push_back(report.step); };
  options.transform = [&](data::Image&, Generator&) { ++transformed; };
  Trainer trainer(shades(40), options);
  const TrainResult result = trainer.run();

  EXPECT_TRUE(result.finished);
  EXPECT_THAT(steps, ::testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
  EXPECT_GE(transformed, 3 * 32);
  ASSERT_EQ(result.epochs.size(), 3);
  EXPECT_LT(result.epochs[2].train_loss, result.epochs[0].train_loss);
  EXPECT_EQ(result.evaluation.images.size(), 8);
  EXPECT_EQ(result.evaluation.accuracy(), 1);
  EXPECT_EQ(trainer.classifier().predict(shade(1, 99)).label, "light");
}

TEST(Trainer, TakesTheSameStepsAsALoopWrittenOut) {
  TrainOptions options = tiny_run();
  options.mixed_precision = false;
  options.seed = 5;
  Trainer trainer(shades(40), options);
  trainer.run();

  const auto network = tiny_net();
  manual_seed(5);
  data::Loader loader(
      trainer.data().train,
      {.batch_size = 8, .shuffle = true, .augment = data::Augment::Flips, .seed = 5});
  nn::AdamW optimizer(nn::weight_decay_groups(network->parameters()), {.weight_decay = 0.05});
  const nn::CosineSchedule schedule{.lr = 0.1, .steps = 12, .warmup_steps = 1};
  for (int step = 0; step < 12;) {
    for (const data::Batch& batch : loader) {
      optimizer.set_lr(schedule(step++));
      optimizer.zero_grad();
      cross_entropy((*network)(batch.images), batch.labels, {.label_smoothing = 0.1}).backward();
      optimizer.step();
    }
  }
  for (const auto& [name, parameter] : network->named_parameters()) {
    EXPECT_EQ(parameter.to_vector<float>(), options.network->state()[name].to_vector<float>())
        << name;
  }
}

TEST(Trainer, MeasuresBatchStatisticsAfterAShortRunAndWithoutRandomCrops) {
  for (const data::Augment augment : {data::Augment::None, data::Augment::Photo}) {
    const auto network = tiny_net();
    Trainer trainer(shades(16), shades(4, 100),
                    {.network = network, .augment = augment, .epochs = 1, .batch_size = 8});
    trainer.run();

    const data::Batch all = *data::Loader(trainer.data().train, {.batch_size = 16}).begin();
    const std::vector<float> means = mean(network->conv(all.images), {0, 2, 3}).to_vector<float>();
    EXPECT_THAT(network->norm.running_mean().to_vector<float>(),
                ::testing::Pointwise(::testing::FloatNear(1e-5), means));
    EXPECT_EQ(network->norm.momentum(), 0.1);
  }
}

TEST(Trainer, ReportsAnImageThatVanishesBeforeBatchStatisticsAreMeasured) {
  std::atomic<bool> gone = false;
  data::Source source{.classes = {"dark", "light"}, .read = [&](std::int64_t index) {
                        if (gone && index == 3) throw Error("gone");
                        return shade(index % 2, index);
                      }};
  for (std::int64_t index = 0; index < 16; ++index) source.labels.push_back(index % 2);
  Trainer trainer(data::Dataset(source), shades(4, 100),
                  {.network = tiny_net(),
                   .augment = data::Augment::Photo,
                   .epochs = 1,
                   .batch_size = 8,
                   .on_step = [&](const StepReport& at) { gone = at.step == at.steps; }});
  EXPECT_EQ(trainer.run().skipped.size(), 1);
}

TEST(Trainer, TrainsOn101ImagesAtBatch10) {
  const auto network =
      std::make_shared<nn::Sequential>(nn::GlobalAvgPool(), nn::BatchNorm(1), nn::Linear(1, 2));
  Trainer trainer(shades(101), shades(4, 200), {.network = network, .epochs = 1, .batch_size = 10});
  EXPECT_TRUE(trainer.run().finished);
}

TEST(Trainer, TrainsAFloat64Network) {
  const TrainOptions options = tiny_run();
  options.network->to(DType::Float64);
  EXPECT_EQ(Trainer(shades(40), options).run().evaluation.accuracy(), 1);
}

TEST(Trainer, FreezesAllButTheClassifierForTheRunOnly) {
  TrainOptions options = tiny_run();
  options.freeze_backbone = true;
  Trainer(shades(40), options).run();

  const nn::TensorMap before = tiny_net()->state();
  for (const auto& [name, tensor] : options.network->state()) {
    EXPECT_EQ(tensor.to_vector<double>() != before.at(name).to_vector<double>(),
              name.starts_with("head."))
        << name;
  }
  for (const Tensor& parameter : options.network->parameters())
    EXPECT_TRUE(parameter.requires_grad());
}

TEST(Trainer, KeepsTheBestEpochBesideTheLast) {
  const Scratch scratch;
  TrainOptions options = tiny_run(scratch.path());
  const auto network = tiny_net();
  options.network = network;
  options.epochs = 4;
  std::vector<std::string> files;
  options.on_epoch = [&](const EpochReport& report) {
    files.push_back(contents(scratch / "model.safetensors"));
    // Makes the last epoch a bad one.
    if (report.epoch == 3) network->head.weight().detach().mul_(-10);
  };
  const TrainResult result = Trainer(shades(40), options).run();

  ASSERT_LT(result.epochs[3].balanced_accuracy, result.epochs[2].balanced_accuracy);
  EXPECT_EQ(result.best_epoch, 3);
  EXPECT_EQ(contents(scratch / "best.safetensors"), files[2]);
  EXPECT_TRUE(same_values(result.best_state, nn::load_tensors(scratch / "best.safetensors")));
  EXPECT_TRUE(same_values(network->state(), nn::load_tensors(scratch / "model.safetensors")));

  // The report is of the best epoch, and a resume has to measure that again.
  const std::string page = contents(scratch / "report.html");
  EXPECT_THAT(page, ::testing::HasSubstr("best epoch 3 of 4"));
  EXPECT_THAT(page, ::testing::HasSubstr(
                        "<b>100.00%</b>accuracy<br>95% interval: 67.56% to 100.00%</div>"));
  options.resume = true;
  EXPECT_EQ(Trainer(shades(40), options).run().best_scores.loss, result.epochs[2].validation_loss);
  EXPECT_EQ(contents(scratch / "report.html"), page);
}

TEST(Trainer, PatienceEndsARunThatOnlyEqualsItsBestScore) {
  TrainOptions options = tiny_run();
  options.epochs = 30;
  options.patience = 2;
  const TrainResult result = Trainer(shades(40), options).run();
  EXPECT_TRUE(result.finished);
  const auto first_perfect = std::ranges::find(result.epochs, 1.0, &EpochReport::balanced_accuracy);
  EXPECT_EQ(result.epochs.end() - first_perfect, 3);
}

TEST(Trainer, LeavesAFrozenBlockInEvaluationMode) {
  for (const bool in_evaluation : {true, false}) {
    TrainOptions options = tiny_run();
    nn::BatchNorm& norm = static_cast<TinyNet&>(*options.network).norm;
    norm.set_requires_grad(false);
    norm.train(!in_evaluation);
    Trainer(shades(40), options).run();
    EXPECT_EQ(max(abs(norm.running_mean())).item<double>() == 0, in_evaluation);
  }
}

TEST(Trainer, MatchesTheClassesOfTwoSetsByName) {
  const data::Dataset held_out({"Light", "dark"}, {shade(1, 90), shade(0, 90)}, {0, 1});
  EXPECT_EQ(Trainer(shades(32), held_out, tiny_run()).run().evaluation.accuracy(), 1);
}

TEST(Trainer, GoesOnPastAnImageThatCannotBeRead) {
  data::Source source{.classes = {"dark", "light"}, .cache_bytes = 0};
  std::atomic<bool> broken = false;
  source.read = [&](std::int64_t index) {
    if (broken && index == 5) throw Error("unplugged");
    return shade(index % 2, index);
  };
  for (int index = 0; index < 32; ++index) source.labels.push_back(index % 2);
  TrainOptions options = tiny_run();
  options.on_epoch = [&](const EpochReport&) { broken = true; };
  const TrainResult result = Trainer(data::Dataset(source), shades(4, 100), options).run();

  EXPECT_TRUE(result.finished);
  ASSERT_EQ(result.skipped.size(), 1);
  EXPECT_THAT(result.skipped[0].cause, ::testing::HasSubstr("unplugged"));
}

TEST(Trainer, DefaultsFollowTheData) {
  const Trainer few(shades(40), {.network = tiny_net()});
  EXPECT_EQ(few.options().batch_size, 32);
  EXPECT_EQ(few.options().lr, 0.005);
  const Trainer many(shades(5000), shades(2, 5000), {.network = tiny_net()});
  EXPECT_EQ(many.options().batch_size, 128);
  EXPECT_EQ(many.options().lr, 0.01);
}

TEST(Trainer, RefusesBadOptions) {
  const auto with = [](const TrainOptions& options) {
    return [=] { Trainer(shades(40), options); };
  };
  EXPECT_THAT(with({.epochs = -1}), throws_with("epochs is -1"));
  EXPECT_THAT(with({.batch_size = -2}), throws_with("batch_size is -2"));
  EXPECT_THAT(with({.lr = std::nan("")}), throws_with("lr is nan"));
  EXPECT_THAT(with({.label_smoothing = 2}), throws_with("label_smoothing is 2"));
  EXPECT_THAT(with({.resume = true}), throws_with("output folder"));
  EXPECT_THAT(with({.freeze_backbone = true}), throws_with("needs weights"));
  EXPECT_THAT(with({.model = "vgg"}), throws_with("vgg", "resnet18"));
  EXPECT_THAT(with({.model = "resnet18", .network = tiny_net()}), throws_with("not both"));
  EXPECT_THAT([] { Trainer(shades(40), {.network = tiny_net(3)}).run(); },
              throws_with("2 classes"));
}

TEST(Report, KeepsNamesAsTextAndLoadsNothing) {
  const Scratch scratch;
  // Each held-out image is labelled wrongly, so that all of them are shown.
  const std::vector<std::string> classes = {"<img src=x>", "\"b\" & 'c'"};
  const data::Dataset train(classes, {shade(0, 0), shade(1, 0), shade(0, 1), shade(1, 1)},
                            {0, 1, 0, 1});
  const data::Dataset held_out(
      data::Source{.classes = classes,
                   .labels = {1, 0},
                   .read = [](std::int64_t index) { return shade(index, 9); },
                   .names = {"<script>.png", "\" onload=\"x"}});
  TrainOptions options = tiny_run(scratch.path());
  options.epochs = 8;
  ASSERT_EQ(Trainer(train, held_out, options).run().evaluation.mistakes().size(), 2);

  const std::string page = contents(scratch / "report.html");
  for (const char* absent : {"<script", "<img src=x", "\" onload", "http", "nan"}) {
    EXPECT_EQ(page.find(absent), std::string::npos) << absent;
  }
  for (const char* present : {"&#60;img src=x&#62;", "&#34;b&#34; &#38; &#39;c&#39;", "<polyline",
                              "&#60;script&#62;.png", "data:image/jpeg;base64,/9j/"}) {
    EXPECT_NE(page.find(present), std::string::npos) << present;
  }
}

TEST(Trainer, MixedPrecisionLearnsWithFloat32Weights) {
  const auto train = [](bool mixed) {
    TrainOptions options = tiny_run();
    options.network = std::make_shared<nn::Sequential>(
        nn::Conv2d(1, 8, 3), nn::BatchNorm(8), nn::ReLU(), nn::GlobalAvgPool(), nn::Linear(8, 2));
    options.mixed_precision = mixed;
    if (mixed) options.precision = "bf16";
    return Trainer(shades(40), options).run();
  };
  const TrainResult exact = train(false);
  const TrainResult mixed = train(true);
  EXPECT_EQ(mixed.evaluation.accuracy(), 1);
  EXPECT_NE(mixed.epochs[0].train_loss, exact.epochs[0].train_loss);
  EXPECT_NEAR(mixed.epochs[0].train_loss, exact.epochs[0].train_loss, 0.01);
  EXPECT_EQ(mixed.best_state.at("0.weight").dtype(), DType::Float32);
  EXPECT_FALSE(mixed_precision_enabled());
}

}  // namespace
}  // namespace linnet::fixtures
