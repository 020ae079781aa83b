// The layouts and legends of masks, as labelling tools export them.
#include "tests/vision/data/layouts.h"

namespace linnet::data {
namespace {

TEST_F(Layouts, MasksPairUpUnderAnyUsualNames) {
  int number = 0;
  for (const auto& [images, masks] : {std::pair{"img_dir/{}/{}.png", "ann_dir/{}/{}.png"},
                                      {"{}/image/{}.png", "{}/label/{}.png"},
                                      {"{}/image/{}.png", "{}/gt/{}_gt.png"},
                                      {"{}/{}.png", "{}_masks/{}.png"},
                                      {"{}/{}_sat.png", "{}/{}_mask.png"},
                                      {"{}/x_jpg.rf.{}.png", "{}/x_jpg.rf.{}_mask.png"}}) {
    const fs::path set = std::to_string(number++);
    for (const auto& [part, i] : {std::pair{"train", 0}, {"train", 1}, {"valid", 0}}) {
      image(set / fmt::format(fmt::runtime(images), part, i));
      mask(set / fmt::format(fmt::runtime(masks), part, i));
    }
    const Splits splits = open(root_ / set);
    EXPECT_EQ(splits.targets.layout, "masks") << masks;
    EXPECT_THAT(sizes_of(splits), ElementsAre(2, 1, 0)) << masks;
    EXPECT_THAT(splits.unused_files, ElementsAre()) << masks;
  }
  text("5/train/_classes.csv", "Pixel Value, Class\n0, background\n1, rust");
  EXPECT_THAT(open(root_ / "5").train.classes(), ElementsAre("background", "rust"));
}

TEST_F(Layouts, VocMasksKeepTheirListsAndNames) {
  for (const std::string name : {"a", "b", "c", "unlisted"}) {
    image("JPEGImages/" + name + ".png");
    mask("SegmentationClass/" + name + ".png", {0, 200, 100});
    mask("SegmentationObject/" + name + ".png", {0, 1, 2, 3});
  }
  text("ImageSets/Segmentation/train.txt", "a\r\nb\r\n");
  text("ImageSets/Segmentation/val.txt", "c\n");
  text("labelmap.txt",
       "# "
       "label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:200,200,200::\ndog:100,100,100::\n");
  const Splits splits = open(root_);
  EXPECT_THAT(sizes_of(splits), ElementsAre(2, 1, 0));
  EXPECT_THAT(splits.train.classes(), ElementsAre("background", "dog", "cat"));
  EXPECT_TRUE(splits.train.mask(0) == bands({0, 2, 1}));
  EXPECT_EQ(splits.unused_files.size(), 6);

  text("labelmap.txt", "name,r,g,b\n\"ground\",\"0\",0,0\n7,200,200,200\nold\u00A0dog,100,100,100");
  EXPECT_THAT(open(root_).train.classes(), ElementsAre("ground", "old dog", "7"));
  text("labelmap.txt", "background:n/a,0,0::\ncat:200,200,200::\ndog:100,100,100::\n");
  EXPECT_THAT([&] { open(root_); }, testing::ThrowsMessage<Error>(HasSubstr("line 1 needs")));
}

TEST_F(Layouts, CityscapesIgnoresWhatItsBenchmarkDoes) {
  for (const std::string part : {"train", "val", "test"}) {
    image(fmt::format("leftImg8bit/{0}/ulm/{0}_leftImg8bit.png", part));
    mask(fmt::format("gtFine/{0}/ulm/{0}_gtFine_labelIds.png", part), {1, 7, 26, 9});
    mask(fmt::format("gtFine/{0}/ulm/{0}_gtFine_instanceIds.png", part));
  }
  const Splits splits = open(root_);
  EXPECT_THAT(sizes_of(splits), ElementsAre(1, 1, 0));
  EXPECT_THAT(splits.train.classes(), ElementsAre("road", "car"));
  EXPECT_TRUE(splits.train.mask(0) == bands({kIgnoredPixel, 0, 1, kIgnoredPixel}));

  text("label_colors.txt", "0 0 0 background\n255 0 0 red light\n");  // As CVAT exports it.
  EXPECT_EQ(open(root_).train.classes().at(1), "red light");
}

TEST_F(Layouts, SmoothedMasksKeepTheirClassesAndLoseOnlyTheirEdges) {
  const Image sharp = resize(bands({0, 100, 220, 0}), {16, 32});
  for (const std::string set : {"resized", "jpeg"}) {
    image(set + "/images/a.png");
    const Image blurred =
        resize(resize(sharp, {16, 25}, Interpolation::Bilinear), {16, 32}, Interpolation::Bilinear);
    if (set == "jpeg")
      folder_.write("jpeg/masks/a.jpg", encode_jpeg(bands({0, 0, 100, 100, 220, 220, 0}), 90));
    if (set == "resized") folder_.write("resized/masks/a.png", encode_png(blurred));
    const Splits splits = open_whole(set);
    ASSERT_EQ(splits.train.classes().size(), 3) << set;
    const std::vector<int> row = levels_of(splits.train.mask(0));
    EXPECT_THAT((std::vector{row[1], row[12], row[20], row[31]}), ElementsAre(0, 1, 2, 0)) << set;
    EXPECT_EQ(std::ranges::count(row, kIgnoredPixel) > 0, set == "resized");
  }
}

TEST_F(Layouts, MasksThatNumberObjectsAreRefusedUnlessTheNumbersAreNamed) {
  std::vector<std::uint8_t> levels = {0, 1};
  for (std::uint8_t count = 2; count < 7; ++count) {
    levels.push_back(count);
    image(fmt::format("images/{}.png", count));
    mask(fmt::format("masks/{}.png", count), levels);
  }
  EXPECT_ERROR(open(root_), "seem to number instances");
  text("classes.txt", "none\nL1\nL2\nL3\nL4\nL5\nS1\n");
  EXPECT_EQ(open(root_).train.classes().back(), "S1");
}

}  // namespace
}  // namespace linnet::data
