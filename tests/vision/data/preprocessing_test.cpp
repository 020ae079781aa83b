#include "tests/vision/data/fixtures.h"

namespace linnet::data {
namespace {

Image pillow_sample() {
  Image image({7, 9}, 1);
  for (int i = 0; i < 63; ++i) image.values()[i] = i * i * 37 % 256;
  return image;
}

// The expected levels in these two tests are from Pillow 12.3 and timm 1.0.27. None lies
// exactly between two levels, where Pillow's fixed-point weights may round the other way.
TEST(Resize, MatchesPillow) {
  const Image image = pillow_sample();
  EXPECT_THAT(levels_of(resize(image, {3, 5})),
              ElementsAre(96, 139, 136, 79, 85, 128, 146, 150, 111, 93, 142, 101, 53, 155, 197));
  EXPECT_THAT(levels_of(resize(image, {3, 4}, Interpolation::Bilinear)),
              ElementsAre(107, 142, 106, 83, 129, 140, 121, 97, 135, 87, 113, 188));
  EXPECT_EQ(levels_of(resize(image, {2, 11})),
            (std::vector{132, 85,  123, 160, 146, 160, 114, 102, 60,  49,  136,
                         126, 147, 134, 110, 100, 81,  94,  152, 160, 142, 178}));
}

TEST(Preprocess, CropsAsTimmDoes) {
  EXPECT_EQ(
      levels_of(preprocess(pillow_sample(), {.size = 4, .crop_fraction = 0.75})),
      (std::vector{113, 107, 115, 57, 136, 205, 130, 69, 131, 140, 124, 76, 171, 81, 136, 207}));
  const Preprocessing wide{
      .size = {2, 4}, .crop_fraction = 0.8, .interpolation = Interpolation::Bilinear};
  EXPECT_THAT(levels_of(preprocess(pillow_sample(), wide)),
              ElementsAre(128, 145, 165, 78, 139, 144, 114, 161));
}

TEST(Resize, ColourChannelsScaleAsGreyImagesDo) {
  const auto plane = [](const Image& image, int channel) {
    Image grey(image.size(), 1);
    for (std::size_t i = 0; i < grey.values().size(); ++i) {
      grey.values()[i] = image.values()[3 * i + channel];
    }
    return grey;
  };
  Generator generator(1);
  const auto any_size = [&] { return Size2d{1 + generator.below(24), 1 + generator.below(24)}; };
  for (int trial = 0; trial < 60; ++trial) {
    const Image image = noise_image(any_size(), 3, trial);
    const Size2d size = any_size();
    EXPECT_TRUE(plane(resize(image, size), trial % 3) == resize(plane(image, trial % 3), size));
  }
}

TEST(Preprocess, AFlatImageStaysFlatAtAnySize) {
  Generator generator(2);
  const auto any_size = [&] { return Size2d{1 + generator.below(30), 1 + generator.below(30)}; };
  for (int trial = 0; trial < 200; ++trial) {
    const Preprocessing preprocessing{.size = any_size(),
                                      .resize = trial % 4 == 0 ? Resize::Squash : Resize::Crop,
                                      .crop_fraction = generator.uniform(0.5, 1)};
    const std::vector<int> levels =
        levels_of(preprocess(flat_image(any_size(), 1, 77), preprocessing));
    EXPECT_EQ(std::count(levels.begin(), levels.end(), 77),
              preprocessing.size.height * preprocessing.size.width);
  }
}

TEST(Preprocess, PadCentresOnBlack) {
  EXPECT_THAT(
      levels_of(preprocess(flat_image({4, 8}, 1, 9), {.size = {3, 2}, .resize = Resize::Pad})),
      ElementsAre(0, 0, 9, 9, 0, 0));
  EXPECT_THAT(
      levels_of(preprocess(flat_image({900, 1}, 1, 9), {.size = {1, 3}, .resize = Resize::Pad})),
      ElementsAre(0, 9, 0));
}

TEST(Preprocess, ConvertsChannelsAndNormalises) {
  const Preprocessing colour{.channels = 3, .mean = {0, 0.1, 0.4}, .deviation = {1, 0.5, 0.1}};
  const Tensor input = preprocess(flat_image({1, 2}, 1, 51), colour);
  EXPECT_EQ(input.shape(), (Shape{1, 3, 1, 2}));
  EXPECT_TRUE(input.is_contiguous(Layout::ChannelsLast));
  EXPECT_THAT(input.to_vector<float>(),
              testing::Pointwise(testing::FloatNear(1e-6), {0.2, 0.2, 0.2, 0.2, -2.0, -2.0}));

  const std::uint8_t primaries[] = {255, 0, 0, 0, 255, 0, 0, 0, 255};
  const Frame frame{.pixels = primaries, .height = 1, .width = 3, .channels = 3};
  EXPECT_THAT(levels_of(preprocess(frame, {.channels = 1})), ElementsAre(76, 150, 29));
}

TEST(Frame, GivesTheSameInputAsAFile) {
  const Preprocessing preprocessing{.size = {4, 6}, .channels = 3, .resize = Resize::Squash};
  for (const int channels : {1, 3}) {
    const Image image = noise_image({9, 11}, channels, 3);
    const std::int64_t row = 11 * channels;
    File padded(9 * (row + 5), 255);
    for (int y = 0; y < 9; ++y) std::copy_n(&image.values()[y * row], row, &padded[y * (row + 5)]);
    const Frame frame{padded.data(), 9, 11, channels, 8, row + 5};
    EXPECT_EQ(preprocess(frame, preprocessing).to_vector<float>(),
              preprocess(decode_image(encode_png(image)), preprocessing).to_vector<float>());
  }
}

TEST(Frame, SixteenBitsKeepDetailBelowOneByte) {
  const std::uint16_t pixels[] = {1000, 1004, 65535, 1000, 1004, 65535};
  const Frame frame{.pixels = pixels, .height = 2, .width = 2, .bits = 16, .row_stride = 6};
  EXPECT_FLOAT_EQ(preprocess(frame, {.size = 1}).item<float>(), 1002.0F / 65535);
}

TEST(Frame, BadOnesAreRefused) {
  const std::uint8_t pixels[8] = {};
  EXPECT_ERROR(Image(Frame{nullptr, 2, 2}), "null");
  EXPECT_ERROR(Image(Frame{pixels, 0, 2}), "0x2 must be positive");
  EXPECT_ERROR(Image(Frame{pixels, 2, 2, 0}), "channels must be 1 to 1024, not 0");
  EXPECT_ERROR(Image(Frame{pixels, 2, 2, 1, 12}), "not 12");
  EXPECT_ERROR(Image(Frame{pixels, 2, 2, 1, 16, 2}), "row_stride 2 is less than the 4 bytes");
  EXPECT_ERROR(Image(Frame{pixels, 1LL << 40, 1LL << 40}), "past the limit");
}

TEST(Preprocess, BadSettingsAreRefused) {
  const Image image = flat_image(4, 1, 0);
  EXPECT_ERROR(preprocess(Image(), {}), "empty");
  EXPECT_ERROR(preprocess(image, {.size = {0, 4}}), "0x4");
  EXPECT_ERROR(preprocess(image, {.channels = -2}), "not -2");
  EXPECT_ERROR(preprocess(image, {.crop_fraction = 1.5}), "not 1.5");
  EXPECT_ERROR(preprocess(image, {.mean = {0, 0, 0}}), "has 3 values");
  EXPECT_ERROR(preprocess(image, {.deviation = {0}}), "must be positive");
  EXPECT_ERROR(parse_resize("fit"), "'fit' is not one of auto, crop, squash, pad");
  EXPECT_EQ(parse_augment(to_string(Augment::Photo)), Augment::Photo);
}

TEST(Thumbnail, KeepsTheShapeAndNeverEnlarges) {
  EXPECT_TRUE(thumbnail(flat_image({30, 90}, 3, 5), 12) == flat_image({4, 12}, 3, 5));
  EXPECT_TRUE(thumbnail(flat_image({1, 90}, 1, 5), 12) == flat_image({1, 12}, 1, 5));
  EXPECT_TRUE(thumbnail(flat_image(3, 1, 5), 12) == flat_image(3, 1, 5));
}

TEST(DatasetStats, DefaultsFollowTheData) {
  const auto defaults = [](Size2d size, int channels) {
    const Dataset dataset({"a", "b"},
                          {flat_image(size, channels, 9), noise_image(size, channels, 1)}, {0, 1});
    const Preprocessing p = complete({}, dataset);
    return fmt::format("{}x{}x{} {} {} {}", p.size.height, p.size.width, p.channels,
                       to_string(p.resize), p.crop_fraction,
                       to_string(split(dataset, {.validation_fraction = 0}).augment));
  };
  EXPECT_EQ(defaults(28, 1), "28x28x1 crop 1 shifts");
  EXPECT_EQ(defaults(32, 3), "32x32x3 crop 1 shifts");
  EXPECT_EQ(defaults({240, 320}, 3), "224x224x3 crop 0.875 jitter");
  EXPECT_EQ(defaults({96, 128}, 3), "96x96x3 crop 0.875 jitter");
  EXPECT_EQ(defaults({16, 64}, 1), "16x64x1 squash 1 shifts");
  EXPECT_EQ(defaults({128, 512}, 1), "112x448x1 squash 1 shifts");
}

TEST(DatasetStats, MeasuresOnlyWhatIsMissing) {
  const Dataset dataset({"a"}, {flat_image(4, 3, 51), flat_image(4, 1, 153)}, {0, 0});
  const Preprocessing measured = complete({}, dataset);
  EXPECT_THAT(measured.mean, ElementsAre(testing::DoubleNear(0.4, 1e-6)));
  EXPECT_THAT(measured.deviation, ElementsAre(testing::DoubleNear(0.2, 1e-6)));

  const Preprocessing given = complete({.size = 8, .mean = {0.1, 0.2, 0.3}}, dataset);
  EXPECT_EQ(given.size.width, 8);
  EXPECT_EQ(given.channels, 3);
  EXPECT_THAT(given.mean, ElementsAre(0.1, 0.2, 0.3));
  EXPECT_THAT(complete({}, dataset.subset({0})).deviation, ElementsAre(1));
}

}  // namespace
}  // namespace linnet::data
