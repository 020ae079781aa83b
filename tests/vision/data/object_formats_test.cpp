// The formats of boxes and polygons, as labelling tools export them.
#include "tests/vision/data/layouts.h"
#include "vision/data/boxes/outlines.h"

namespace linnet::data {
namespace {

const TargetFormat kAsMasks = {.kind = TargetKind::Mask};

testing::Matcher<BoundingBox> is_near(double left, double top, double right, double bottom) {
  const auto near = [](double value) { return testing::DoubleNear(value, 1e-6); };
  return testing::AllOf(testing::Field(&BoundingBox::left, near(left)),
                        testing::Field(&BoundingBox::top, near(top)),
                        testing::Field(&BoundingBox::right, near(right)),
                        testing::Field(&BoundingBox::bottom, near(bottom)));
}

std::string coco_file(const std::string& images, const std::string& annotations) {
  return R"({"annotations": [)" + annotations + R"(], "images": [)" + images +
         R"(], "categories": [{"id": 1, "name": "cat"}]})";
}

TEST_F(Layouts, LabelMeGivesBoxesOrMasks) {
  for (const std::string name : {"train/a", "val/b"}) {
    image(name + ".png");
    text(name + ".json", R"({"version": "5.4.1", "flags": {}, "shapes": [
        {"label": "dog", "points": [[12, 8], [4, 2]], "shape_type": "rectangle", "group_id": null},
        {"label": "cat", "points": [[16, 0], [20, 0], [20, 4], [16, 4]], "group_id": 1},
        {"label": "Cat", "points": [[1, 1]], "shape_type": "point"},
        {"label": "cat\u200b", "points": [[28, 12], [32, 12], [32, 16], [28, 16]], "shape_type": "polygon", "group_id": 1}],
        "imagePath": "renamed.png", "imageData": null, "imageHeight": 16, "imageWidth": 32})");
  }
  const Splits boxes = open(root_);
  EXPECT_EQ(boxes.targets.layout, "labelme");
  EXPECT_THAT(sizes_of(boxes), ElementsAre(1, 1, 0));
  EXPECT_EQ(boxes.train.boxes(0), (Boxes{{4, 2, 12, 8, 1}, {16, 0, 32, 16, 0}}));
  EXPECT_THAT(boxes.notes, ElementsAre(HasSubstr("2 labels of the type 'point'")));
  EXPECT_THAT(boxes.unused_files, ElementsAre());

  const Splits masks = open(root_, {.targets = kAsMasks});
  EXPECT_THAT(masks.train.classes(), ElementsAre("background", "cat", "dog"));
  EXPECT_THAT(masks.train.values(0), ElementsAre(512 - 32 - 48, 32, 48));
  EXPECT_EQ(masks.train.mask(0).values()[2 * 32 + 4], 2);
}

TEST_F(Layouts, CvatGivesTurnedBoxesAndRunLengths) {
  image("images/Train/a.png");
  image("images/Validation/a.png");
  const std::string shapes = R"(width="32" height="16">
      <box label="cat" xtl="4" ytl="6" xbr="12" ybr="10" rotation="90"/>
      <mask label="dog" rle="1, 3, 2" left="20" top="3" width="3" height="2"/></image>)";
  text("annotations.xml",
       R"(<?xml version="1.0"?><annotations><image name="a.png" subset="Train" )" + shapes +
           R"(<image name="a.png" subset="Validation" )" + shapes + "</annotations>");
  const Splits splits = open(root_);
  EXPECT_EQ(splits.validation.name(0), root_ / "images/Validation/a.png");
  EXPECT_THAT(splits.train.boxes(0), ElementsAre(is_near(6, 4, 10, 12), is_near(20, 3, 23, 5)));
  EXPECT_THAT(open(root_ / "annotations.xml", {.targets = kAsMasks}).train.values(0),
              ElementsAre(512 - 35, 32, 3));
  text("annotations.xml", R"(<annotations><track id="0"></track></annotations>)");
  EXPECT_ERROR(open(root_), "tracks of a video");
}

