#include <random>

#include "tasks/detect/average_precision.h"
#include "tests/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using BoxList = std::vector<data::BoundingBox>;
using ::testing::HasSubstr;

TaskScores box_scores(const std::vector<BoxList>& truths, std::vector<BoxList> predictions) {
  const data::Dataset dataset({.classes = {"a", "b", "c", "d"},
                               .read = [](std::int64_t) { return data::Image(); },
                               .target_kind = data::TargetKind::Boxes,
                               .boxes = truths});
  TaskScores scores;
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    std::ranges::stable_sort(predictions[i], std::greater(), &data::BoundingBox::score);
    scores.images.push_back(
        {i, "", detect::to_values(detect::match_boxes(predictions[i], truths[i]).verdicts)});
  }
  find_task("detect")->summarise(scores, dataset, {});
  return scores;
}

// pycocotools 2.0.11 gave the expected values. There are crowds, ties, empty images, a class
// without objects, and an image with over 100 boxes of a class.
TEST(Metrics, OfBoxesArePycocotools) {
  std::minstd_rand engine;
  const auto draw = [&](unsigned count) { return static_cast<double>(engine() % count); };
  std::vector<BoxList> truths(30), predictions(30);
  for (int i = 0; i < 30; ++i) {
    for (int left = i == 0 ? 150 : static_cast<int>(draw(9)); left > 0; --left) {
      const std::int64_t label = i == 0 ? 0 : std::llround(draw(3));
      data::BoundingBox box = {draw(200), draw(200), 0, 0, label};
      box.right = box.left + 10 + draw(40);
      box.bottom = box.top + 10 + draw(40);
      box.kind = draw(8) == 0 ? data::BoxKind::Crowd : data::BoxKind::Object;
      truths[i].push_back(box);
      for (int copies = static_cast<int>(draw(3)); copies > 0; --copies) {
        predictions[i].push_back({box.left + draw(7) - 3, box.top + draw(7) - 3,
                                  box.right + draw(7) - 3, box.bottom + draw(7) - 3,
                                  draw(10) == 0 ? 3 : label, (1 + draw(50)) / 50});
      }
    }
  }
  const TaskScores scores = box_scores(truths, predictions);
  EXPECT_NEAR(scores.metric("map"), 0.273797506648, 1e-11);
  EXPECT_NEAR(scores.metric("map50"), 0.509819565853, 1e-11);
  EXPECT_NEAR(scores.per_class[1].metrics[0].value, 0.519556876862, 1e-11);
  EXPECT_EQ(scores.findings.at(0).kind, "crowded");
}

TEST(Metrics, ADifficultBoxExcusesOnlyWhatMatchesIt) {
  const BoxList truth = {{0, 0, 10, 10}, {20, 0, 40, 20, 0, 1, data::BoxKind::Difficult}};
  BoxList found = {{20, 0, 40, 20, 0, 0.9},
                   {21, 0, 40, 20, 0, 0.8},
                   {0, 0, 10, 10, 0, 0.6},
                   {50, 50, 60, 60, 0, 0.4}};
  const TaskScores scores = box_scores({truth}, {found});
  EXPECT_EQ(scores.metric("map50"), 1);
  EXPECT_EQ(scores.metric("threshold"), 0.51);
  EXPECT_TRUE(scores.mistakes().empty());
  found.push_back({22, 2, 26, 6, 0, 0.7});
  EXPECT_EQ(box_scores({truth}, {found}).metric("map50"), 0.5);
}

/// For an input of 32 x 64, which has 32 + 8 + 2 cells.
const ModelInfo kTwoKinds = {
    .classes = {"a", "b"},
    .preprocessing = {.size = {32, 64}, .channels = 1, .resize = data::Resize::Pad},
    .task = "detect"};

struct FixedOutput : nn::Module {
  Tensor forward(const Tensor& /*images*/) override { return unsqueeze(values, 0); }
  Tensor values = cat({zeros({42, 4}), full({42, 2}, -20)}, 1);
};

