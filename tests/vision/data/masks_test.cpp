#include <map>

#include "tests/vision/data/file_formats.h"

namespace linnet::data {
namespace {

class Masks : public testing::Test {
 protected:
  /// Five images of one row, whose masks are `mask(index)`.
  Splits open_rows(std::int64_t width, const std::function<File(int)>& mask,
                   const TargetFormat& format = {}) const {
    for (int i = 0; i < 5; ++i) {
      folder_.write(fmt::format("images/{}.png", i), encode_png(noise_image({1, width}, 3, i)));
      folder_.write(fmt::format("masks/{}_mask.png", i), mask(i));
    }
    return open(folder_.path, {.targets = format});
  }

  std::vector<int> classes_of(const File& mask, const TargetFormat& format = {}) const {
    return levels_of(open_rows(
                         4, [&](int) { return mask; }, format)
                         .train.mask(0));
  }

  static File grey(const File& levels) { return png_row(levels.size(), 8, 0, levels); }
  static File indexed(const File& indices, const File& palette) {
    File png = png_row(indices.size(), 8, 3, indices);
    const File chunks = file_of({png_chunk("PLTE", palette), png_chunk("tRNS", {0, 0})});
    png.insert(png.begin() + 33, chunks.begin(), chunks.end());
    return png;
  }

