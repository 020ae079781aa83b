#include <linnet/pooling.h>
#include <linnet/upsample.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Resampling = OpTest;
constexpr UpsampleMode kBilinear = UpsampleMode::Bilinear;

/// The image whose pixel (y, x) is 10 * rows[y] + columns[x].
Tensor slope_image(const Values& rows, const Values& columns) {
  Values values;
  for (const double row : rows) {
    for (const double column : columns) values.push_back(10 * row + column);
  }
  return doubles(values, {1, 1, std::ssize(rows), std::ssize(columns)});
}

TEST_F(Resampling, TakesPyTorchsPositions) {
  const Tensor x = slope_image({0, 1}, {0, 1, 2, 3});
  const auto expect = [](const Tensor& actual, const Values& rows, const Values& columns) {
    EXPECT_TRUE(matches(actual, slope_image(rows, columns), 1e-4));
  };
  expect(upsample(x, {.scale = 2}), {0, 0, 1, 1}, {0, 0, 1, 1, 2, 2, 3, 3});
  expect(upsample(x, {.scale = 1.7}), {0, 0, 1}, {0, 0, 1, 1, 2, 2});
  expect(upsample(x, {.size = {5, 3}}), {0, 0, 0, 1, 1}, {0, 1, 2});
  expect(upsample(x, {.size = {4, 2}, .mode = kBilinear}), {0, 0.25, 0.75, 1}, {0.5, 2.5});
  expect(upsample(x, {.scale = 1.7, .mode = kBilinear}), {0, 0.38235, 0.97059},
         {0, 0.38235, 0.97059, 1.55882, 2.14706, 2.73529});
  expect(upsample(x, {.scale = 1.2, .mode = kBilinear}), {0, 1}, {0, 1, 2, 3});
  expect(upsample(x, {.size = {1, 5}, .mode = kBilinear, .align_corners = true}), {0},
         {0, 0.75, 1.5, 2.25, 3});
  expect(adaptive_avg_pool2d(x, {3, 3}), {0, 0.5, 1}, {0.5, 1.5, 2.5});
  expect(adaptive_avg_pool2d(x, 1), {0.5}, {1.5});
}

TEST_F(Resampling, EvenAdaptivePoolingIsAveragePoolingInEitherLayout) {
  const Tensor x = small_integers({3, 19, 24, 32});
  const Tensor grad = small_integers({3, 19, 12, 8});
  const Tensors expected = output_and_gradients(
      [](auto& in) {
        return avg_pool2d(in[0], {2, 4});
      },
      {x}, grad);
  set_num_threads(3);
  for (const Layout layout : {Layout::RowMajor, Layout::ChannelsLast}) {
    const Tensors actual = output_and_gradients(
        [](auto& in) {
          return adaptive_avg_pool2d(in[0], {12, 8});
        },
        {x}, grad, layout);
    EXPECT_TRUE(all_match(actual, expected));
    EXPECT_TRUE(actual[0].is_contiguous(layout));
    EXPECT_TRUE(upsample(x.contiguous(layout), {.scale = 2}).is_contiguous(layout));
  }
}

TEST_F(Resampling, GradientsHold) {
  const Tensor x = normal({2, 2, 3, 5});
  for (const Tensor& input : {with_gaps(x), x.contiguous(Layout::ChannelsLast)}) {
    for (const UpsampleOptions& options :
         {UpsampleOptions{.size = {7, 2}},
          {.scale = 1.5, .mode = kBilinear},
          {.size = {5, 2}, .mode = kBilinear, .align_corners = true}}) {
      EXPECT_TRUE(gradients_hold([&](auto& in) { return upsample(in[0], options); }, {input}));
    }
    EXPECT_TRUE(gradients_hold(
        [](auto& in) {
          return adaptive_avg_pool2d(in[0], {4, 3});
        },
        {input}));
  }
}

TEST_F(Resampling, TakesAnEmptyBatchAndRefusesBadArguments) {
  EXPECT_EQ(upsample(ones({0, 2, 3, 3}), {.scale = 2}).shape(), (Shape{0, 2, 6, 6}));
  const Tensor x = ones({1, 1, 3, 3});
  EXPECT_REFUSED(upsample(x, {}), "upsample", "exactly one");
  EXPECT_REFUSED(upsample(x, {.size = 6, .scale = 2}), "upsample", "6x6", "scale 2");
  EXPECT_REFUSED(upsample(x, {.scale = kNan}), "upsample", "scale nan");
  EXPECT_REFUSED(upsample(x, {.scale = kInf}), "upsample", "each side");
  EXPECT_REFUSED(upsample(x, {.scale = 0.1}), "upsample", "[1, 1, 3, 3]", "0x0");
  EXPECT_REFUSED(upsample(x, {.scale = 2, .align_corners = true}), "upsample", "align_corners");
  EXPECT_REFUSED(adaptive_avg_pool2d(ones({3, 3}), 1), "adaptive_avg_pool2d", "[3, 3]");
  EXPECT_REFUSED(adaptive_avg_pool2d(x, {2, -1}), "adaptive_avg_pool2d", "2x-1");
}

}  // namespace
}  // namespace linnet::test