TEST(Detect, GivesBoxesInTheImagesOwnPixels) {
  const auto network = std::make_shared<FixedOutput>();
  // Boxes of 16 x 8 around (32, 12). The second is a weaker twin, and the third of the other class.
  const float half = std::log(0.5F), quarter = std::log(0.25F);
  network->values[11].copy_(from_vector<float>({0.5, 0, half, quarter, 2, -20}));
  network->values[12].copy_(from_vector<float>({-0.4, 0, half, quarter, 1, -20}));
  network->values[33].copy_(from_vector<float>({0.5, 0.25, quarter, half + quarter, -20, 0}));
  network->values[0].copy_(from_vector<float>({0, 0, quarter, quarter, 5, 5}));  // In the padding.
  const Predictor model(network, kTwoKinds);
  const BoxList boxes = model.predict(data::Image(320, 1)).boxes;
  ASSERT_EQ(boxes.size(), 2);
  for (const data::BoundingBox& box : boxes) {
    EXPECT_THAT((std::vector{box.left, box.top, box.right, box.bottom}),
                ::testing::Pointwise(::testing::DoubleNear(1e-3), {80.0, 80.0, 240.0, 160.0}));
  }
  EXPECT_EQ(boxes[1].label, 1);
  EXPECT_EQ(boxes[1].score, 0.5);
  EXPECT_EQ(model.predict(data::Image(320, 1), {.threshold = 0.6}).boxes.size(), 1);
}

TEST(Detect, TheLossIsOfEachImageAloneAndReachesTheSmallestObject) {
  FixedOutput network;
  const auto loss = [&](const Tensor& outputs, const Tensor& targets) {
    return find_task("detect")->loss(outputs, targets, {network, kTwoKinds});
  };
  manual_seed(0);
  const Tensor outputs = randn({3, 42, 6}).set_requires_grad();
  const Tensor targets = from_vector<float>({1, 1, 2,  2,  0, 1,  0,  0, 0,  0,  0, 0,  //
                                             0, 0, 64, 32, 1, -1, 0,  0, 0,  0,  0, 0,  //
                                             5, 5, 40, 30, 1, 1,  10, 2, 50, 20, 0, 1},
                                            {3, 2, 6});
  const Tensor whole = loss(outputs, targets);
  const auto part = [&](int begin, int end) {
    return loss(slice(outputs, 0, begin, end), slice(targets, 0, begin, end)).item<double>() *
           (end - begin);
  };
  EXPECT_NEAR(whole.item<double>(), (part(0, 1) + part(1, 3) + part(3, 3)) / 3, 1e-5);
  whole.backward();
  const Tensor moved = sum(abs(outputs.grad()), 1) > 0;
  EXPECT_EQ(slice(moved, 1, 3, 6).to_vector<bool>(),
            (std::vector{true, true, true, false, true, false, true, true, true}));
  EXPECT_THAT([&] { loss(randn({3, 40, 6}), targets); }, throws_with("nn::Detector"));
}

TEST(Detect, FitsAnyBackboneAtAnySize) {
  for (const char* name :
       {"mobilenet_tiny", "mobilenetv3_small_100", "convnext_atto", "dinov2_small"}) {
    nn::Detector detector(nn::create_backbone(name), 3, 8);
    detector.eval();
    const NoGrad no_grad;
    EXPECT_EQ(detector(zeros({1, 3, 42, 70})).shape(), (Shape{1, 54 + 15 + 6, 7})) << name;
  }
}

TEST(Detect, TheReportDrawsTheMisses) {
  const Scratch scratch;
  TrainOptions options = squares_run(data::TargetKind::Boxes, scratch.path());
  options.epochs = 1;
  options.lr = 1e-6;
  Trainer(squares(data::TargetKind::Boxes), options).run();
  EXPECT_THAT(contents(scratch / "report.html"), HasSubstr("Worst misses"));
}

}  // namespace
}  // namespace linnet::fixtures
