#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

/// Gives each image's one pixel, less 128, over `divisor` as the logit of the second class.
struct PixelLogit : nn::Module {
  explicit PixelLogit(double by) : divisor(by) {}
  Tensor forward(const Tensor& x) override {
    const Tensor logit = (255 * flatten(x, 1) - 128) / divisor;
    return cat({0 * logit, logit}, 1);
  }

  double divisor;
};

/// The true probability of the second class is the sigmoid of (pixel - 128) / 32.
data::Dataset coin_tosses(std::int64_t count) {
  Generator generator(3);
  std::vector<data::Image> images;
  std::vector<std::int64_t> labels;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t level = generator.below(256);
    images.emplace_back(1, 1).values()[0] = level;
    labels.push_back(
        generator.uniform() < 1 / (1 + std::exp(static_cast<double>(128 - level) / 32)) ? 1 : 0);
  }
  return {{"tails", "heads"}, images, labels};
}

TaskScores fitted(double divisor, const data::Dataset& dataset) {
  PixelLogit network(divisor);
  const ModelInfo info{.classes = dataset.classes(), .confidence = {.temperature = 0}};
  return score(*find_task("classify"), {network, info}, dataset);
}

TEST(Calibration, FindsTheTrueTemperatureAndAThresholdThatKeepsMostRightAnswers) {
  const data::Dataset dataset = coin_tosses(4000);
  EXPECT_NEAR(fitted(96, dataset).confidence.temperature, 1.0 / 3, 0.035);
  const TaskScores scores = fitted(16, dataset);
  EXPECT_NEAR(scores.confidence.temperature, 2, 0.2);

  const ModelInfo info{.classes = dataset.classes(), .confidence = scores.confidence};
  const Predictor model(std::make_shared<PixelLogit>(16), info);
  double right = 0, rejected = 0;
  for (std::int64_t i = 0; i < 1000; ++i) {
    const Prediction answer = model.predict(dataset.image(i), {.reject_unknown = true});
    EXPECT_NEAR(answer.probabilities[answer.index], scores.images[i].values[2], 1e-6);
    EXPECT_EQ(answer.label.empty(), answer.is_unknown);
    right += answer.index == dataset.label(i) ? 1 : 0;
    rejected += answer.index == dataset.label(i) && answer.is_unknown ? 1 : 0;
  }
  EXPECT_NEAR(rejected / right, 0.05, 0.025);
}

TEST(Calibration, AFewRightAnswersDoNotMakeAModelCertain) {
  data::Image dark(1, 1), light(1, 1);
  light.values()[0] = 255;
  const TaskScores scores =
      fitted(128, {{"dark", "light"}, {dark, light, dark, light}, {0, 1, 0, 1}});
  EXPECT_EQ(scores.accuracy(), 1);
  EXPECT_LT(scores.images[0].values[2], 0.92);
}

TEST(Calibration, ARunStoresWhatItsValidationImagesChose) {
  const Scratch scratch;
  const TrainResult result = Trainer(shades(40), tiny_run(scratch.path())).run();
  EXPECT_NE(result.evaluation.confidence.temperature, 1);
  const auto stored = [&](const char* file) {
    return Predictor::load(scratch / file, {.network = tiny_net()}).info().confidence;
  };
  EXPECT_EQ(stored("model.safetensors"), result.evaluation.confidence);
  EXPECT_EQ(stored("best.safetensors"), result.best_scores.confidence);
}

TEST(Intervals, AccuracyHasWilsons) {
  data::Image dark(1, 1);
  const TaskScores scores =
      fitted(1, {{"dark", "light"}, std::vector(10, dark), {0, 0, 0, 0, 0, 0, 0, 0, 1, 1}});
  const ScoreInterval interval = scores.metrics.at(1).interval.value_or(ScoreInterval());
  EXPECT_NEAR(interval.low, 0.4902, 1e-4);
  EXPECT_NEAR(interval.high, 0.9433, 1e-4);
}

TEST(Intervals, AnotherTasksNarrowsWithTheRootOfTheImages) {
  const auto width = [](std::int64_t count) {
    const data::Dataset tosses = coin_tosses(count);
    data::Source source{.classes = {"a", "b"},
                        .read = [=](std::int64_t i) { return tosses.image(i); },
                        .target_kind = data::TargetKind::Tags};
    for (std::int64_t i = 0; i < count; ++i)
      source.values.push_back({0, static_cast<double>(tosses.label(i))});
    const Predictor model(std::make_shared<PixelLogit>(32),
                          {.classes = source.classes, .task = "multilabel"});
    const TaskMetric metric = model.evaluate(data::Dataset(source)).metrics[0];
    const auto [low, high] = metric.interval.value_or(ScoreInterval());
    EXPECT_LT(low, metric.value);
    EXPECT_GT(high, metric.value);
    return high - low;
  };
  EXPECT_NEAR(width(200) / width(3200), 4, 1.6);
}

}  // namespace
}  // namespace linnet::fixtures