  TempFolder folder_;
};

TEST_F(Masks, AreReadAsPeopleSaveThem) {
  EXPECT_THAT(classes_of(grey({0, 1, 3, 1})), ElementsAre(0, 1, 3, 1));
  EXPECT_THAT(classes_of(grey({0, 255, 255, 0})), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(classes_of(grey({0, 1, 255, 0})), ElementsAre(0, 1, kIgnoredPixel, 0));
  EXPECT_THAT(classes_of(grey({0, 128, 255, 0})), ElementsAre(0, 1, 2, 0));
  EXPECT_THAT(classes_of(grey({0, 1, 2, 7}), {.ignore_index = 7}),
              ElementsAre(0, 1, 2, kIgnoredPixel));
  EXPECT_THAT(classes_of(grey({0, 1, 255, 0}), {.ignore_index = -1}), ElementsAre(0, 1, 2, 0));
  EXPECT_THAT(classes_of(png_row(4, 2, 0, {0b00011011})), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(classes_of(png_row(4, 16, 0, {0, 0, 0, 2, 0, 1, 0, 0})), ElementsAre(0, 2, 1, 0));
  EXPECT_THAT(classes_of(indexed({2, 0, 1, 2}, {9, 9, 200, 200, 0, 0, 0, 0, 0})),
              ElementsAre(2, 0, 1, 2));
  EXPECT_THAT(classes_of(png_row(4, 8, 4, {255, 0, 255, 255, 9, 0, 255, 255})),
              ElementsAre(0, 1, 0, 1));

  EXPECT_THAT(classes_of(png_row(4, 8, 4, {0, 0, 0, 255, 0, 0, 0, 255})), ElementsAre(0, 1, 0, 1));

  const Splits colours = open_rows(3, [](int) {
    return png_row(3, 8, 2, {255, 0, 0, 0, 0, 0, 0, 128, 0});
  });
  EXPECT_THAT(colours.train.classes(), ElementsAre("0", "#008000", "#ff0000"));
  EXPECT_THAT(levels_of(colours.train.mask(0)), ElementsAre(2, 0, 1));
}

TEST_F(Masks, ARenumberedPaletteGoesByItsColours) {
  const Splits splits = open_rows(2, [](int i) {
    return i % 2 == 0 ? indexed({0, 1}, {0, 0, 0, 200, 0, 0})
                      : indexed({1, 0}, {200, 0, 0, 0, 0, 0});
  });
  for (std::int64_t i = 0; i < splits.train.size(); ++i)
    EXPECT_THAT(levels_of(splits.train.mask(i)), ElementsAre(0, 1));
}

TEST_F(Masks, AnEmptyGreyOneDoesNotChangeWhatAPaletteMeans) {
  const Splits splits = open_rows(2, [](int i) {
    return i == 0 ? grey({0, 0}) : indexed({0, 1}, {9, 9, 9, 200, 0, 0});
  });
  EXPECT_THAT(splits.train.classes(), ElementsAre("0", "1"));
}

TEST_F(Masks, AHalfTurnIsAnErrorSinceNoShapeShowsIt) {
  for (int i = 0; i < 3; ++i) {
    folder_.write(fmt::format("images/{}.jpg", i),
                  with_orientation(encode_jpeg(noise_image({1, 3}, 3, i)), 3));
    folder_.write(fmt::format("masks/{}.png", i), grey({0, 0, 1}));
  }
  EXPECT_ERROR(open(folder_.path), "nothing shows which way their masks were drawn");
}

TEST_F(Masks, BlackAndWhiteSurviveJpeg) {
  const Splits splits = open_rows(8, [](int) { return grey({0, 3, 1, 100, 247, 251, 254, 255}); });
  EXPECT_THAT(levels_of(splits.train.mask(0)), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
  EXPECT_EQ(splits.findings.at(0).kind, "blurred_masks");
}

TEST_F(Masks, FaultsAreNamedWithTheirFiles) {
  EXPECT_ERROR(classes_of(grey({0, 0, 0, 0})), "hold 1 class");
  EXPECT_ERROR(open_rows(2,
                         [](int i) {
                           return grey({0, static_cast<std::uint8_t>(i == 0 ? 255 : 1)});
                         }),
               "--ignore-index 255");
  EXPECT_ERROR(classes_of(grey({0, 1, 2, 0}), {.mask_values = {0, 1}}), "0_mask.png: it holds 2");

  folder_.write("images/alone.png", encode_png(noise_image(4, 3, 9)));
  const Splits splits = open_rows(2, [](int i) { return i == 3 ? grey({0, 1, 1}) : grey({0, 1}); });
  EXPECT_THAT(splits.findings.at(0).message, HasSubstr("alone.png (an image without a mask)"));
  EXPECT_THAT(splits.findings.at(1).message,
              HasSubstr("3_mask.png: it is 1x3, but the image is 1x2"));
}

TEST_F(Masks, TurnWithTheirImageUnlessTheyAreUprightAlready) {
  Image column({3, 1}, 1);
  column.values()[0] = 1;
  for (const char* part : {"train", "val"}) {
    for (int i = 0; i < 2; ++i) {
      folder_.write(fmt::format("{}/images/{}.jpg", part, i),
                    with_orientation(encode_jpeg(noise_image({1, 3}, 3, part[0] + 10 * i)), 8));
      folder_.write(fmt::format("{}/masks/{}.png", part, i),
                    i == 0 ? grey({0, 0, 1}) : encode_png(column));
    }
  }
  const Dataset train = open(folder_.path).train;
  EXPECT_TRUE(train.mask(0) == column);
  EXPECT_TRUE(train.mask(1) == column);
}

/// Blocks of the classes 0 and 2, which the image shows as black and white.
Image block_mask(Size2d size, std::int64_t block, std::int64_t index) {
  Image mask(size, 1);
  for (std::int64_t at = 0; at < size.height * size.width; ++at) {
    mask.values()[at] =
        2 * Generator(index, at / size.width / block, at % size.width / block).below(2);
  }
  return mask;
}

Image shown(Image mask) {
  for (std::uint8_t& value : mask.values()) value = value == 0 ? 0 : 255;
  return mask;
}

TEST(MaskLoader, MovesEachMaskWithItsImageAndNeverBlendsClasses) {
  const Dataset blocks({.classes = {"a", "b", "c"},
                        .read =
                            [](std::int64_t i) {
                              return shown(block_mask({60, 90}, 15, i));
                            },
                        .names = Names(6),
                        .target_kind = TargetKind::Mask,
                        .read_mask =
                            [](std::int64_t i) {
                              return block_mask({60, 90}, 15, i);
                            }});
  for (const Resize resize : {Resize::Squash, Resize::Pad, Resize::Tile, Resize::Crop}) {
    for (const Augment augment : {Augment::None, Augment::Flips, Augment::Photo}) {
      Loader loader(blocks.with({.size = 40, .resize = resize}),
                    {.shuffle = true, .augment = augment});
      const Batch batch = *loader.begin();
      const std::vector<int> levels = levels_of(batch.images);
      std::map<std::int64_t, int> counts;
      int wrong = 0;
      for (std::size_t at = 0; const std::int64_t label : batch.labels.to_vector<std::int64_t>()) {
        ++counts[label];
        wrong += (levels[at++] > 110) != (label == 2) ? 1 : 0;
      }
      EXPECT_LT(wrong, levels.size() / 25) << to_string(resize) << ", " << to_string(augment);
      EXPECT_EQ(counts[1], 0);
      EXPECT_EQ(counts[kIgnoredPixel] > 0, resize == Resize::Pad);
    }
  }
}

TEST_F(Masks, TooFineToShrinkAreTrainedInTiles) {
  const auto input_for = [&](std::int64_t block) {
    for (int i = 0; i < 3; ++i) {
      folder_.write(fmt::format("images/{}.png", i), encode_png(shown(block_mask(128, block, i))));
      folder_.write(fmt::format("masks/{}.png", i), encode_png(block_mask(128, block, i)));
    }
    return open(folder_.path, {.preprocessing = {.size = 32}}).train.preprocessing();
  };
  EXPECT_EQ(input_for(4).resize, Resize::Tile);
  EXPECT_EQ(input_for(4).tile_scale, 1);
  EXPECT_EQ(input_for(32).resize, Resize::Squash);
}

}  // namespace
}  // namespace linnet::data
