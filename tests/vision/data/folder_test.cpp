#include <sys/stat.h>

#include <thread>

#include "tests/vision/data/folders.h"

namespace linnet::data {
namespace {

TEST_F(Folders, OneFolderPerClassGetsASeededStratifiedSplit) {
  add("cat", 20);
  add("dog", 10);
  add("rare", 2);
  add("single", 1);
  const Splits splits = open(root_);
  EXPECT_THAT(splits.train.classes(), ElementsAre("cat", "dog", "rare", "single"));
  EXPECT_THAT(splits.train.class_counts(), ElementsAre(16, 8, 1, 1));
  EXPECT_THAT(splits.validation.class_counts(), ElementsAre(4, 2, 1, 0));
  std::set<std::string> all = files_of(splits.train);
  all.merge(files_of(splits.validation));
  EXPECT_EQ(all.size(), 33);
  EXPECT_EQ(open(root_ / "").split, splits.split);
  EXPECT_NE(files_of(open(root_, {.seed = 1}).validation), files_of(splits.validation));
  EXPECT_EQ(open(root_, {.validation_fraction = 0}).train.size(), 33);
}

TEST_F(Folders, AValidationFolderMayLackAClassAndDifferInCase) {
  for (const std::string name : {"val", "Valid", "VALIDATION"}) {
    for (const char* label : {"ant", "bee", "cat"}) add(fs::path(name) / "Train" / label, 2);
    add(fs::path(name) / name / "Cat", 3);
    const Splits splits = open(root_ / name);
    EXPECT_THAT(splits.train.class_counts(), ElementsAre(2, 2, 2));
    EXPECT_THAT(splits.validation.class_counts(), ElementsAre(0, 0, 3));
    EXPECT_TRUE(splits.has_validation_set);
    EXPECT_THAT(splits.split, ::testing::StartsWith("split-3 "));
    EXPECT_EQ(files_of(open_validation(root_ / name).validation), files_of(splits.validation));
  }
  add("val/test/ant", 1);
  EXPECT_EQ(open(root_ / "val").validation.size(), 3);
  add("val/val/fox", 1);
  EXPECT_ERROR(open(root_ / "val"), "fox is not among the training classes: ant, bee, cat");
}

TEST_F(Folders, TrainIsAClassOnlyBesideOtherClasses) {
  add("vehicles/bus", 2);
  add("vehicles/train/steam", 2);
  EXPECT_THAT(open(root_ / "vehicles").train.classes(), ElementsAre("bus", "train"));
  add("contest/train/a", 2);
  add("contest/train/b", 2);
  add("contest/test", 2);
  EXPECT_THAT(open(root_ / "contest").validation.class_counts(), ElementsAre(1, 1));
}

TEST_F(Folders, HiddenEntriesAreIgnoredAndOddNamesAreNot) {
  for (const char* name : {".ipynb_checkpoints/a.png", "__MACOSX/été/a.png", "été/._x.jpg",
                           "été/Thumbs.db", "été/.ipynb_checkpoints/a.png", "été/deep/er/A B.PNG",
                           "été/no extension", "猫 2/a.Jpeg", "猫 2/b.dat"}) {
    folder_.write(name, new_png());
  }
  folder_.write("README.md", bytes_of("Photos"));
  const Splits splits = open(root_, {.validation_fraction = 0});
  EXPECT_THAT(splits.train.classes(), ElementsAre("été", "猫 2"));
  EXPECT_THAT(splits.train.class_counts(), ElementsAre(2, 2));
  EXPECT_THAT(skipped_files(splits), ElementsAre());
  EXPECT_EQ(find_images(root_).size(), 4);
}

TEST_F(Folders, LinksAreFollowedButNotInCircles) {
  add("store/a", 2);
  add("set/b", 2);
  fs::create_directory_symlink("../store/a", root_ / "set/a");
  fs::create_symlink("../../store/a/0.png", root_ / "set/b/link.png");
  fs::create_symlink("absent.png", root_ / "set/b/broken.png");
  fs::create_directory_symlink(".", root_ / "set/b/self");
  fs::create_directory_symlink("..", root_ / "set/b/up");
  fs::create_directory_symlink("../..", root_ / "set/b/above");
  fs::create_directory_symlink(".", root_ / "set/again");
  const Splits splits = open(root_ / "set", {.validation_fraction = 0});
  EXPECT_THAT(splits.train.class_counts(), ElementsAre(2, 3));
  EXPECT_THAT(skipped_files(splits), ElementsAre("set/again", "set/b/broken.png"));
}

TEST_F(Folders, UnreadableFilesAreSkippedAndNamed) {
  add("a", 5);
  add("b", 5);
  folder_.write("a/cut.jpg", first_bytes(encode_jpeg(noise_image(64, 3, 1)), 1000));
  folder_.write("a/empty.png", {});
  folder_.write("loose.png", new_png());
  folder_.write("notes/plan.txt", bytes_of("More photos"));
  ASSERT_EQ(mkfifo((root_ / "b/pipe.png").c_str(), 0600), 0);
  const Splits splits = open(root_);
  EXPECT_THAT(skipped_files(splits),
              ElementsAre("a/cut.jpg", "a/empty.png", "b/pipe.png", "loose.png", "notes"));
  EXPECT_THAT(splits.train.class_counts(), ElementsAre(4, 4));
  EXPECT_THAT(splits.validation.class_counts(), ElementsAre(1, 1));
}

TEST_F(Folders, AMostlyUnreadableClassIsAnErrorButOtherFilesAreNot) {
  add("a", 2);
  add("b", 2);
  for (int i = 0; i < 3; ++i) folder_.write(fmt::format("b/{}.xmp", i), bytes_of("<rating/>"));
  EXPECT_EQ(open(root_).skipped.size(), 3);
  for (int i = 0; i < 3; ++i) folder_.write(fmt::format("b/{}.tif", i), bytes_of("II*"));
  EXPECT_ERROR(open(root_), "3 of the 5 images of class 'b' cannot be read");
}

TEST_F(Folders, TooLittleDataSaysWhatIsExpected) {
  EXPECT_ERROR(open(root_ / "absent"), "data::open: there is no folder or file");
  EXPECT_ERROR(open(root_), "Classes need a subfolder of images each");
  add("a", 1);
  EXPECT_ERROR(open(root_ / "a"), "holds 1 images");
  EXPECT_ERROR(open(root_), "Expected at least two classes");
  add("b", 1);
  EXPECT_ERROR(open(root_), "needs at least two readable images");
  EXPECT_ERROR(open(root_, {.validation_fraction = 1}), "validation_fraction");
  folder_.write("a/0.png", {});
  folder_.write("b/0.png", {});
  EXPECT_ERROR(open(root_), "none of the 2 images can be read");
}

TEST_F(Folders, ARecordedSplitSurvivesNewFilesAndAMove) {
  add("old/a", 10);
  add("old/b", 10);
  const Splits first = open(root_ / "old", {.seed = 3});
  const OpenOptions replay{.split = first.split, .classes = first.train.classes()};
  add("old/a", 7, "new");
  add("old/another", 2);
  fs::copy_file(first.train.name(0), root_ / "old/a/copy.png");

  EXPECT_EQ(files_of(open_validation(root_ / "old", replay).validation),
            files_of(first.validation));
  EXPECT_EQ(files_of(open(root_ / "old", replay).train), files_of(first.train));
  fs::rename(root_ / "old", root_ / "moved");
  EXPECT_EQ(open(root_ / "moved", replay).split, first.split);
  EXPECT_ERROR(open(root_ / "moved", {.split = first.split.substr(0, 50)}), "split is damaged");
}

TEST_F(Folders, RenamedTrainingImagesAreStillNotScored) {
  add("a", 10);
  add("b", 10);
  const Splits first = open(root_);
  for (const fs::path& file : find_images(root_)) fs::rename(file, file.string() + ".png");
  std::set<std::string> expected;
  for (const std::string& name : files_of(first.validation)) expected.insert(name + ".png");
  EXPECT_EQ(files_of(open_validation(root_, {.split = first.split}).validation), expected);
}

TEST_F(Folders, AnotherFolderIsScoredWholeWithTheModelsLabels) {
  add("first/a", 5);
  add("first/b", 5);
  add("second/b", 5);
  const OpenOptions model{.split = open(root_ / "first").split, .classes = {"a", "b"}};
  EXPECT_THAT(open_validation(root_ / "second", model).validation.class_counts(),
              ElementsAre(0, 5));
  EXPECT_ERROR(open(root_ / "second", model), "none of the training images");
  add("second/c", 1);
  EXPECT_ERROR(open_validation(root_ / "second", model), "'c' is not among the 2 expected: a, b");
}

TEST_F(Folders, AFileThatBreaksLaterIsSkipped) {
  add("a", 5);
  add("b", 5);
  const Splits splits = open(root_, {.cache_bytes = 0});
  fs::resize_file(splits.train.name(3), 40);
  Loader loader(splits.train, {.batch_size = 4, .shuffle = true});
  EXPECT_EQ(next_epoch(loader).size(), 2);
  ASSERT_EQ(loader.skipped().size(), 1);
  EXPECT_EQ(loader.skipped()[0].name, splits.train.name(3));
  EXPECT_THAT(loader.skipped()[0].cause, HasSubstr("cut off"));
}

TEST_F(Folders, ProgressComesOnTheCallingThreadAndMayGiveUp) {
  add("a", 9);
  add("b", 9);
  Numbers done;
  const auto record = [&, caller = std::this_thread::get_id()](std::int64_t count, std::int64_t) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    done.push_back(count);
  };
  open(root_, {.on_progress = record});
  EXPECT_EQ(done.back(), 18);
  EXPECT_ERROR(open(root_, {.on_progress = [](auto, auto) { throw Error("stop"); }}), "stop");
}

}  // namespace
}  // namespace linnet::data
