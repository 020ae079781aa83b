#include "tests/vision/data/file_formats.h"
#include "vision/data/codecs/codecs.h"
#include "vision/image/internal/pixels.h"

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

TEST(TiffAlpha, AnyOtherExtraBandIsAChannel) {
  const auto levels = [](const TiffPage& page) {
    return levels_of(decode_image(tiff_file({page})));
  };
  EXPECT_THAT(levels({1, {1, 2}, 1, {0}}), ElementsAre(1, 2));
  EXPECT_THAT(levels({1, {1, 2, 3}, 1, {2, 0}}), ElementsAre(1, 2, 3));
  EXPECT_THAT(levels({1, {1, 2, 3, 4}, 2, {0}}), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(levels({1, {1, 2, 3, 4}, 2}), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(levels({1, {1, 2, 3, 4}, 1, {0, 0, 0}}), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(levels({1, {0, 255, 0, 0, 128}, 2, {0, 2}}), ElementsAre(127, 255, 127, 127));
  EXPECT_THAT(levels({1, {0, 255, 128}, 1, {0, 2}}), ElementsAre(127, 255));
  EXPECT_ERROR(decode_image(tiff_file({{1, File(5), 5, {0}}})), "it has 5 bands");
  EXPECT_ERROR(decode_stored(tiff_file({{1, File(4), 2, {0}}}), Purpose::Mask), "a mask has one");
  EXPECT_THAT(levels_of(decode_image(tiff_file({{1, {1, 2, 3, 4}, 2, {2}}}), Pages::Channels)),
              ElementsAre(1, 2, 3, 4));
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
  EXPECT_THAT(error_with(2, 50, infrared), HasSubstr("Give --pages channels"));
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

TEST(TiffBands, AreReadAsTifffileWritesThem) {
  for (const char* name : {"bands_interleaved.tiff", "bands_planar.tiff", "bands_in_rows.tiff"}) {
    const Pages pages = name == std::string("bands_in_rows.tiff") ? Pages::Channels : Pages::Refuse;
    const Image image = read_image(fs::path(LINNET_TEST_IMAGES) / name, pages);
    ASSERT_EQ(image.size(), Size2d(6, 7)) << name;
    ASSERT_EQ(image.channels(), 5) << name;
    for (int i = 0; i < 6 * 7 * 5; ++i)
      ASSERT_EQ(image.values<std::uint16_t>()[i], 300 * i) << name;
  }
}

TEST(Bands, AreResizedAndTurnedAsGreyImagesAre) {
  for (const int channels : {2, 4, 5, 9}) {
    const Image image = noise_image({13, 10}, channels, 1);
    for (int c = 0; c < channels; ++c) {
      const Image band = select_channels(image, {c});
      EXPECT_TRUE(select_channels(resize(image, {5, 16}), {c}) == resize(band, {5, 16}));
      EXPECT_TRUE(select_channels(thumbnail(image, 4), {c}) == thumbnail(band, 4));
      EXPECT_TRUE(select_channels(turn_upright(image, 6), {c}) == turn_upright(band, 6));
    }
  }
}

TEST(Bands, APictureShowsTheFirstOnesAndAFileIsRefused) {
  const Image image = to_image(from_vector<float>({0.2F, 0.4F, 0.6F, 1}, {4, 1, 1}));
  EXPECT_THAT(levels_of(image), ElementsAre(51, 102, 153, 255));
  EXPECT_THAT(levels_of(decode_image(encode_png(image))), ElementsAre(51, 102, 153));
  EXPECT_EQ(encode_jpeg(image), encode_jpeg(select_channels(image, {0, 1, 2})));
  EXPECT_THAT(levels_of(draw_boxes(select_channels(image, {1, 3}), {}, {})),
              ElementsAre(102, 102, 102));
  const TempFolder folder;
  EXPECT_ERROR(write_image(folder.path / "a.png", image), "select_channels");
  EXPECT_ERROR(select_channels(image, {4}), "channels 0 to 3");
  EXPECT_ERROR(Image({8192, 8192}, 7), "with 7 channels is past the limit");
}

TEST(Frame, TheCallerSaysWhatALastChannelIs) {
  const std::uint8_t pixels[] = {10, 20, 30, 0, 40, 50, 60, 255, 1, 2};
  const auto levels = [&](int channels, LastChannel last) {
    return levels_of(Image(Frame{pixels, 1, 2, channels, 8, 0, /*bgr=*/true, last}));
  };
  EXPECT_THAT(levels(4, LastChannel::Alpha), ElementsAre(255, 255, 255, 60, 50, 40));
  EXPECT_THAT(levels(4, LastChannel::Padding), ElementsAre(30, 20, 10, 60, 50, 40));
  EXPECT_THAT(levels(4, LastChannel::Band), ElementsAre(30, 20, 10, 0, 60, 50, 40, 255));
  EXPECT_THAT(levels(2, LastChannel::Band), ElementsAre(10, 20, 30, 0));
  EXPECT_THAT(levels(3, LastChannel::Alpha), ElementsAre(30, 20, 10, 50, 40, 0));
  EXPECT_EQ(levels(5, LastChannel::Unknown).size(), 10U);
  EXPECT_ERROR(levels(4, LastChannel::Unknown), "set its last_channel");
  EXPECT_ERROR(levels(2, LastChannel::Unknown), "set its last_channel");
}

class BandFolders : public testing::Test {
 protected:
  static constexpr int kBands = 6;

  /// Band c has half of its pixels at 20 * c, and half 10 * (c + 1) above that, in blocks.
  static Image scene(int seed, int bands = kBands) {
    Image image(16, bands);
    for (int c = 0; c < bands; ++c) {
      const Image coins = noise_image({4, 2}, 1, 100 * seed + c);
      for (int i = 0; i < 16 * 16; ++i) {
        const bool is_high = (coins.values()[i / 64 * 2 + i % 8 / 4] + i % 16 / 8) % 2 == 1;
        image.values()[i * bands + c] = 20 * c + (is_high ? 10 * (c + 1) : 0);
      }
    }
    return image;
  }

  void add(const std::string& name, const Image& image) const {
    TiffPage page = tiff_page(image);
    if (image.channels() != 3) page.extras.resize(image.channels() - 1);
    folder_.write(name, tiff_file({page}));
  }

  void SetUp() override {
    for (int i = 0; i < 48; ++i) {
      add(fmt::format("{}/{}/{}.tif", i < 40 ? "train" : "val", i % 2 == 0 ? "a" : "b", i),
          scene(i));
    }
  }

  TempFolder folder_;
};

TEST_F(BandFolders, GiveAMeanAndAStandardDeviationForEachBand) {
  const Splits splits = open(folder_.path);
  const Preprocessing& preprocessing = splits.train.preprocessing();
  ASSERT_EQ(preprocessing.channels, kBands);
  for (int c = 0; c < kBands; ++c) {
    EXPECT_NEAR(255 * preprocessing.mean.at(c), 20 * c + 5 * (c + 1), 1e-6);
    EXPECT_NEAR(255 * preprocessing.deviation.at(c), 5 * (c + 1), 1e-6);
  }
  EXPECT_TRUE(complete({}, splits.train) == preprocessing);
  EXPECT_EQ(splits.validation.size(), 8);
}

TEST_F(BandFolders, RefuseAnotherCountOfChannels) {
  const auto open_for = [&](const Preprocessing& preprocessing) {
    OpenOptions options;
    options.preprocessing = preprocessing;
    return open(folder_.path, options);
  };
  EXPECT_ERROR(open_for({.channels = 3}), "have 6 bands, but the preprocessing is for 3");
  EXPECT_ERROR(open_for({.channels = 1}), "have 6 bands, but the preprocessing is for 1");
  EXPECT_ERROR(open_for({.mean = {0, 0, 0}}), "is for 3 channels");
  EXPECT_ERROR(open_for({.channels = 6, .mean = {0, 0, 0}}), "one for each channel");
  for (const int bands : {1, 3, 5}) {
    add("val/b/odd.tif", scene(50, bands));
    EXPECT_ERROR(open(folder_.path), fmt::format("odd.tif has {}", bands));
  }
}

TEST_F(BandFolders, ShowALeakButNoneForASceneWithOtherLastBands) {
  add("val/a/enlarged.tif", resize(scene(0), 24));
  add("val/a/swapped.tif", select_channels(scene(2), {0, 1, 2, 5, 4, 3}));
  const Splits splits = open(folder_.path);
  EXPECT_EQ(splits.train.size() + splits.validation.size(), 49);
  ASSERT_FALSE(splits.findings.empty());
  EXPECT_THAT(splits.findings[0].message, HasSubstr("enlarged.tif"));
}

}  // namespace
}  // namespace linnet::data
