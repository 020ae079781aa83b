#include <array>
#include <map>

#include "tests/vision/data/fixtures.h"

namespace linnet::data {
namespace {

using Levels = std::vector<int>;

Image image_of(Size2d size, int channels, const Levels& levels, int bits = 8) {
  Image image(size, channels, bits);
  if (bits == 8) std::ranges::copy(levels, image.values().begin());
  if (bits == 16) std::ranges::copy(levels, image.values<std::uint16_t>().begin());
  return image;
}

Image transformed(const Transform& transform, Image image, std::uint64_t seed = 0) {
  Generator generator(seed);
  transform(image, generator);
  return image;
}

std::set<Levels> outcomes(const Transform& transform, const Image& image, int draws = 60) {
  std::set<Levels> seen;
  for (int seed = 0; seed < draws; ++seed)
    seen.insert(levels_of(transformed(transform, image, seed)));
  return seen;
}

/// A white block on black, with each kind of field marking it.
Sample marked_sample(Size2d size, int channels, int bits, Generator& generator) {
  const std::int64_t left = 4 + generator.below(size.width - 16);
  const std::int64_t top = 4 + generator.below(size.height - 14);
  Levels pixels, classes;
  for (std::int64_t at = 0; at < size.height * size.width; ++at) {
    const std::int64_t x = at % size.width - left, y = at / size.width - top;
    classes.push_back(x >= 0 && x < 8 && y >= 0 && y < 6 ? 2 : 0);
    pixels.insert(pixels.end(), channels, classes.back() / 2 * ((1 << bits) - 1));
  }
  const Image image = image_of(size, channels, pixels, bits);
  const auto x = static_cast<double>(left), y = static_cast<double>(top);
  return {
      .image = image,
      .inputs = {{"twin", Picture(image)}},
      .targets = {{"mask", Mask(image_of(size, 1, classes))},
                  {"boxes", Boxes({{x, y, x + 8, y + 6}})},
                  {"points", Points(std::vector<Keypoint>{{x + 4, y + 3}})},
                  {"map", PixelMap(from_vector(std::vector<float>(classes.begin(), classes.end()),
                                               {1, size.height, size.width}))}}};
}

/// Finds the block again in each form, where it is still whole. Returns whether it is.
bool expect_fields_agree(const Sample& sample) {
  const std::int64_t width = sample.image.width(), count = sample.image.height() * width;
  EXPECT_TRUE(sample.inputs.get<Picture>("twin").image == sample.image);
  const std::vector<BoundingBox>& boxes = sample.targets.get<Boxes>("boxes").boxes;
  if (boxes.empty() || std::min(boxes[0].left, boxes[0].top) < 1.5 ||
      boxes[0].right > static_cast<double>(width) - 1.5 ||
      boxes[0].bottom > static_cast<double>(sample.image.height()) - 1.5) {
    return false;
  }
  const Keypoint point = sample.targets.get<Points>("points").points[0];
  EXPECT_EQ(point.visibility, 1);
  const std::map<std::string, Tensor> forms = {{"image", preprocess(sample.image, {})},
                                               {"mask", sample.targets.get("mask").tensor()},
                                               {"map", sample.targets.get("map").tensor()}};
  for (const auto& [name, tensor] : forms) {
    const std::vector<double> values = tensor.to_vector<double>();
    const double full = name == "image" ? 1 : 2;
    double mass = 0, x = 0, y = 0;
    BoundingBox extent = {99, 99, 0, 0};
    for (std::int64_t at = 0; at < count; ++at) {
      const double value = values[values.size() - count + at];
      if (value == kIgnoredPixel) continue;
      EXPECT_TRUE(name != "mask" || value == 0 || value == 2);
      const auto column = static_cast<double>(at % width);
      const double row = std::floor(static_cast<double>(at) / static_cast<double>(width));
      mass += value;
      x += value * (column + 0.5);
      y += value * (row + 0.5);
      if (value < 0.4 * full) continue;
      extent = {std::min(extent.left, column), std::min(extent.top, row),
                std::max(extent.right, column + 1), std::max(extent.bottom, row + 1)};
    }
    const double tolerance = name == "mask" ? 0.51 : 0.2;
    EXPECT_NEAR(x / mass, point.x, tolerance) << name;
    EXPECT_NEAR(y / mass, point.y, tolerance) << name;
    for (const auto side :
         {&BoundingBox::left, &BoundingBox::top, &BoundingBox::right, &BoundingBox::bottom}) {
      EXPECT_NEAR(extent.*side, boxes[0].*side, 1.3) << name;
    }
  }
  return true;
}

TEST(Transforms, MoveEveryFieldWithThePixels) {
  const std::map<std::string, Transform> all = {
      {"resized crop", RandomResizedCrop({24, 28}, {.scale = {0.4, 1}})},
      {"crop", RandomCrop({26, 30}, {.padding = 4})},
      {"horizontal", RandomHorizontalFlip(1)},
      {"vertical", RandomVerticalFlip(1)},
      {"turn", RandomQuarterTurn()},
      {"shift", RandomShift(0.2)},
      {"affine",
       RandomAffine({.degrees = 180, .translate = 0.1, .scale = {0.8, 1.3}, .shear = 10})},
      {"zoom", RandomZoom({30, 36})},
      {"several",
       Compose({RandomApply(RandomVerticalFlip(1)), RandomQuarterTurn(), RandomCrop(26)})}};
  for (const auto& [name, transform] : all) {
    int compared = 0;
    for (int seed = 0; seed < 12; ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", name, seed));
      Generator generator(seed);
      Sample sample = marked_sample({28, seed % 3 == 0 ? 35 : 28}, seed % 2 == 0 ? 1 : 3,
                                    seed / 2 % 2 == 0 ? 8 : 16, generator);
      transform(sample, generator);
      compared += expect_fields_agree(sample) ? 1 : 0;
    }
    EXPECT_GE(compared, 4) << name;
  }
}

TEST(Transforms, FlipsTurnsAndCropsOnlyRearrangePixels) {
  const Image square = image_of(2, 1, {1, 2, 3, 4}), wide = image_of({1, 3}, 1, {1, 2, 3});
  using Set = std::set<Levels>;
  EXPECT_EQ(outcomes(RandomHorizontalFlip(), square), (Set{{1, 2, 3, 4}, {2, 1, 4, 3}}));
  EXPECT_EQ(outcomes(RandomVerticalFlip(), square), (Set{{1, 2, 3, 4}, {3, 4, 1, 2}}));
  EXPECT_EQ(outcomes(RandomQuarterTurn(), square),
            (Set{{1, 2, 3, 4}, {3, 1, 4, 2}, {4, 3, 2, 1}, {2, 4, 1, 3}}));
  EXPECT_EQ(outcomes(RandomQuarterTurn(), wide), (Set{{1, 2, 3}, {3, 2, 1}}));
  EXPECT_EQ(outcomes(RandomCrop({1, 2}, {.padding = {0, 1}, .fill = 1}), wide),
            (Set{{255, 1}, {1, 2}, {2, 3}, {3, 255}}));
  EXPECT_EQ(outcomes(RandomCrop({1, 4}, {.pad_if_needed = true}), wide),
            (Set{{0, 1, 2, 3}, {1, 2, 3, 0}}));
  EXPECT_EQ(outcomes(RandomAffine({.degrees = {90, 90}}), square), (Set{{3, 1, 4, 2}}));
  EXPECT_EQ(outcomes(RandomAffine({.translate = {0.34, 0}}), wide),
            (Set{{0, 1, 2}, {1, 2, 3}, {2, 3, 0}}));
  EXPECT_ERROR(transformed(RandomCrop(2), wide), "1x3 is too small for a crop of 2x2");
}

TEST(Transforms, ResizedCropsKeepToTheirAreasAndShapes) {
  // The image's corners show what was cut out.
  const auto crop_of = [](Size2d size, const ResizedCropOptions& options, int seed) {
    const Keypoint far = {static_cast<double>(size.width), static_cast<double>(size.height)};
    Sample sample{.image = Image(size, 1), .targets = {{"corners", Points({{0, 0}, far})}}};
    Generator generator(seed);
    RandomResizedCrop(4, options)(sample, generator);
    const std::vector<Keypoint>& moved = sample.targets.get<Points>("corners").points;
    EXPECT_TRUE(moved[0].x <= 0 && moved[0].y <= 0 && moved[1].x > 3.999 && moved[1].y > 3.999);
    return Size2d(std::lround(4 * far.y / (moved[1].y - moved[0].y)),
                  std::lround(4 * far.x / (moved[1].x - moved[0].x)));
  };
  std::set<double> areas, ratios;
  for (int seed = 0; seed < 100; ++seed) {
    const auto [height, width] = crop_of(100, {.scale = {0.2, 0.4}, .ratio = {1, 2}}, seed);
    areas.insert(static_cast<double>(height * width) / 1e4);
    ratios.insert(static_cast<double>(width) / static_cast<double>(height));
  }
  EXPECT_NEAR(*areas.begin(), 0.2, 0.015);
  EXPECT_NEAR(*areas.rbegin(), 0.4, 0.015);
  EXPECT_NEAR(*ratios.begin(), 1, 0.08);
  EXPECT_NEAR(*ratios.rbegin(), 2, 0.08);
  EXPECT_EQ(crop_of({9, 200}, {.scale = {0.9, 1}}, 0), Size2d(9, 12));
}

TEST(Transforms, ComposeInOrderAndTakeEitherKindOfCallable) {
  const auto add = [](Image& image, Generator&) { image.values()[0] += 1; };
  const auto twice = [](Sample& sample, Generator&) { sample.image.values()[0] *= 2; };
  const Image three = flat_image(1, 1, 3);
  EXPECT_EQ(levels_of(transformed(Compose({add, twice, {}, add}), three)), Levels{9});
  int applied = 0;
  for (int seed = 0; seed < 200; ++seed)
    applied += transformed(RandomApply(add, 0.2), three, seed).values()[0] - 3;
  EXPECT_NEAR(applied, 40, 15);
  EXPECT_TRUE(Transform(add));
  EXPECT_FALSE(Transform(std::function<void(Image&, Generator&)>()));
  EXPECT_FALSE(Compose({Transform(), Transform()}));

  Sample sample{.image = three, .targets = {{"boxes", Boxes({{0, 0, 1, 1}})}}};
  Generator generator(0);
  const Transform grow = [](Image& image, Generator&) { image = Image(2, 1); };
  EXPECT_ERROR(grow(sample, generator), "from 1x1 to 2x2, which its mask, boxes or points cannot");
}

TEST(Transforms, ColorJitterBlendsWithBlackTheMeanAndGrey) {
  const Image narrow = noise_image({9, 23}, 3, 1);
  const Levels levels = levels_of(narrow);
  const auto luma_at = [&](std::size_t i) {
    return 0.299 * levels[i / 3 * 3] + 0.587 * levels[i / 3 * 3 + 1] +
           0.114 * levels[i / 3 * 3 + 2];
  };
  double mean = 0;
  for (std::size_t i = 0; i < levels.size(); ++i) mean += luma_at(i) / (9 * 23 * 3);
  Levels raised = levels;
  for (int& level : raised) level = 50000 + 4 * level;
  for (int seed = 0; seed < 8; ++seed) {
    const double most = seed < 4 ? 0.4 : 1;
    const ColorJitter jitter({most, most, most});
    Sample deep{.image = image_of({9, 23}, 3, raised, 16), .range = {50000, 51020}};
    Generator generator(seed), twin(seed);
    jitter(deep, generator);
    const Levels result = levels_of(transformed(jitter, narrow, seed));
    std::array<double, 3> factors = {};
    for (double& factor : factors) factor = twin.uniform(1 - most, 1 + most);
    for (std::size_t i = 0; i < levels.size(); ++i) {
      const double expected =
          factors[0] * std::lerp(mean, std::lerp(luma_at(i), levels[i], factors[2]), factors[1]);
      ASSERT_NEAR(result[i], std::clamp(expected, 0.0, 255.0), 1) << seed;
      ASSERT_NEAR(deep.image.values<std::uint16_t>()[i], 50000 + 4 * expected, 0.52) << seed;
    }
  }
  EXPECT_TRUE(transformed(ColorJitter({}), narrow) == narrow);
}

TEST(Transforms, HueGoesRoundTheColourWheel) {
  // Counted in sixths of a turn, as HSV does.
  const auto hue_of = [](const Levels& rgb) {
    const auto top = std::ranges::max_element(rgb) - rgb.begin();
    return 2.0 * static_cast<double>(top) + (rgb[(top + 1) % 3] - rgb[(top + 2) % 3]) / 200.0;
  };
  for (const Levels& rgb : {Levels{220, 20, 70}, {120, 220, 20}, {150, 20, 220}}) {
    for (int seed = 0; seed < 20; ++seed) {
      const Levels turned =
          levels_of(transformed(ColorJitter({.hue = 0.5}), image_of(1, 3, rgb), seed));
      Generator twin(seed);
      for (int factor = 0; factor < 3; ++factor) twin.bits();
      EXPECT_NEAR(std::remainder(hue_of(turned) - hue_of(rgb) - 6 * twin.uniform(-0.5, 0.5), 6), 0,
                  0.003);
      EXPECT_EQ(std::ranges::min(turned), 20);
      EXPECT_EQ(std::ranges::max(turned), 220);
    }
  }
}

TEST(Transforms, BlurIsAGaussianThatReflectsAtTheEdges) {
  const Image image = noise_image({5, 6}, 3, 2);
  const Levels blurred = levels_of(transformed(GaussianBlur({3, 5}, 1.5), image));
  const auto reflect = [](int at, int side) {
    return at < side ? std::abs(at) : 2 * side - 2 - at;
  };
  for (int at = 0; at < 90; ++at) {
    double sum = 0, total = 0;
    for (int tap = 0; tap < 15; ++tap) {
      const int down = tap / 5 - 1, across = tap % 5 - 2;
      const double weight = std::exp(-(down * down + across * across) / 4.5);
      const int pixel = 6 * reflect(at / 18 + down, 5) + reflect(at / 3 % 6 + across, 6);
      sum += weight * image.values()[3 * pixel + at % 3];
      total += weight;
    }
    EXPECT_NEAR(blurred[at], sum / total, 0.501);
  }
}

TEST(Transforms, ErasingPaintsOneRectangleOfTheInputsAlone) {
  const Image grey = flat_image(40, 1, 9);
  for (int seed = 0; seed < 10; ++seed) {
    Sample sample{grey, {{"twin", Picture(grey)}}, {{"clean", Picture(grey)}}};
    Generator generator(seed);
    RandomErasing({.p = 1, .scale = {0.125, 0.125}, .ratio = {2, 2}, .value = 1})(sample,
                                                                                  generator);
    const Levels levels = levels_of(sample.image);
    const auto corner = std::ranges::find(levels, 255) - levels.begin();
    Levels expected(1600, 9);
    for (std::int64_t y = 0; y < 20; ++y) std::fill_n(&expected.at(corner + 40 * y), 10, 255);
    EXPECT_EQ(levels, expected);
    EXPECT_TRUE(sample.inputs.get<Picture>("twin").image == sample.image);
    EXPECT_TRUE(sample.targets.get<Picture>("clean").image == grey);
  }
  EXPECT_TRUE(transformed(RandomErasing({.p = 0}), grey) == grey);
  const Levels noisy = levels_of(transformed(RandomErasing({.p = 1, .noise = true}), grey));
  EXPECT_GT(std::set(noisy.begin(), noisy.end()).size(), 20);
}

TEST(Transforms, BadOptionsAreRefused) {
  EXPECT_ERROR(RandomHorizontalFlip(50), "p must be from 0 to 1, not 50");
  EXPECT_ERROR(RandomResizedCrop(8, {.scale = {1, 0.5}}), "scale is from 1 to 0.5");
  EXPECT_ERROR(RandomAffine({.scale = 0.1}), "scale is from -0.1 to 0.1");
  EXPECT_ERROR(ColorJitter({.hue = 0.6}), "hue must be from 0 to 0.5");
  EXPECT_ERROR(GaussianBlur(4), "must be odd");
  Sample sample{.image = Image(8, 1), .targets = {{"label", Label(0)}}};
  Generator generator(0);
  EXPECT_ERROR(Mosaic(8, [](Generator&) { return Sample(); })(sample, generator),
               "only Boxes can be joined, but 'label' is not");
}

TEST(Loader, ACropToTheInputsSizeGetsTheWholeImageInDetail) {
  // Gives the size that the transform is handed, and that of the batch.
  const auto sizes = [](Resize resize, const Transform& crop) {
    Size2d seen;
    const auto look = [&](Image& image, Generator&) { seen = image.size(); };
    const Dataset dataset =
        noise_dataset(1, {120, 160}, 1).with({.size = 24, .resize = resize, .crop_fraction = 0.8});
    Loader loader(dataset, {.augment = Augment::Photo, .transform = Compose({look, crop})});
    const std::int64_t side = loader.load(0, 0).images.size(3);
    return Numbers{seen.height, seen.width, side};
  };
  const RandomResizedCrop zoom(24, {.scale = {0.35, 1}});
  EXPECT_EQ(sizes(Resize::Crop, {}), (Numbers{24, 24, 24}));
  EXPECT_EQ(sizes(Resize::Crop, zoom), (Numbers{36, 48, 24}));
  EXPECT_EQ(sizes(Resize::Crop, RandomResizedCrop(24)), (Numbers{75, 100, 24}));
  EXPECT_EQ(sizes(Resize::Squash, zoom), (Numbers{36, 36, 24}));
  EXPECT_EQ(sizes(Resize::Crop, RandomCrop(24)), (Numbers{30, 40, 24}));
  EXPECT_EQ(sizes(Resize::Crop, RandomCrop(20)), (Numbers{24, 24, 20}));
}

TEST(Loader, AerialShowsEveryOrientationThatFits) {
  for (const Size2d size : {Size2d(2, 2), Size2d(2, 3)}) {
    Levels levels(size.height * size.width, 10);
    levels[0] = 200;
    levels[1] = 100;
    const Dataset dataset({"a"}, std::vector(100, image_of(size, 1, levels)), Numbers(100));
    std::set<Numbers> seen;
    for (const Batch& batch :
         Loader(dataset.with({.resize = Resize::Squash}),
                {.batch_size = 1, .augment = parse_augment("aerial"), .seed = 1})) {
      Levels shown = levels_of(batch.images);
      const auto first = std::ranges::max_element(shown);
      *first = 0;
      seen.insert({first - shown.begin(), std::ranges::max_element(shown) - shown.begin()});
    }
    EXPECT_EQ(seen.size(), size.width == 2 ? 8 : 4);
  }
}

}  // namespace
}  // namespace linnet::data
