#include <map>

#include "tests/vision/data/file_formats.h"

namespace linnet::data {
namespace {

using BoxList = std::vector<BoundingBox>;

/// Images a to d are 16 rows of 32 pixels. The last has no object.
class BoxFormats : public testing::Test {
 protected:
  void text(const fs::path& name, const std::string& content) const {
    folder_.write(name, bytes_of(content));
  }
  void images(const fs::path& train, const fs::path& held_out) const {
    for (const char name : {'a', 'b', 'c', 'd'}) {
      folder_.write((name == 'c' ? held_out : train) / (name + std::string(".png")),
                    encode_png(noise_image({16, 32}, 3, name)));
    }
  }

  static std::string voc(const std::string& objects, int width = 32, int height = 16) {
    return fmt::format(
        "<annotation><filename>old.jpg</filename><size><width>{}</width><height>{}</height></"
        "size>{}</annotation>",
        width, height, objects);
  }
  static std::string object(const std::string& name, const Numbers& sides, int difficult = 0) {
    return fmt::format(
        "<object><name> {} "
        "</name><difficult>{}</difficult><bndbox><xmin>{}</xmin><ymin>{}.0</ymin><xmax>{}</"
        "xmax><ymax>{}</ymax></bndbox></object>",
        name, difficult, sides[0], sides[1], sides[2], sides[3]);
  }
  static std::string coco(const std::string& images, const std::string& annotations) {
    return R"({"categories": [{"id": 10, "name": "dog", "supercategory": "pets"}, {"id": 0, "name": "pets"},
               {"id": 9, "name": " cat "}], "images": [)" +
           images + R"(], "annotations": [)" + annotations + "]}";
  }

  void write_yolo(const fs::path& train, const fs::path& held_out) const {
    text(train / "a.txt",
         "\xEF\xBB\xBF"
         "0 0.25 0.5 0.25 0.5\r\n\r\n1.0\t0,75 0,25 0,5 0,5 0.9\r\n");
    text(train / "b.txt", "1 0 0 1 0.5 0.5 1");  // A polygon.
    text(held_out / "c.txt", "0 0.25 0.5 0.25 0.5\n");
  }
  void write_voc(const fs::path& train, const fs::path& held_out) const {
    text(train / "a.xml", voc(object("cat", {4, 4, 12, 12}) + object("dog", {16, 0, 32, 8})));
    text(train / "b.xml", voc(object("dog", {0, 0, 32, 16}), 0, 0));
    text(held_out / "c.xml", voc(object("cat", {4, 4, 12, 12})));
  }
  void write_coco(const fs::path& train, const fs::path& held_out) const {
    text(train, coco(R"({"id": 1, "file_name": "C:\\set\\a.png", "width": 32, "height": 16},
                        {"id": "b", "file_name": "b.png"}, {"id": 3, "file_name": "d.png"})",
                     R"({"image_id": 1, "category_id": 9, "bbox": [4, 4, 8, 8]},
                        {"image_id": "b", "category_id": 10, "bbox": [0, 0, "32", 16.0]},
                        {"image_id": 1, "category_id": 10, "bbox": [16, 0, 16, 8], "iscrowd": 0})"));
    text(held_out, coco(R"({"id": 1, "file_name": "c.png"})",
                        R"({"image_id": 1, "category_id": 9, "bbox": [4, 4, 8, 8]})"));
  }

  static std::map<std::string, BoxList> boxes_by_name(const Dataset& dataset) {
    std::map<std::string, BoxList> all;
    for (std::int64_t i = 0; i < dataset.size(); ++i)
      all[fs::path(dataset.name(i)).stem()] = dataset.boxes(i);
    return all;
  }

  void expect_the_pets(const fs::path& name = {}) const {
    const Splits splits = open(folder_.path / name, {.augment = Augment::None});
    using Map = std::map<std::string, BoxList>;
    EXPECT_THAT(splits.train.classes(), ElementsAre("cat", "dog"));
    EXPECT_EQ(boxes_by_name(splits.train), (Map{{"a", {{4, 4, 12, 12, 0}, {16, 0, 32, 8, 1}}},
                                                {"b", {{0, 0, 32, 16, 1}}},
                                                {"d", {}}}));
    EXPECT_EQ(boxes_by_name(splits.validation), (Map{{"c", {{4, 4, 12, 12, 0}}}}));
    for (const Finding& finding : splits.findings)
      EXPECT_THAT(finding.kind, testing::AnyOf("unscored_class", "unlabelled")) << finding.message;
  }

  std::map<std::string, std::string> messages() const {
    std::map<std::string, std::string> all;
    for (const Finding& finding : open(folder_.path).findings) all[finding.kind] = finding.message;
    return all;
  }

