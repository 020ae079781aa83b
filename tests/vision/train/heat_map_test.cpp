#include <linnet/heat_map.h>

#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {
namespace {

/// Takes an image for class 1 the more surely, the brighter it is. It is so sure that the
/// probability rounds to 1.
struct BrightnessClassifier : nn::Module {
  Tensor forward(const Tensor& x) override {
    const Tensor level = global_avg_pool(x);
    return cat({0 * level, 100 + 100 * level}, 1);
  }
};

TEST(HeatMap, PointsAtWhatDecidedWithinTheCrop) {
  const InferenceModel model(std::make_shared<BrightnessClassifier>(),
                             {.preprocessing = {.size = 16,
                                                .channels = 1,
                                                .resize = data::Resize::Crop,
                                                .crop_fraction = 1,
                                                .mean = {0},
                                                .deviation = {1}}});
  // The crop keeps the columns from 80 to 240, in cells of 20 pixels. One patch lies in row 2 and
  // column 5 of those, and a larger one outside the crop.
  data::Image image({160, 320}, 1);
  for (int y = 40; y < 60; ++y) {
    std::fill_n(&image.values()[y * 320 + 180], 20, 255);
    std::fill_n(&image.values()[y * 320], 50, 255);
  }
  const HeatMap map = heat_map(model, image, 1);
  EXPECT_NEAR(map.seen.left, 80, 1e-6);
  EXPECT_NEAR(map.seen.right, 240, 1e-6);
  EXPECT_EQ(std::ranges::max_element(map.evidence) - map.evidence.begin(), 2 * 8 + 5);
  EXPECT_LT(heat_map(model, image, 0).evidence[2 * 8 + 5], 0);

  const data::Image drawn = draw_heat_map(image, map);
  const auto redness = [&](int y, int x) {
    return drawn.values()[3 * (y * 320 + x)] - drawn.values()[3 * (y * 320 + x) + 2];
  };
  EXPECT_GT(redness(50, 190), 100);
  EXPECT_EQ(redness(50, 25), 0);
  EXPECT_EQ(redness(130, 110), 0);
  EXPECT_THAT([&] { heat_map(model, image, 2); }, throws_with("no class 2"));
}

}  // namespace
}  // namespace linnet::fixtures
