#include <random>
#include <set>

#include "tests/vision/train/task_fixtures.h"
#include "vision/tasks/detect/average_precision.h"
#include "vision/tasks/detect/predict.h"

namespace linnet::fixtures {
namespace {

using BoxList = std::vector<data::BoundingBox>;
using ::testing::HasSubstr;

TaskScores box_scores(const std::vector<BoxList>& truths, std::vector<BoxList> predictions,
                      const ModelInfo& info = {}) {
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
  find_task("detect")->summarise(scores, dataset, info);
  return scores;
}

/// Random boxes with crowds, ties, empty images and a class without objects. The first image has
/// `first_count` true boxes of one class, of which about an eighth are crowds.
TaskScores random_box_scores(int first_count) {
  std::minstd_rand engine;
  const auto draw = [&](unsigned count) { return static_cast<double>(engine() % count); };
  std::vector<BoxList> truths(30), predictions(30);
  for (int i = 0; i < 30; ++i) {
    for (int left = i == 0 ? first_count : static_cast<int>(draw(9)); left > 0; --left) {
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
  return box_scores(truths, predictions);
}

// pycocotools 2.0.11 gave the expected values.
TEST(Metrics, OfBoxesArePycocotools) {
  const TaskScores scores = random_box_scores(112);  // 100 of them are objects.
  EXPECT_NEAR(scores.metric("map"), 0.339059900517, 1e-11);
  EXPECT_NEAR(scores.metric("map50"), 0.638126761425, 1e-11);
  EXPECT_NEAR(scores.per_class[1].metrics[0].value, 0.689683380103, 1e-11);

  // As there, the 101st box of a class does not count.
  BoxList found(100, {50, 50, 60, 60, 0, 0.9});
  found.push_back({0, 0, 10, 10, 0, 0.5});
  EXPECT_EQ(box_scores({{{0, 0, 10, 10}}}, {found}).metric("map50"), 0);
}

// pycocotools gave these with maxDets at 1,000.
TEST(Metrics, OfBoxesCountEveryObjectOfACrowdedImage) {
  const TaskScores scores = random_box_scores(150);
  EXPECT_NEAR(scores.metric("map"), 0.281807755524, 1e-11);
  EXPECT_NEAR(scores.metric("map50"), 0.527535329447, 1e-11);
  EXPECT_TRUE(scores.findings.empty());
}

TEST(Metrics, OfBoxesGiveTheThresholdAtWhichTheF1WasMeasured) {
  const BoxList truth = {{0, 0, 10, 10}, {20, 0, 30, 10}};
  const BoxList found = {{0, 0, 10, 10, 0, 0.9}, {20, 0, 30, 10, 0, 0.3}};
  const TaskScores scores = box_scores({truth}, {found}, {.thresholds = {0.6, 0.6, 0.6, 0.6}});
  EXPECT_EQ(scores.metric("threshold"), 0.6);
  EXPECT_DOUBLE_EQ(scores.metric("f1"), 2.0 / 3);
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

/// A faultless detector of white rectangles that do not touch, in inputs of 32 x 32.
struct RectangleFinder : nn::Module {
  Tensor forward(const Tensor& images) override {
    const std::vector<float> pixels = images.to_vector<float>();
    const std::vector<float> anchors = detect::Cells(32).anchors.to_vector<float>();
    const std::int64_t cells = std::ssize(anchors) / 3;
    std::vector<float> rows(images.size(0) * cells * 5, -20);
    for (std::int64_t image = 0; image < images.size(0); ++image) {
      const auto is_white = [&](int x, int y) {
        return std::min(x, y) >= 0 && std::max(x, y) < 32 &&
               pixels[image * 1024 + y * 32 + x] > 0.5;
      };
      std::int64_t cell = 0;
      for (int at = 0; at < 1024; ++at) {
        const int x = at % 32, y = at / 32;
        if (!is_white(x, y) || is_white(x - 1, y) || is_white(x, y - 1) || cell == cells) continue;
        float* const row = &rows[(image * cells + cell) * 5];
        const float* const anchor = &anchors[3 * cell++];
        for (const int axis : {0, 1}) {
          int size = 0;
          while (axis == 0 ? is_white(x + size, y) : is_white(x, y + size)) ++size;
          const double centre = (axis == 0 ? x : y) + size / 2.0;
          row[axis] = static_cast<float>((centre - anchor[axis]) / anchor[2]);
          row[2 + axis] = static_cast<float>(
              std::log(static_cast<double>(size) / anchor[2] / nn::Detector::kBoxCells));
        }
        row[4] = 2 + static_cast<float>(calls++ % 7) / 7;  // So that no tile always comes first.
      }
    }
    return from_vector(rows, {images.size(0), cells, 5});
  }
  int calls = 0;
};

Predictor rectangle_detector(Size2d trained_on) {
  return {std::make_shared<RectangleFinder>(),
          {.classes = {"white"},
           .preprocessing = {.size = 32, .channels = 1, .resize = data::Resize::Pad},
           .task = "detect",
           .median_image = trained_on,
           .largest_image = trained_on}};
}

data::Image with_rectangles(Size2d size, const BoxList& boxes) {
  data::Image image(size, 1);
  for (const data::BoundingBox& box : boxes) {
    for (std::int64_t y = std::llround(box.top); y < std::llround(box.bottom); ++y) {
      std::fill_n(&image.values()[y * size.width + std::llround(box.left)],
                  std::llround(box.right - box.left), 255);
    }
  }
  return image;
}

std::multiset<Shape> rounded_corners(const BoxList& boxes) {
  std::multiset<Shape> corners;
  for (const data::BoundingBox& box : boxes) {
    corners.insert({std::llround(box.left), std::llround(box.top), std::llround(box.right),
                    std::llround(box.bottom)});
  }
  return corners;
}

TEST(Detect, TilesGiveEachOfOverAThousandObjectsOnce) {
  BoxList truth;
  for (int y = 1; y < 352; y += 11) {
    for (int x = 1; x < 352; x += 11) truth.push_back({x + 0.0, y + 0.0, x + 9.0, y + 7.0});
  }
  const TaskPrediction found =
      rectangle_detector(32).predict(with_rectangles(355, truth), {.tiles = true});
  EXPECT_EQ(found.boxes.size(), 1024);
  EXPECT_TRUE(rounded_corners(found.boxes) == rounded_corners(truth));
  EXPECT_TRUE(std::ranges::is_sorted(found.boxes, std::greater(), &data::BoundingBox::score));
  EXPECT_TRUE(found.warnings.empty());
}

TEST(Detect, TilesJoinThePiecesOfLargeObjectsAtTheScaleOfTraining) {
  // A tile stands for 64 x 64 pixels, and only the last box fits in half of one.
  const BoxList truth = {{10, 4, 300, 20},   {20, 40, 170, 150},  {176, 40, 220, 90},
                         {224, 40, 272, 90}, {290, 30, 310, 190}, {200, 120, 210, 130}};
  const Predictor model = rectangle_detector(64);
  EXPECT_EQ(
      rounded_corners(model.predict(with_rectangles({192, 320}, truth), {.tiles = true}).boxes),
      rounded_corners(truth));
  const BoxList strip = {{10, 4, 30, 12}, {100, 2, 190, 14}};
  EXPECT_EQ(
      rounded_corners(model.predict(with_rectangles({16, 320}, strip), {.tiles = true}).boxes),
      rounded_corners(strip));
}

TEST(Detect, AFarLargerImageIsScoredInTilesOnRequestAndOtherwiseGetsAWarning) {
  const BoxList truth = {{14, 14, 16, 16}, {100, 60, 102, 62}};
  const data::Image image = with_rectangles(160, truth);
  const data::Dataset dataset({.classes = {"white"},
                               .read = [&](std::int64_t) { return data::Image(image); },
                               .target_kind = data::TargetKind::Boxes,
                               .boxes = {truth}});
  const Predictor model = rectangle_detector(32);
  const TaskScores tiled = model.evaluate(dataset, {.tiles = true});
  EXPECT_EQ(tiled.metric("map"), 1);
  EXPECT_TRUE(tiled.findings.empty());
  const TaskScores whole = model.evaluate(dataset);
  EXPECT_EQ(whole.metric("map"), 0);
  EXPECT_EQ(whole.findings.at(0).kind, "large_images");
  EXPECT_THAT(model.predict(image).warnings, ::testing::ElementsAre(HasSubstr("--tiles")));
  EXPECT_TRUE(model.predict(image, {.tiles = false}).warnings.empty());
  EXPECT_TRUE(model.predict(data::Image(64, 1)).warnings.empty());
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