TEST_F(Layouts, CocoGivesBoxesOrMasksFromAnyOutline) {
  image("images/a b.png");
  // The last is pycocotools' encoding of rows 2 to 4 of the columns 28 and 29.
  text("coco.json", coco_file(R"({"id": 1, "file_name": "a%20b.png"})", R"(
      {"image_id": 1, "category_id": 1, "segmentation": [[0, 0, 4, 0, 4, 2, 0, 2]]},
      {"image_id": 1, "category_id": 1, "bbox": [8, 6, 8, 4], "segmentation": [], "attributes": {"rotation": 90.0}},
      {"image_id": 1, "category_id": 1, "segmentation": {"size": [16, 32], "counts": [321, 2, 189]}},
      {"image_id": 1, "category_id": 1, "segmentation": {"size": [16, 32], "counts": "R>3=0n0"}})"));
  EXPECT_THAT(open_whole().train.boxes(0),
              ElementsAre(is_near(0, 0, 4, 2), is_near(10, 4, 14, 12), is_near(20, 1, 21, 3),
                          is_near(28, 2, 30, 5)));
  EXPECT_THAT(open_whole({}, kAsMasks).train.values(0), ElementsAre(512 - 48, 8 + 32 + 2 + 6));

  text("coco.json", coco_file(R"({"id": 1, "file_name": "a b.png"})",
                              R"({"image_id": 1, "category_id": 1, "bbox": [8, 6, 8, 4]})"));
  EXPECT_ERROR(open_whole({}, kAsMasks), "only boxes");
  text("coco.json", "{\"images\": [}");
  EXPECT_ERROR(open_whole("coco.json"), "coco.json: parse error at line 1");
}

TEST_F(Layouts, AMissingCocoImageLeavesItsNamesakeAlone) {
  for (const char* name : {"monday/1.png", "monday/2.png", "tuesday/2.png"}) image(name);
  std::string images;
  std::string boxes;
  int id = 0;
  for (const char* name :
       {"monday/1.png", "monday/2.png", "tuesday/1.png", "tuesday/2.png", "friday/1.png"}) {
    const char* const comma = id++ == 0 ? "" : ",";
    images += fmt::format(R"({}{{"id": {}, "file_name": "{}"}})", comma, id, name);
    boxes += fmt::format(R"({0}{{"image_id": {1}, "category_id": 1, "bbox": [{1}, 0, 9, 9]}})",
                         comma, id);
  }
  text("coco.json", coco_file(images, boxes));
  const Splits splits = open_whole();
  ASSERT_EQ(splits.train.size(), 3);
  EXPECT_EQ(splits.train.boxes(0), (Boxes{{1, 0, 10, 9}}));
  EXPECT_THAT(splits.findings[0].message,
              testing::AllOf(HasSubstr("tuesday/1.png"), HasSubstr("friday/1.png")));
}

class YoloSets : public Layouts {
 protected:
  void part(const fs::path& set, const std::string& name, int count,
            const std::string& row = "0 0.5 0.5 0.25 0.5") {
    for (int i = 0; i < count; ++i) {
      image(set / fmt::format("images/{}/{}.png", name, i));
      text(set / fmt::format("labels/{}/{}.txt", name, i), row);
    }
  }
};

TEST_F(YoloSets, KeypointsFollowTheBox) {
  part(".", "train", 8, "0 0.5 0.5 0.25 0.5 0.45 0.4 2 0.55 0.6 2");
  EXPECT_ERROR(open_whole(), "kpt_shape");
  text("data.yaml", "train: images/train\nkpt_shape: [2, 3]\nnames: [cat]");
  EXPECT_EQ(open_whole().train.boxes(0), (Boxes{{12, 4, 20, 12}}));
}

TEST_F(YoloSets, TheYamlIsObeyedAndATestSetThatItOmitsIsFound) {
  part(".", "train", 1);
  part("v2", "train", 3);
  part("v2", "valid", 2);
  part("v2", "test", 1);
  const auto open_with = [&](const std::string& lines) {
    text("set.yaml", lines + "\ntrain: images/train\ntrain_ratio: 0.8\nnc: 2");
    return open(root_ / "set.yaml");
  };
  const Splits splits = open_with("path: v2\nval: images/valid");
  EXPECT_THAT(sizes_of(splits), ElementsAre(3, 2, 1));
  EXPECT_THAT(splits.train.classes(), ElementsAre("0", "1"));
  EXPECT_ERROR(open_with("path: v2\nval: images/val"),
               "its val is images/val, which does not exist");
  EXPECT_ERROR(open_with("path: v3"), "its path is v3, which does not exist");
}

TEST_F(YoloSets, NamesAndListsMayBeInOtherFiles) {
  for (const std::string name : {"a b", "c", "d"}) {
    image("obj/" + name + ".png");
    text(name == "a b" ? "obj/a%20b.txt" : "obj/" + name + ".txt", "1 0.5 0.5 0.25 0.5");
  }
  text("train.txt", "data/obj/a b.png\ndata/obj/c.png");
  text("test.txt", "data/obj/d.png");
  for (const char* file : {"obj/_darknet.labels", "labels.txt"}) {
    text(file, "cat\ndog\n");
    const Splits splits = open_whole();
    EXPECT_THAT(splits.train.classes(), ElementsAre("cat", "dog"));
    EXPECT_THAT(splits.train.class_counts(), ElementsAre(0, 2));
    EXPECT_EQ(splits.test.size(), 1);
    fs::remove(root_ / file);
  }
}

TEST_F(YoloSets, ImagesWithoutLabelsAreCountedAndTooManyNeedAChoice) {
  part(".", "train", 2);
  image("images/train/new.png");
  EXPECT_THAT(open_whole().findings.at(0).message,
              HasSubstr("1 of the 3 images have no label file"));
  image("images/train/newer.png");
  EXPECT_ERROR(open_whole(), "--unlabelled background");
  EXPECT_EQ(open_whole({}, {.unlabelled = Unlabelled::Background}).train.size(), 4);
  EXPECT_EQ(open_whole({}, {.unlabelled = Unlabelled::Skip}).unused_files.size(), 2);
}

TEST_F(YoloSets, TooManyObjectsInAnImageAreRefused) {
  std::string rows;
  for (int i = 0; i <= 10'000; ++i) rows += "0 .5 .5 .2 .2\n";
  part(".", "train", 1, rows);
  EXPECT_ERROR(open_whole(), "line 10001: the image has more objects than the limit of 10000");
}

TEST(Outlines, FillThePixelsWhoseCentresAreInside) {
  Generator generator(0);
  for (int round = 0; round < 50; ++round) {
    Polygon corners(3 + generator.below(5));
    for (Point& corner : corners) corner = {generator.uniform(-3, 15), generator.uniform(-3, 12)};
    Image mask({9, 12}, 1);
    fill({{corners}}, {1, 1}, 1, mask);
    for (int pixel = 0; pixel < 9 * 12; ++pixel) {
      const int row = pixel / 12;
      const Point centre = {pixel % 12 + 0.5, row + 0.5};
      int crossings = 0;
      for (std::size_t i = 0; i < corners.size(); ++i) {
        const Point a = corners[i];
        const Point b = corners[(i + 1) % corners.size()];
        const bool spans = (a.y > centre.y) != (b.y > centre.y);
        crossings += spans && centre.x < a.x + (b.x - a.x) * (centre.y - a.y) / (b.y - a.y) ? 1 : 0;
      }
      ASSERT_EQ(mask.values()[pixel], crossings % 2) << round << ", " << pixel;
    }
  }
}

}  // namespace
}  // namespace linnet::data
