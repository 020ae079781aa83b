// Folders become classes only where nothing shows them to be something else.
#include <linnet/output_files.h>

#include "tests/vision/data/layouts.h"

namespace linnet::data {
namespace {

const TargetFormat kAsClasses = {.layout = "classes"};

TEST_F(Layouts, AnUnknownLayoutIsNoClassifier) {
  for (int i = 0; i < 4; ++i) {
    for (const std::string folder : {"first", "second"}) {
      image(fmt::format("named/{}/2008_00{}.png", folder, 4711 + i));
      image(fmt::format("beside/{0}/{0}{1}.png", folder, i));
      text(fmt::format("beside/{0}/{0}{1}.pts", folder, i), "version: 1");
      image(fmt::format("export/{0}/{0}{1}.png", folder, i));
      const Image scene = resize(noise_image(4, 3, i), 32);
      folder_.write(fmt::format("scenes/{}/{}.png", folder, i),
                    folder == "first" ? encode_png(scene) : encode_jpeg(scene, 30));
    }
    image(fmt::format("flat/raw/{}.png", i));
    mask(fmt::format("flat/drawn/{}.png", i));
    image(fmt::format("tool/images/{}.png", i));
    image(fmt::format("tool/depth/x{}.png", i));
  }
  text("export/project.json",
       R"([{"file": "first0.png"}, {"file": "first1.png"}, {"file": "up/second2.png"}])");
  for (const auto& [name, cause] : {std::pair{"named", "hold images in pairs"},
                                    {"scenes", "hold images in pairs"},
                                    {"flat", "hold images in pairs"},
                                    {"beside", "looks like its labels"},
                                    {"export", "project.json names the images"},
                                    {"tool", "as labelling tools name"}}) {
    EXPECT_THAT(error_of([&, name = name] { open(root_ / name); }),
                testing::AllOf(HasSubstr(cause), HasSubstr("--layout classes")));
    EXPECT_EQ(open_whole(name, kAsClasses).train.classes().size(), 2) << name;
  }
}

TEST_F(Layouts, ClassesMayCountTheirFilesAlikeAndBeNamedForMasks) {
  for (const char* name : {"mask", "no_mask", "train"}) add(name, 5, "img_00");
  text("README.txt", "img_000.png, img_001.png and img_002.png are the best");
  const Splits splits = open(root_);
  EXPECT_THAT(splits.train.classes(), ElementsAre("mask", "no_mask", "train"));
  EXPECT_THAT(splits.unused_files, ElementsAre());
}

TEST_F(Layouts, NestedClassesAreMergedAloudOrTakenOnRequest) {
  for (const char* path : {"Fruit/Apple", "Fruit/Pear", "Veg/Leek"}) add(path, 2);
  EXPECT_THAT(open(root_).notes,
              ElementsAre(testing::AllOf(HasSubstr("Fruit/Apple"), HasSubstr("--class-depth 2"))));
  const Splits deep = open(root_, {.targets = {.class_depth = 2}});
  EXPECT_THAT(deep.train.classes(), ElementsAre("Fruit/Apple", "Fruit/Pear", "Veg/Leek"));
  EXPECT_THAT(deep.notes, ElementsAre());
}

TEST_F(Layouts, EveryFileIsUsedOrListed) {
  for (const char* path : {"train/a", "train/b", "val/a", "test/unknown"}) add(path, 2);
  text("train/a/notes.doc", "?");
  text("train/b/broken.png", "?");
  text("LICENSE", "?");
  EXPECT_THAT(open(root_).unused_files,
              ElementsAre(root_ / "test/unknown/0.png", root_ / "test/unknown/1.png",
                          root_ / "train/b/broken.png", root_ / "train/a/notes.doc"));
}

TEST_F(Layouts, LinnetsOwnOutputIsNoDataUntilItIsChanged) {
  for (const char* name : {"cat", "dog"}) add(name, 2);
  const File png = new_png();
  OutputFiles output;
  for (const char* name : {"runs/samples/a.png", "cat/heat.png"})
    output.write(root_ / name, std::string(png.begin(), png.end()));
  text("runs/1/checkpoint.safetensors", "?");
  const Splits splits = open_whole();
  EXPECT_THAT(splits.train.class_counts(), ElementsAre(2, 2));
  EXPECT_THAT(kinds_of(splits), ElementsAre());
  image("cat/heat.png");
  EXPECT_THAT(open_whole().train.class_counts(), ElementsAre(3, 2));
}

TEST_F(Layouts, PredictedLabelsAreNeitherLabelsNorBackground) {
  for (const char* name : {"images/a.png", "images/b.png"}) image(name);
  text("labels/a.txt", "0 0.5 0.5 0.25 0.5");
  OutputFiles().write(root_ / "labels/b.txt", "0 0.5 0.5 0.25 0.5");
  EXPECT_ERROR(open_whole(), "b.txt is a prediction of Linnet's");
  fs::remove(root_ / "labels" / kOutputListName);
  EXPECT_THAT(open_whole().train.class_counts(), ElementsAre(2));
}

TEST_F(Layouts, TextIsUtf8OrTheNamedEncoding) {
  text("plain",
       "\xEF\xBB\xBF"
       "caf\xC3\xA9");
  text("legacy", "one\ncaf\xE9");
  text("wide", std::string("\xFF\xFE"
                           "a\0\xE9\0",
                           6));
  EXPECT_EQ(read_text(root_ / "plain"), "caf\xC3\xA9");
  EXPECT_EQ(read_text(root_ / "legacy", "windows-1252"), "one\ncaf\xC3\xA9");
  EXPECT_EQ(read_text(root_ / "wide", "utf-16"), "a\xC3\xA9");
  EXPECT_ERROR(read_text(root_ / "legacy"), "line 2 is not UTF-8 text");
  EXPECT_ERROR(read_text(root_ / "wide"), "--encoding");
  EXPECT_ERROR(read_text(root_ / "plain", "morse"), "no encoding named 'morse'");
  EXPECT_ERROR(read_text(root_ / "plain", "", 4), "past the limit");
}

}  // namespace
}  // namespace linnet::data