  TempFolder folder_;
};

TEST_F(BoxFormats, YoloWithPartsAroundItsFolders) {
  images("train/images", "valid/images");
  write_yolo("train/labels", "valid/labels");
  text("data.yaml",
       "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [cat, dog]");
  expect_the_pets();
  expect_the_pets("data.yaml");
}

TEST_F(BoxFormats, YoloWithListsFromAnotherMachine) {
  images("images/all", "images/all");
  write_yolo("labels/all", "labels/all");
  text("one.txt", "./images/all/a.png\r\n/mnt/pets/images/all/b.png\r\nimages\\all\\d.png\r\n");
  text("pets.yml",
       "path: /mnt/pets\ntrain: one.txt\nval: [images/all/c.png]\ntest:\nnames:\n  1: dog\n  0: "
       "cat\n");
  expect_the_pets();
}

TEST_F(BoxFormats, YoloBesideItsImages) {
  images("train", "val");
  write_yolo("train", "val");
  text("train/classes.txt", "cat\r\ndog\r\n\r\n");
  expect_the_pets();
}

TEST_F(BoxFormats, VocWithLists) {
  images("JPEGImages", "JPEGImages");
  write_voc("Annotations", "Annotations");
  text("ImageSets/Main/trainval.txt", "a\r\nb\r\nc\r\nd\r\n");
  text("ImageSets/Main/val.txt", "c\n");
  text("ImageSets/Main/cat_train.txt", "a 1\n");
  text("ImageSets/Main/cat_val.txt", "c 1\n");
  expect_the_pets();
}

TEST_F(BoxFormats, VocBesideItsImages) {
  images("train", "valid");
  write_voc("train", "valid");
  expect_the_pets();
}

TEST_F(BoxFormats, CocoApartFromItsImages) {
  images("train2017", "val2017");
  write_coco("annotations/instances_train2017.json", "annotations/instances_val2017.json");
  expect_the_pets();
  EXPECT_EQ(open_validation(folder_.path / "annotations/instances_val2017.json").validation.size(),
            1);
}

TEST_F(BoxFormats, CocoBesideItsImages) {
  images("train", "valid");
  write_coco("train/_annotations.coco.json", "valid/_annotations.coco.json");
  expect_the_pets();
  const Splits swapped =
      open_validation(folder_.path, {.classes = {"Dog", "Cat"}, .targets = {TargetKind::Boxes}});
  EXPECT_EQ(swapped.validation.boxes(0).at(0).label, 1);
  EXPECT_ERROR(open(folder_.path, {.classes = {"cat"}, .targets = {TargetKind::Boxes}}),
               "class 'dog'");
}

TEST_F(BoxFormats, EachFaultIsNamedWithItsFile) {
  images("images/train", "images/val");
  write_yolo("labels/train", "labels/val");
  text("data.yaml", "train: images/train\nval: images/val\nnames: [cat, dog]");
  text("labels/train/b.txt", "0 .5 .5 0 .5\n0 .5 .5 -.2 .5\n1 1 .5 .5 .5\n2 .5 .5 .5 .5\n");
  text("labels/train/d.txt", "0 8 8 4 4");
  text("labels/train/gone.txt", "0 .5 .5 .5 .5");
  auto found = messages();
  EXPECT_THAT(found["empty_box"], HasSubstr("b.txt (line 1"));
  EXPECT_THAT(found["inverted_box"], HasSubstr("b.txt (line 2"));
  EXPECT_THAT(found["box_outside"], HasSubstr("b.txt (line 3"));
  EXPECT_THAT(found["unknown_class"], HasSubstr("b.txt (line 4, of class 2"));
  EXPECT_THAT(found["box_units"], HasSubstr("d.txt (line 1, of class 0 has pixels"));
  EXPECT_THAT(found["unpaired"], HasSubstr("gone.txt"));
  const auto boxes = boxes_by_name(open(folder_.path).train);
  EXPECT_EQ(boxes.at("b"), (BoxList{{24, 4, 32, 12, 1}}));
  EXPECT_FALSE(boxes.contains("d"));

  text("labels/train/d.txt", "\ncat .5 .5 .5 .5");
  EXPECT_THAT(messages()["bad_labels"], HasSubstr("d.txt (line 2: 'cat' is not a number"));
  for (const char* name : {"a", "b"}) text(fmt::format("labels/train/{}.txt", name), "0 8 8 4 4");
  EXPECT_ERROR(open(folder_.path), "pixels where fractions belong");
}

TEST_F(BoxFormats, CrowdsAndDifficultBoxesAreKeptToBeIgnored) {
  images("train", "val");
  write_voc("train", "val");
  text("val/c.xml", voc(object("cat", {4, 4, 12, 12}, 1)));
  EXPECT_EQ(open(folder_.path).validation.boxes(0).at(0).kind, BoxKind::Difficult);
  text("all.json",
       coco(R"({"id": 1, "file_name": "c.png"})",
            R"({"image_id": 1, "category_id": 9, "bbox": [4, 4, 8, 8], "iscrowd": 1})"));
  const Dataset crowd = open_validation(folder_.path / "all.json").validation;
  EXPECT_EQ(crowd.boxes(0).at(0).kind, BoxKind::Crowd);
  EXPECT_TRUE(crowd.classes_in(0).empty());
}

TEST_F(BoxFormats, ARecordedSizeShowsHowTheToolSawTheImage) {
  images("train", "val");
  write_voc("train", "val");
  fs::remove(folder_.path / "val/c.png");
  Image stored({16, 32}, 3);
  for (int y = 0; y < 8; ++y) std::fill_n(&stored.values()[3 * (y * 32 + 8)], 3 * 8, 255);
  text("val/c.xml", voc(object("cat", {8, 0, 16, 8})));
  for (const int orientation : {5, 6, 7, 8}) {
    folder_.write("val/c.jpg", with_orientation(encode_jpeg(stored), orientation));
    const Dataset held_out = open(folder_.path).validation;
    const BoundingBox box = held_out.boxes(0).at(0);
    EXPECT_EQ(box.right - box.left, 8);
    EXPECT_GT(held_out.image(0).values()[3 * std::lround((box.top + 4) * 16 + box.left + 4)], 200)
        << orientation;
    EXPECT_THAT(messages()["box_orientation"], HasSubstr("c.xml"));
  }
  text("val/c.xml", voc(object("cat", {8, 0, 16, 8}), 16, 32));
  EXPECT_FALSE(messages().contains("box_orientation"));
  text("val/c.xml", voc(object("cat", {8, 0, 16, 8}), 32, 64));
  EXPECT_THAT(messages()["image_size"], HasSubstr("c.xml"));
  EXPECT_EQ(open(folder_.path).validation.boxes(0), (BoxList{{4, 0, 8, 4}}));
}

TEST_F(BoxFormats, TwoFormatsInOneFolderNeedAChoice) {
  images("cat", "dog");
  write_voc("cat", "dog");
  write_coco("train.json", "val.json");
  EXPECT_ERROR(open(folder_.path), "can be read in 2 ways. Give --layout coco");
  EXPECT_EQ(open(folder_.path, {.targets = {.layout = "coco"}}).validation.size(), 1);
  EXPECT_EQ(find_target_kind(folder_.path, {.targets = {.layout = "classes"}}), TargetKind::Label);
  EXPECT_ERROR(open(folder_.path, {.targets = {.layout = "kitti"}}), "is none of classes, idx");
}

TEST_F(BoxFormats, VocCountsPixelsFromOneUnlessItsFilesShowOtherwise) {
  images(".", ".");
  const auto read = [&](const Numbers& sides) {
    for (const char* name : {"a.xml", "b.xml", "c.xml", "d.xml"})
      text(name, voc(object("cat", sides)));
    return open(folder_.path).train.boxes(0);
  };
  EXPECT_EQ(read({1, 5, 32, 12}), (BoxList{{0, 4, 32, 12}}));
  EXPECT_EQ(read({0, 5, 32, 12}), (BoxList{{0, 5, 32, 12}}));
}

TEST_F(BoxFormats, AHalfTurnGoesAsTheQuarterTurnsShow) {
  for (const auto& [name, orientation] : {std::pair{'a', 6}, {'b', 3}}) {
    folder_.write(fmt::format("{}.jpg", name),
                  with_orientation(encode_jpeg(noise_image({16, 32}, 3, name)), orientation));
    text(fmt::format("{}.xml", name), voc(object("cat", {2, 4, 10, 8})));
  }
  const auto boxes = boxes_by_name(open(folder_.path, {.validation_fraction = 0}).train);
  EXPECT_EQ(boxes.at("a"), (BoxList{{8, 2, 12, 10}}));
  EXPECT_EQ(boxes.at("b"), (BoxList{{22, 8, 30, 12}}));
}

TEST_F(BoxFormats, TwoYearsOfVocEachKeepTheirLists) {
  int seed = 0;
  for (const std::string year : {"VOC2007", "VOC2012"}) {
    for (const std::string part : {"train", "val", "test"}) {
      folder_.write(fmt::format("{}/JPEGImages/{}1.png", year, part),
                    encode_png(noise_image({16, 32}, 3, ++seed)));
      text(fmt::format("{}/Annotations/{}1.xml", year, part), voc(object("cat", {2, 4, 10, 8})));
      if (year == "VOC2007" || part != "test")
        text(fmt::format("{}/ImageSets/Main/{}.txt", year, part), part + "1\n");
    }
  }
  const Splits splits = open(folder_.path);
  EXPECT_THAT((Numbers{splits.train.size(), splits.validation.size(), splits.test.size()}),
              ElementsAre(2, 2, 1));
  EXPECT_THAT(splits.unused_files,
              testing::Contains(folder_.path / "VOC2012/JPEGImages/test1.png"));
}

/// Images of several shapes, each with a block whose level tells its class.
Dataset blocks(Resize resize) {
  Source source{.classes = {"dim", "bright"}, .target_kind = TargetKind::Boxes};
  std::vector<Image> images;
  for (std::int64_t i = 0; i < 12; ++i) {
    Image& image = images.emplace_back(Size2d(90 + 10 * i, 200 - 8 * i), 1);
    const std::int64_t left = 5 * i, top = 40 - 3 * i;
    for (std::int64_t y = top; y < top + 40; ++y)
      std::fill_n(&image.values()[y * image.width() + left], 50, i % 2 == 0 ? 110 : 250);
    const auto x = static_cast<double>(left), y = static_cast<double>(top);
    source.boxes.push_back({{x, y, x + 50, y + 40, i % 2}});
  }
  source.read = [images](std::int64_t i) { return images[i]; };
  return Dataset(source).with({.size = {64, 96}, .resize = resize});
}

TEST(BoxAugmentation, MovesTheBoxesWithThePixels) {
  for (const Augment augment : {Augment::None, Augment::Flips, Augment::Photo}) {
    for (const Resize resize : {Resize::Pad, Resize::Squash}) {
      Loader loader(
          blocks(resize),
          {.batch_size = 1, .shuffle = true, .augment = augment, .seed = 1, .mosaic_epochs = 2});
      for (int epoch = 0; epoch < 3; ++epoch) {
        int most = 0;
        for (const auto& [images, targets] : loader) {
          const std::vector<float> pixels = images.to_vector<float>();
          const std::vector<float> rows = targets.to_vector<float>();
          int count = 0;
          for (auto row = rows.begin(); row != rows.end(); row += 6) count += row[5] != 0 ? 1 : 0;
          most = std::max(most, count);
          for (int at = 0; at < 64 * 96; ++at) {
            const auto x = static_cast<float>(at % 96) + 0.5F,
                       y = std::floor(static_cast<float>(at) / 96) + 0.5F;
            float depth = -99;  // Within the nearest box.
            for (auto row = rows.begin(); row != rows.begin() + 6 * count; row += 6) {
              depth = std::max(depth, std::min({x - row[0], y - row[1], row[2] - x, row[3] - y}));
            }
            if (std::abs(depth) > 2) {
              ASSERT_EQ(pixels[at] > 0.2, depth > 0) << epoch << " " << at;
            }
          }
        }
        EXPECT_EQ(most > 1, augment == Augment::Photo && epoch < 2);
      }
    }
  }
  EXPECT_ERROR(Loader(blocks(Resize::Crop)), "--resize pad");
}

TEST(BoxDefaults, TheInputGrowsAsTheObjectsShrink) {
  const auto input_for = [](double side, bool both_ways) {
    Source source{.classes = {"thing"},
                  .read =
                      [=](std::int64_t i) {
                        return Image(both_ways && i % 2 == 1 ? Size2d(800, 600) : Size2d(600, 800),
                                     1);
                      },
                  .target_kind = TargetKind::Boxes,
                  .boxes = std::vector(2, BoxList{{0, 0, side, side}})};
    return complete({}, Dataset(source)).size;
  };
  EXPECT_EQ(input_for(200, false), Size2d(256, 320));
  EXPECT_EQ(input_for(25, true), Size2d(480));
  EXPECT_EQ(input_for(4, true), Size2d(640));
}

TEST(DrawBoxes, DrawsTheEdgesAndAnyNameWithinTheImage) {
  const Image drawn =
      draw_boxes(flat_image(60, 1, 7), {{20, 30, 70, 50, 0, 0.5}}, {"gr\xC3\xBCn\n\xFF"});
  const auto is_plain = [&](int y, int x) { return drawn.values()[3 * (60 * y + x)] == 7; };
  EXPECT_FALSE(is_plain(40, 20));
  EXPECT_FALSE(is_plain(22, 30));
  EXPECT_TRUE(is_plain(40, 30));
}

}  // namespace
}  // namespace linnet::data
