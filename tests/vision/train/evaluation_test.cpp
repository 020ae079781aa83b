#include <cmath>

#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {
namespace {

// Gives each pixel of a one-row image as the logit of a class.
struct PixelsAsLogits : nn::Module {
  Tensor forward(const Tensor& x) override { return flatten(x, 1); }
};

data::Image row_of(const std::vector<std::uint8_t>& values) {
  return data::Frame{.pixels = values.data(), .height = 1, .width = std::ssize(values)};
}

TEST(Evaluation, CountsByTrueAndPredictedClass) {
  const data::Dataset dataset({"a", "b", "absent"},
                              {row_of({255, 0, 0}), row_of({0, 51, 0}), row_of({255, 0, 0}),
                               row_of({0, 255, 0}), row_of({0, 255, 0})},
                              {0, 0, 0, 0, 1});
  PixelsAsLogits network;
  const Evaluation result = evaluate(network, dataset);

  EXPECT_EQ(dense_confusion(result), (Counts2d{{2, 2, 0}, {0, 1, 0}, {0, 0, 0}}));
  EXPECT_DOUBLE_EQ(result.accuracy(), 0.6);
  EXPECT_DOUBLE_EQ(result.balanced_accuracy(), 0.75);
  EXPECT_DOUBLE_EQ(result.precision(1), 1.0 / 3);
  EXPECT_DOUBLE_EQ(result.recall(0), 0.5);
  EXPECT_TRUE(std::isnan(result.recall(2)));
  const double e = std::exp(1.0);
  EXPECT_NEAR(result.loss, (4 * std::log(e + 2) - 3 + std::log(std::exp(0.2) + 2)) / 5, 1e-6);

  const std::vector<ImageScore> mistakes = result.mistakes();
  ASSERT_EQ(mistakes.size(), 2);
  EXPECT_EQ(mistakes[0].index, 3);
  EXPECT_NEAR(mistakes[0].error, e / (e + 2), 1e-6);
  EXPECT_THAT(find_task("classify")->presenter().describe_mistake(mistakes[0], result).columns,
              ::testing::ElementsAre("is a", "taken for b", "57.61%"));
  EXPECT_THAT([&] { result.recall(3); }, throws_with("class 3"));
}

TEST(Evaluation, TheConfusionMatrixStoresNoZerosButReadsAsIfItDid) {
  const data::Dataset dataset({"a", "b", "c"},
                              {row_of({9, 0, 0}), row_of({0, 9, 0}), row_of({0, 9, 0})}, {0, 0, 1});
  PixelsAsLogits network;
  const Evaluation scores = evaluate(network, dataset);
  EXPECT_EQ(scores.confusion[0].counts.size() + scores.confusion[2].counts.size(), 2);
  EXPECT_EQ(scores.confusion[0][1], 1);
  EXPECT_EQ(scores.count(2, 1), 0);
  std::vector<std::int64_t> cells;
  for (const auto& row : scores.confusion) {
    for (const std::int64_t count : row) cells.push_back(count);
  }
  EXPECT_THAT(cells, ::testing::ElementsAre(1, 1, 0, 0, 1, 0, 0, 0, 0));
}

TEST(Evaluation, RefusesANetworkForOtherClasses) {
  EXPECT_THAT([] { evaluate(*tiny_net(3), shades(4)); }, throws_with("[4, 3]", "2 classes"));
}

TEST(Evaluation, DoesNotScoreNaN) {
  const auto network = tiny_net();
  network->head.bias().detach().fill_(std::nan(""));
  EXPECT_THAT([&] { evaluate(*network, shades(4)); }, throws_with("NaN"));
}

}  // namespace
}  // namespace linnet::fixtures
