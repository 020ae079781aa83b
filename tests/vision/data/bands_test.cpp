#include "tests/vision/data/file_formats.h"

namespace linnet::data {
namespace {

TEST(TiffAlpha, CountsOnce) {
  const auto levels = [](const TiffPage& page) {
    return levels_of(decode_image(tiff_file({page})));
  };
  EXPECT_THAT(levels({1, {128, 0, 64, 128}, 2, {1}}), ElementsAre(255, 127, 191));
  EXPECT_THAT(levels({1, {255, 0, 128, 128}, 2, {2}}), ElementsAre(255, 127, 191));
  EXPECT_THAT(levels({1, {64, 128}, 1, {1}}), ElementsAre(191));
  EXPECT_THAT(levels({1, {64, 128}, 0, {1}}), ElementsAre(191));
  EXPECT_THAT(levels({1, {0, 128, 128, 0, 128}, 5, {1}}), ElementsAre(255, 127, 127));
  EXPECT_THAT(levels({1, {0, 255, 255, 0, 128}, 5, {2}}), ElementsAre(255, 127, 127));
  std::vector<std::uint16_t> palette(3 * 256);
  palette[1] = 128 * 257;  // The red of index 1.
  EXPECT_THAT(levels({1, {1, 128}, 3, {1}, 0, palette}), ElementsAre(255, 127, 127));
  EXPECT_THAT(levels({1, {1, 128}, 3, {2}, 0, palette}), ElementsAre(191, 127, 127));
}

TEST(TiffAlpha, AnyOtherExtraBandIsRefused) {
  EXPECT_ERROR(decode_image(tiff_file({{1, File(2), 1, {0}}})), "it has 2 bands");
  EXPECT_ERROR(decode_image(tiff_file({{1, File(3), 1, {2, 0}}})), "it has 3 bands");
  EXPECT_ERROR(decode_image(tiff_file({{1, File(4), 2, {0}}})), "it has 4 bands");
  EXPECT_ERROR(decode_image(tiff_file({{1, File(4), 2}})), "it has 4 bands");
  EXPECT_ERROR(decode_image(tiff_file({{1, File(4), 1, {0, 0, 0}}})), "it has 4 bands");
  EXPECT_ERROR(decode_image(tiff_file({{1, File(5), 2, {0, 2}}})), "it has 5 bands");
  EXPECT_ERROR(decode_image(tiff_file({{1, File(5), 5, {0}}})), "it has 5 bands");
  EXPECT_THAT(levels_of(decode_image(tiff_file({{1, {1, 2, 3}, 1, {0, 0}}}))),
              ElementsAre(1, 2, 3));
  EXPECT_THAT(levels_of(decode_image(tiff_file({{1, {1, 2, 3, 255}, 1, {0, 0, 2}}}))),
              ElementsAre(1, 2, 3));
}

TEST(TiffAlpha, DataThatIsMarkedAsAlphaIsRefused) {
  // The fourth band of a 16x16 picture of one grey follows the column.
  const auto error_with = [](std::uint16_t kind, std::uint8_t grey, int (*band)(int)) {
    TiffPage page{16, File(16 * 16 * 4, grey), 2, {kind}};
    for (int i = 0; i < 16 * 16; ++i) page.samples[4 * i + 3] = band(i % 16);
    return error_of([&] { decode_image(tiff_file({page})); });
  };
  const auto infrared = [](int x) { return x < 8 ? 60 : 180; };
  EXPECT_THAT(error_with(2, 50, infrared), HasSubstr("it has 4 bands"));
  EXPECT_THAT(error_with(1, 100, infrared), HasSubstr("it has 4 bands"));
  EXPECT_THAT(error_with(2, 50, [](int x) { return x < 8 ? 0 : 90 + x % 2 * 9; }),
              HasSubstr("it has 4 bands"));
  EXPECT_EQ(error_with(1, 50, infrared), "no error");
  EXPECT_EQ(error_with(2, 50, [](int) { return 128; }), "no error");
  EXPECT_EQ(error_with(2, 50, [](int x) { return 17 * x; }), "no error");
  EXPECT_EQ(error_with(2, 50, [](int x) { return x % 4 == 0   ? 0
                                                 : x % 4 == 2 ? 255
                                                              : 99; }),
            "no error");
}

}  // namespace
}  // namespace linnet::data
