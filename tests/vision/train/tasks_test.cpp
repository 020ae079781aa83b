#include "tests/vision/train/task_fixtures.h"
#include "vision/tasks/common.h"
#include "vision/tasks/detect/average_precision.h"

namespace linnet::fixtures {
namespace {

using data::TargetKind;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Table = std::vector<std::vector<double>>;

TaskScores summary_of(const std::string& task, const Table& truths, const Table& measured,
                      const ModelInfo& info = {}) {
  const data::Dataset dataset({.classes = std::vector<std::string>(truths[0].size()),
                               .read = [](std::int64_t) { return data::Image(); },
                               .target_kind = find_task(task)->target_kind(),
                               .values = truths,
                               .read_mask = [](std::int64_t) { return data::Image(); }});
  TaskScores scores;
  for (const auto& row : measured) scores.images.push_back({std::ssize(scores.images), "", row});
  find_task(task)->summarise(scores, dataset, info);
  return scores;
}

// scikit-learn 1.9 gave the expected values of these three, for the classes that have true
// examples.
TEST(Metrics, OfRegression) {
  const TaskScores scores = summary_of("regress", {{3, 1}, {-0.5, 1}, {2, 1}, {7, 1}},
                                       {{2.5, 1}, {0, 1}, {2, 1}, {8, 2}});
  EXPECT_NEAR(scores.metric("r2"), 0.4743040685, 1e-9);
  EXPECT_NEAR(scores.metric("mae"), 0.375, 1e-9);
  EXPECT_NEAR(scores.metric("rmse"), 0.5561862178, 1e-9);
  EXPECT_EQ(scores.mistakes().at(0).index, 3);
}

TEST(Metrics, OfTagsHaveTiesAndLeaveOutAnAbsentTag) {
  const Table truths = {{0, 1, 0}, {0, 0, 0}, {1, 1, 0}, {1, 0, 0}};
  const Table chances = {{0.1, 0.5, 0.9}, {0.4, 0.5, 0.1}, {0.35, 0.5, 0.1}, {0.8, 0.1, 0.1}};
  const TaskScores tuned = summary_of("multilabel", truths, chances);
  EXPECT_NEAR(tuned.metric("mean_ap"), 0.75, 1e-9);
  EXPECT_NEAR(tuned.metric("f1"), 0.8, 1e-9);
  EXPECT_THAT(tuned.thresholds, ::testing::Pointwise(DoubleNear(1e-9), {0.225, 0.3, 0.5}));
  EXPECT_NEAR(
      summary_of("multilabel", truths, chances, {.thresholds = {0.5, 0.5, 0.5}}).metric("f1"),
      0.7333333333, 1e-9);
}

TEST(Metrics, OfMasksPoolThePixelsAndLeaveOutAnAbsentClass) {
  // True 0 0 0 1 and 0 1, predicted as 0 0 1 1 and 0 0.
  const TaskScores scores = summary_of("segment", {{3, 1, 0}, {1, 1, 0}},
                                       {{2, 3, 2, 1, 1, 2, 0, 0, 0}, {1, 1, 2, 0, 1, 0, 0, 0, 0}});
  EXPECT_NEAR(scores.metric("mean_iou"), 0.4666666667, 1e-9);
  EXPECT_NEAR(scores.metric("pixel_accuracy"), 0.6666666667, 1e-9);
  // One of four pixels of the first class is taken for the absent one.
  EXPECT_EQ(summary_of("segment", {{4, 2, 0}}, {{3, 4, 3, 2, 2, 2, 0, 0, 1}}).metric("mean_iou"),
            (0.75 + 1) / 2);
}

TEST(Metrics, TheSignTestIsTheTailOfABinomial) {
  EXPECT_DOUBLE_EQ(sign_test(0, 0), 1);
  EXPECT_NEAR(sign_test(4, 0), 1.0 / 16, 1e-12);
  EXPECT_NEAR(sign_test(8, 2), 56.0 / 1024, 1e-12);
  EXPECT_NEAR(sign_test(5001, 5000), 0.5, 1e-6);
}

TEST(Metrics, AnImageCountsOnlyForTheClassesWhoseResultChanged) {
  const auto gains = [](const char* task, const ImageScore& before, const ImageScore& after) {
    return std::vector{find_task(task)->class_gain(before, after, 0, {0.5, 0.5}),
                       find_task(task)->class_gain(before, after, 1, {0.5, 0.5})};
  };
  EXPECT_THAT(gains("multilabel", {.values = {0.9, 0.6}}, {.values = {0.8, 0.25}, .error = 0.75}),
              ElementsAre(0, -0.75));
  EXPECT_THAT(gains("segment", {.values = {2, 4, 2, 3, 3, 3}}, {.values = {4, 4, 5, 3, 3, 3}}),
              ElementsAre(1, 0));
  EXPECT_THAT(gains("detect", {.values = detect::to_values({{0, 0.9, 1}, {1, 0.6, 1}})},
                    {.values = detect::to_values({{0, 0.7, 1}, {1, 0.4, 1}, {1, 0.8, 0}})}),
              ElementsAre(0, -2));
}

class EveryTask : public ::testing::TestWithParam<TargetKind> {};
INSTANTIATE_TEST_SUITE_P(Tasks, EveryTask,
                         ::testing::Values(TargetKind::Tags, TargetKind::Values, TargetKind::Mask,
                                           TargetKind::Boxes));

TEST_P(EveryTask, LearnsAndResumesToTheSameBits) {
  const Scratch scratch;
  const TargetKind kind = GetParam();
  Trainer whole(squares(kind), squares_run(kind, scratch / "whole"));
  const TrainResult result = whole.run();
  EXPECT_GT(result.best_scores.metrics.at(kind == TargetKind::Boxes ? 1 : 0).value, 0.85);
  EXPECT_THAT([&] { whole.classifier(); }, throws_with("takes a Predictor"));

  for (const std::int64_t last : {6, 20, 0}) {
    TrainOptions options = squares_run(kind, scratch / "parts");
    options.resume = true;
    options.on_step = [&](const StepReport& report, Trainer& trainer) {
      if (report.step == last) trainer.request_stop();
    };
    EXPECT_EQ(Trainer(squares(kind), options).run().finished, last == 0);
  }
  for (const char* file : {"model.safetensors", "best.safetensors"}) {
    EXPECT_EQ(contents(scratch / "parts" / file), contents(scratch / "whole" / file)) << file;
  }

  const LoadOptions own = {.network = squares_run(kind).network};
  const Predictor best = Predictor::load(scratch / "whole/best.safetensors", own);
  EXPECT_EQ(best.info().thresholds, result.best_scores.thresholds);
  EXPECT_EQ(best.evaluate(whole.data().validation).metrics.at(1).value,
            result.best_scores.metrics[1].value);
  EXPECT_THAT([&] { Classifier::load(scratch / "whole/best.safetensors", own); },
              throws_with("Predictor"));
  EXPECT_THAT(contents(scratch / "whole/report.html"),
              HasSubstr(kind == TargetKind::Mask     ? "Worst masks"
                        : kind == TargetKind::Values ? "predicted against true"
                                                     : "Precision against recall"));
}

TEST_P(EveryTask, TrainsInBfloat16OnABuiltInModelAndThenItsHeadAlone) {
  const Scratch scratch;
  const TargetKind kind = GetParam();
  Trainer(squares(kind, 10),
          {.model = "mobilenet_tiny", .epochs = 1, .out = scratch / "a", .mixed_precision = true})
      .run();
  const nn::TensorMap before = nn::load_tensors(scratch / "a/model.safetensors");
  Trainer frozen(
      squares(kind, 10),
      {.weights = scratch / "a/model.safetensors", .freeze_backbone = true, .epochs = 2});
  EXPECT_TRUE(same_values(frozen.predictor().network().state(), before));
  frozen.run();
  int changed = 0;
  for (const auto& [name, value] : frozen.predictor().network().state()) {
    if (same_values({{name, value}}, {{name, before.at(name)}})) continue;
    EXPECT_TRUE(name.starts_with("classifier.") || name.starts_with("decoder.")) << name;
    ++changed;
  }
  EXPECT_GT(changed, 0);

  const Trainer other(shades(10), {.weights = scratch / "a/model.safetensors"});
  const std::string stem =
      before.contains("conv_stem.weight") ? "conv_stem.weight" : "backbone.conv_stem.weight";
  const nn::TensorMap state = other.classifier().network().state();
  EXPECT_TRUE(allclose(state.at("conv_stem.weight"), before.at(stem)));
  EXPECT_EQ(sum(abs(state.at("classifier.weight"))).item<double>(), 0);
}

TEST(Regress, PredictsInTheUsersUnits) {
  TrainOptions options = squares_run(TargetKind::Values);
  options.epochs = 20;
  Trainer trainer(squares(TargetKind::Values), options);
  trainer.run();
  EXPECT_THAT(trainer.predictor().captured().predict(square_image(103)).values,
              ElementsAre(DoubleNear(1150, 25)));
}

/// Calls a pixel light if it is, and notes the largest input.
struct Brightness : nn::Module {
  Tensor forward(const Tensor& x) override {
    most = std::max(most, x.numel());
    return cat({1 - x, x}, 1);
  }
  std::int64_t most = 0;
};

TEST(Segment, TilesLeaveNoSeamAndAreUsedOnlyIfTrainedOnOrAskedFor) {
  const auto network = std::make_shared<Brightness>();
  const auto predictor = [&](data::Resize resize) {
    return Predictor(network, {.classes = {"dark", "light"},
                               .preprocessing = {.size = 16, .resize = resize},
                               .task = "segment",
                               .median_image = 16,
                               .largest_image = 20});
  };
  data::Image image({53, 101}, 1);
  data::Image expected = image;
  Generator generator(1);
  for (std::size_t at = 0; at < image.values().size(); ++at) {
    expected.values()[at] = generator.below(2);
    image.values()[at] = 50 + 150 * expected.values()[at];
  }
  for (const data::Resize resize : {data::Resize::Squash, data::Resize::Pad, data::Resize::Tile}) {
    EXPECT_TRUE(predictor(resize).predict(image, {.tiles = true}).mask == expected);
    const TaskPrediction plain = predictor(resize).predict(image);
    EXPECT_EQ(plain.mask == expected, resize == data::Resize::Tile) << to_string(resize);
    EXPECT_EQ(plain.warnings.empty(), resize == data::Resize::Tile) << to_string(resize);
  }
  EXPECT_EQ(network->most, 16 * 16);
  EXPECT_FALSE(predictor(data::Resize::Tile).predict(image, {.tiles = false}).mask == expected);
  const data::Dataset dataset({.classes = {"dark", "light"},
                               .read = [&](std::int64_t) { return image; },
                               .names = {"large"},
                               .target_kind = TargetKind::Mask,
                               .read_mask = [&](std::int64_t) { return expected; }});
  const auto iou = [&](data::Resize resize, std::optional<bool> tiles) {
    return predictor(resize).evaluate(dataset, {.tiles = tiles}).metric("mean_iou");
  };
  EXPECT_EQ(iou(data::Resize::Squash, true), 1);
  EXPECT_EQ(iou(data::Resize::Tile, {}), 1);
  EXPECT_LT(iou(data::Resize::Squash, {}), 0.5);
  EXPECT_EQ(iou(data::Resize::Tile, false), iou(data::Resize::Squash, {}));
  EXPECT_TRUE(
      predictor(data::Resize::Squash).predict(image, {.threshold = 0.9, .tiles = true}).mask ==
      data::Image(image.size(), 1));

  data::Image wide({8, 32}, 1);
  std::fill_n(wide.values().begin(), 4 * 32, 255);
  const data::Image mask = predictor(data::Resize::Pad).predict(wide).mask;
  EXPECT_THAT((std::vector{mask.values()[32 + 5], mask.values()[3 * 32], mask.values()[4 * 32]}),
              ElementsAre(1, 1, 0));
}

/// Predicts the logarithm.
struct LogTask : Task {
  std::string name() const override { return "log"; }
  TargetKind target_kind() const override { return TargetKind::Values; }
  Tensor loss(const Tensor& outputs, const Tensor& targets,
              const TaskModel& /*model*/) const override {
    return mse_loss(outputs, 10 * log(targets / 1000));
  }
  void summarise(TaskScores& scores, const data::Dataset& /*dataset*/,
                 const ModelInfo& /*info*/) const override {
    scores.metrics = {{"fit", -scores.loss}};
  }
};

TEST(OwnParts, ATaskKeepsEverythingElse) {
  const Scratch scratch;
  TrainOptions options = squares_run(TargetKind::Values, scratch.path());
  options.task = std::make_shared<LogTask>();
  EXPECT_GT(Trainer(squares(TargetKind::Values), options).run().evaluation.metric("fit"), -0.05);
  EXPECT_THAT(contents(scratch / "metrics.jsonl"), HasSubstr("\"fit\":"));
  LoadOptions load = {.network = tiny_net(1)};
  EXPECT_THAT([&] { Predictor::load(scratch / "model.safetensors", load); }, throws_with("'log'"));
  load.task = options.task;
  EXPECT_NEAR(
      Predictor::load(scratch / "model.safetensors", load).predict(square_image(103)).values.at(0),
      1.4, 0.3);
}

TEST(OwnParts, ALossAMetricAndAnOptimizerEachReplaceJustThat) {
  const Scratch scratch;
  TrainOptions options = tiny_run(scratch.path());
  options.loss = [](const Tensor& logits, const Tensor& labels) {
    return cross_entropy(logits, 1 - labels);
  };
  options.metric = {"rising",
                    [calls = 0](const Tensor& logits, const Tensor& labels) mutable {
                      EXPECT_EQ(logits.shape(), (Shape{8, 2}));
                      EXPECT_EQ(sum(labels).item<int>(), 4);
                      return ++calls;
                    },
                    /*lower_is_better=*/true};
  options.make_optimizer = [](const auto& groups) {
    return std::make_unique<nn::SGD>(groups, nn::SGDOptions{.momentum = 0.9});
  };
  const TrainResult result = Trainer(shades(40), options).run();
  EXPECT_EQ(result.evaluation.accuracy(), 0);
  EXPECT_LT(result.evaluation.loss, 0.5);
  EXPECT_EQ(result.best_epoch, 1);
  EXPECT_EQ(result.evaluation.metric("rising"), 3);
  EXPECT_THAT(contents(scratch / "checkpoint.safetensors"), HasSubstr("momentum"));

  options = tiny_run(scratch.path());
  options.resume = true;
  EXPECT_THAT([&] { Trainer(shades(40), options); },
              throws_with("own_loss", "own_metric", "own_optimizer"));
}

TEST(OwnParts, APretrainedNetworkGetsTheFineTuningRateHoweverItComes) {
  const Scratch scratch;
  const auto model = [] { return std::shared_ptr(nn::create_model("mobilenet_tiny", {2, 1})); };
  const nn::TensorMap weights = model()->state();
  nn::save_tensors(scratch / "weights", weights);
  const auto rate = [](const TrainOptions& options) {
    return Trainer(shades(10), options).options().lr;
  };
  const double tuned = rate({.model = "mobilenet_tiny", .weights = scratch / "weights"});
  const auto network = model();
  EXPECT_GT(rate({.network = network}), 5 * tuned);
  network->load_state(weights);
  EXPECT_EQ(rate({.network = network}), tuned);

  // The layers that were not loaded get the head's rate.
  std::unique_ptr backbone = nn::create_backbone("mobilenet_tiny", {0, 1});
  nn::load_pretrained(*backbone, weights);
  const std::int64_t width = backbone->embedding_size();
  Trainer trainer(shades(10), {.network = std::make_shared<nn::Sequential>(
                                   std::move(backbone), nn::Linear(width, 4), nn::Linear(4, 2)),
                               .make_optimizer = [](const std::vector<nn::ParameterGroup>& groups) {
                                 EXPECT_EQ(groups.at(0).parameters.size(), 2);
                                 EXPECT_GT(groups[0].lr_scale, 3);
                                 return std::make_unique<nn::SGD>(groups);
                               }});
}

TEST(Regress, OnlyWeightsWithBatchNormGetItsHigherRate) {
  const auto rate = [](auto norm) {
    manual_seed(0);
    const auto network = std::make_shared<nn::Sequential>(nn::Conv2d(1, 4, 3), std::move(norm),
                                                          nn::GlobalAvgPool(), nn::Linear(4, 1));
    network->set_loaded(true);
    return Trainer(squares(TargetKind::Values), {.network = network}).options().lr;
  };
  EXPECT_GT(rate(nn::BatchNorm(4)), 5 * rate(nn::GroupNorm(1, 4)));
}

TEST(TensorBoard, TheEventFileGrowsInPlaceByARecordAnEpoch) {
  const Scratch scratch;
  std::ifstream reader;
  TrainOptions options = tiny_run(scratch.path());
  options.on_epoch = [&](const EpochReport& report) {
    if (report.epoch == 1) reader.open(scratch / "events.out.tfevents.linnet", std::ios::binary);
  };
  Trainer(shades(40), options).run();
  const std::string bytes(std::istreambuf_iterator<char>(reader), {});
  // The length of the first record and its checksum, as TensorBoard's own writer has them.
  EXPECT_EQ(bytes.substr(0, 12), std::string("\x18\0\0\0\0\0\0\0\xA3\x7F\x4B\x22", 12));
  int records = 0;
  for (std::size_t at = 0; at < bytes.size(); at += 16 + static_cast<std::uint8_t>(bytes[at]))
    ++records;
  EXPECT_EQ(records, 4);
  EXPECT_THAT(bytes, HasSubstr("val/balanced_accuracy"));
}

}  // namespace
}  // namespace linnet::fixtures
