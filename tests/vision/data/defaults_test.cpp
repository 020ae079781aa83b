#include <numeric>

#include "tests/vision/data/folders.h"

namespace linnet::data {
namespace {

Dataset generated(const Names& classes, std::int64_t count,
                  std::function<Image(std::int64_t)> draw) {
  Source source{.classes = classes, .read = std::move(draw)};
  for (std::int64_t i = 0; i < count; ++i) source.labels.push_back(i % std::ssize(classes));
  return Dataset(source);
}

TEST(Defaults, PhotosFromOneCameraArePhotos) {
  // Each image has its own coarse pattern of colours, and with `layout` one that they all share
  // too.
  const auto opened = [](int layout) {
    return split(generated({"a", "b"}, 20, [=](std::int64_t i) {
      Generator own(1, i), shared(2);
      Image coarse(4, 3);
      for (std::uint8_t& value : coarse.values())
        value = own.below(256 - layout) + shared.below(layout + 1);
      return resize(coarse, {96, 128});
    }));
  };
  EXPECT_EQ(opened(0).augment, Augment::Jitter);
  EXPECT_EQ(opened(0).train.preprocessing().resize, Resize::Crop);
  EXPECT_EQ(opened(160).augment, Augment::Shifts);
  EXPECT_EQ(opened(160).train.preprocessing().resize, Resize::Squash);
}

TEST(Defaults, FramesOfOneShapeKeepTheirWholeView) {
  const Preprocessing pretrained = {.size = 32, .crop_fraction = 0.875};
  for (const Size2d size : {Size2d(90, 160), Size2d(96, 96), Size2d(27, 48)}) {
    const Dataset frames = generated({"a", "b"}, 20, [=](std::int64_t i) {
      return noise_image({size.height * (1 + i % 2), size.width * (1 + i % 2)}, 3, i);
    });
    EXPECT_EQ(split(frames, {.preprocessing = pretrained}).train.preprocessing().resize,
              Resize::Squash);
    Preprocessing cropping = pretrained;
    cropping.resize = Resize::Crop;
    EXPECT_THAT(kinds_of(split(frames, {.preprocessing = cropping})), ElementsAre("crop"));
  }
  const Splits photos = split(generated({"a", "b"}, 20, [](std::int64_t i) {
    return noise_image({100, 70 + 4 * i}, 3, i);
  }));
  EXPECT_EQ(photos.train.preprocessing().resize, Resize::Crop);
  EXPECT_EQ(photos.augment, Augment::Jitter);
}

/// A small arrow anywhere on noise, pointing right, left, down or up.
Image arrow(std::int64_t direction, std::int64_t index) {
  Generator generator(3, index);
  Image image(32, 1);
  for (std::uint8_t& value : image.values()) value = generator.below(60);
  const std::int64_t top = 8 + generator.below(16);
  const std::int64_t left = 8 + generator.below(16);
  for (int along = -7; along <= 7; ++along) {
    const int half = along < 2 ? 1 : 7 - along;
    for (int across = -half; across <= half; ++across) {
      const int forth = direction % 2 == 0 ? along : -along;
      const auto [y, x] = direction < 2 ? std::pair{across, forth} : std::pair{forth, across};
      image.values()[(top + y) * 32 + left + x] = 220;
    }
  }
  return image;
}

TEST(Defaults, NeverMirrorAnImage) {
  const Dataset arrows =
      generated({"right", "left"}, 40, [](std::int64_t i) { return arrow(i % 2, i); });
  EXPECT_EQ(split(arrows).augment, Augment::Shifts);
  EXPECT_EQ(split(arrows, {.augment = Augment::Flips}).augment, Augment::Flips);

  Image ramp({1, 8}, 1);
  std::iota(ramp.values().begin(), ramp.values().end(), 100);
  const Dataset ramps = Dataset({"a"}, std::vector(32, ramp), Numbers(32))
                            .with({.size = {1, 8}, .resize = Resize::Squash});
  for (const Augment augment : {Augment::Shifts, Augment::Jitter, Augment::Flips, Augment::Photo}) {
    Loader loader(ramps,
                  {.augment = augment, .seed = 0, .alternate_flips = augment != Augment::Photo});
    const std::vector<float> values = next_epoch(loader)[0];
    int mirrored = 0;
    for (int i = 0; i < 32; ++i) mirrored += values[8 * i] > values[8 * i + 7] ? 1 : 0;
    EXPECT_EQ(mirrored > 0, augment == Augment::Flips || augment == Augment::Photo)
        << to_string(augment);
  }
}

TEST(Defaults, LeaveTheImagesOfTagsAndNumbersAsTheyAre) {
  for (const TargetKind kind : {TargetKind::Tags, TargetKind::Values}) {
    const Dataset dataset(Source{.classes = {"x"},
                                 .read = [](std::int64_t i) { return noise_image(8, 3, i); },
                                 .target_kind = kind,
                                 .values = {{0}, {1}, {0}, {1}, {1}}});
    EXPECT_EQ(split(dataset).augment, Augment::None);
  }
}

TEST(Defaults, FollowTheDataWhereTheStatisticsOfWeightsWouldHideIt) {
  const Dataset faint = generated({"a", "b"}, 10, [](std::int64_t i) {
    Image image = noise_image(8, 1, i);
    for (std::uint8_t& level : image.values()) level = 100 + level / 64;
    return image;
  });
  const Preprocessing usual = {.mean = {0.5}, .deviation = {0.25}};
  const Splits obeyed = split(faint, {.preprocessing = usual});
  EXPECT_EQ(obeyed.train.preprocessing().deviation[0], 0.25);
  EXPECT_THAT(kinds_of(obeyed), ElementsAre("range"));
  const Splits splits = split(faint, {.preprocessing = usual, .binding = Preprocessing()});
  EXPECT_NEAR(splits.train.preprocessing().deviation[0], 1.118 / 255, 3e-4);
  EXPECT_THAT(kinds_of(splits), ElementsAre("range"));
}

TEST(Defaults, SixteenBitsGiveTheInputOfTheSamePicturesStretchedOverEight) {
  const auto picture = [](std::int64_t i) { return noise_image({24, 32}, 1, i); };
  for (const LevelRange range : {LevelRange{0, 1020}, LevelRange{51200, 52220}}) {
    const Dataset deep = generated({"a", "b"}, 20, [&](std::int64_t i) {
      Image image({24, 32}, 1, 16);
      std::ranges::transform(levels_of(picture(i)), image.values<std::uint16_t>().begin(),
                             [&](int level) { return range.black + 4 * level; });
      return image;
    });
    const Dataset with_dead_pixels = generated({"a", "b"}, 20, [&](std::int64_t i) {
      Image image = deep.image(i);
      image.values<std::uint16_t>()[i] = i % 2 == 0 ? 0 : 65535;
      return image;
    });
    EXPECT_TRUE(complete({}, with_dead_pixels).range == range);
    for (const Preprocessing& given : {Preprocessing(), {.mean = {0.45}, .deviation = {0.22}}}) {
      const Splits splits = split(deep, {.preprocessing = given});
      EXPECT_TRUE(splits.train.preprocessing().range == range);
      EXPECT_THAT(kinds_of(splits), ElementsAre());
      const LoaderOptions options = {.augment = Augment::Flips, .seed = 1};
      const Splits narrow = split(generated({"a", "b"}, 20, picture), {.preprocessing = given});
      EXPECT_THAT(
          (*Loader(splits.train, options).begin()).images.to_vector<float>(),
          testing::Pointwise(testing::FloatNear(1e-3),
                             (*Loader(narrow.train, options).begin()).images.to_vector<float>()));
    }
    const Preprocessing elsewhere = {.deviation = {0.22}, .range = {30000, 31000}};
    EXPECT_THAT(kinds_of(split(deep, {.preprocessing = elsewhere})), ElementsAre("range"));
  }
  EXPECT_ERROR(preprocess(picture(0), {.range = {9, 3}}), "range must rise");
}

TEST(Defaults, ShiftsBringNoBlackIntoEvenBrightFrames) {
  const Splits splits = split(generated({"a", "b"}, 20, [](std::int64_t i) {
    Image image = noise_image(28, 1, i);
    for (std::uint8_t& value : image.values()) value = 200 + value % 5;
    return image;
  }));
  const Batch batch = *Loader(splits.train, {.augment = splits.augment}).begin();
  // Three deviations below the mean are 197.8 levels.
  const Preprocessing& input = splits.train.preprocessing();
  EXPECT_NEAR(std::ranges::min(batch.images.to_vector<float>()),
              (198.0 / 255 - input.mean[0]) / input.deviation[0], 1e-3);
}

TEST(Defaults, OneColourImageAmongManyGreyOnesKeepsColour) {
  Source source{.classes = {"grey", "colour"}, .labels = Numbers(400), .read = [](std::int64_t i) {
                  return noise_image(70, i == 7 || i == 9 ? 3 : 1, i);
                }};
  source.labels[7] = source.labels[9] = 1;
  const Dataset dataset(source);
  const Splits splits = split(dataset);
  EXPECT_EQ(splits.train.preprocessing().channels, 3);
  EXPECT_EQ((*Loader(splits.validation).begin()).images.size(1), 3);
  EXPECT_EQ(complete({}, dataset).channels, 3);
  EXPECT_THAT(kinds_of(split(dataset, {.preprocessing = {.channels = 1}})),
              testing::Contains("colour"));
}

}  // namespace
}  // namespace linnet::data
