#include "tests/vision/data/folders.h"

namespace linnet::data {
namespace {

class TableLayouts : public Folders {
 protected:
  /// A header, and `count` rows in which {0} is the row's number and {1} is cat or dog.
  fs::path table(const fs::path& name, const std::string& header, const std::string& row,
                 int count) {
    std::string text = header.empty() ? "" : header + "\n";
    for (int i = 0; i < count; ++i)
      text += fmt::format(fmt::runtime(row), i, i % 2 == 0 ? "cat" : "dog") + "\n";
    return folder_.write(name, bytes_of(text));
  }

  /// How many images come from each folder, such as "train_images 10".
  Names folders_of(const std::vector<Dataset>& sets) const {
    std::map<std::string, int> counts;
    for (const Dataset& set : sets) {
      for (const fs::path file : files_of(set))
        ++counts[file.parent_path().lexically_relative(root_)];
    }
    Names names;
    for (const auto& [folder, count] : counts) names.push_back(fmt::format("{} {}", folder, count));
    return names;
  }

  Names used_folders(const fs::path& data, const TargetFormat& format = {}) const {
    const Splits splits = open(data, {.targets = format});
    return folders_of({splits.train, splits.validation});
  }
};

TEST_F(TableLayouts, AContestsImagesAreFoundInTheirFolder) {
  int number = 0;
  for (const char* images : {"train_images", "train", "images/train"}) {
    for (const char* row : {"{0}.png,{1}", "{0},{1}"}) {
      const fs::path set = std::to_string(number++);
      add(set / images, 10);
      add(set / "test_images", 12);
      table(set / "test.csv", "id", "{0}", 12);
      table(set / "sample_submission.csv", "id,pet", row, 12);
      // Only the test images have a number 10, and that one must not be taken for it.
      const fs::path file = table(set / "train.csv", "id,pet", row, 11);
      const Names expected = {(set / images).string() + " 10"};
      EXPECT_EQ(used_folders(file), expected);
      const Splits splits = open(root_ / set);
      EXPECT_EQ(folders_of({splits.train, splits.validation, splits.test}), expected);
      EXPECT_EQ(splits.unused_files.size(), 14);
    }
  }
}

TEST_F(TableLayouts, SeveralFoldersThatFitNeedTheFlag) {
  for (const char* images : {"small", "large", "masks"}) add(images, 10);
  const fs::path file = table("train.csv", "id,pet", "{0}.png,{1}", 10);
  EXPECT_ERROR(open(file), "--images");
  const Splits splits = open(file, {.targets = {.image_folder = root_ / "large"}});
  EXPECT_THAT(folders_of({splits.train, splits.validation}), ElementsAre("large 10"));
  EXPECT_EQ(splits.targets.image_folder, "large");

  add("test", 4);
  const OpenOptions model = {.classes = {"cat", "dog"}, .targets = {.image_folder = "train"}};
  fs::rename(root_ / "large", root_ / "train");
  const Splits scored = open_validation(table("test.csv", "id,pet", "{0}.png,{1}", 4), model);
  EXPECT_THAT(folders_of({scored.validation}), ElementsAre("test 4"));
  fs::remove_all(root_ / "train");
  fs::remove_all(root_ / "test");
  EXPECT_THAT(used_folders(file), ElementsAre("small 10"));
}

TEST_F(TableLayouts, ImagesMayLieInSeveralFoldersOrOnAnotherMachinesPath) {
  add("no_mask", 10, "a");
  add("part_2", 10, "b");
  EXPECT_THAT(used_folders(table("t.csv", "id,pet", "a{0},{1}\nb{0},{1}", 10)),
              ElementsAre("no_mask 10", "part_2 10"));
  EXPECT_THAT(used_folders(table("t.csv", "path,pet", "C:\\pets\\part_2\\b{0}.PNG,{1}", 10)),
              ElementsAre("part_2 10"));
}

TEST_F(TableLayouts, AListNeedsNoHeader) {
  add("my pets", 10, "a ");
  for (const char* row :
       {"my pets/a {0}.png,big {1}", "my pets/a {0}.png big {1}", "big {1}\tmy pets/a {0}.png"}) {
    const Splits splits = open(table("list.txt", "", row, 10));
    EXPECT_THAT(splits.train.classes(), ElementsAre("big cat", "big dog")) << row;
    EXPECT_EQ(splits.train.size() + splits.validation.size(), 10) << row;
  }
  const Splits numbers = open(table("list.txt", "", "my pets/a {0}.png 1{0}.5 2.5", 10));
  EXPECT_THAT(numbers.train.classes(), ElementsAre("column 2", "column 3"));
}

TEST_F(TableLayouts, EachPartMayHaveItsOwnTable) {
  for (const auto& [part, count] : {std::pair{"train", 8}, {"valid", 4}, {"test", 2}}) {
    for (const fs::path set : {"roboflow", "hub", "flat"}) add(set / part, count);
    const bool is_train = count == 8;
    table(fs::path("roboflow") / part / "_classes.csv",
          is_train ? "filename, a, b" : "filename, b, a",
          is_train ? "{0}.png, 1, 0" : "{0}.png, 0, 1", count);
    table(fs::path("hub") / part / "metadata.csv", "file_name,pet", "{0}.png,{1}", count);
    table(fmt::format("flat/{}.csv", part), "id,pet", "{0},{1}", count);
  }
  for (const std::string set : {"roboflow", "hub", "flat"}) {
    const Splits splits = open(root_ / set);
    EXPECT_EQ(folders_of({splits.train}), Names{set + "/train 8"});
    EXPECT_EQ(folders_of({splits.validation}), Names{set + "/valid 4"});
    EXPECT_EQ(folders_of({splits.test}), Names{set + "/test 2"});
    EXPECT_THAT(splits.unused_files, ElementsAre());
  }
  EXPECT_THAT(open(root_ / "roboflow").validation.values(0), ElementsAre(1, 0));

  add("flat/test", 4);
  for (const char* row : {"{0},", "{0},0"}) {
    table("flat/test.csv", "id,pet", row, 4);
    EXPECT_EQ(open(root_ / "flat").test.size(), 0);
  }
  table("flat/valid.csv", "id,pet", "gone{0},{1}", 4);
  EXPECT_ERROR(open(root_ / "flat"), "valid.csv: no column names images");
}

TEST_F(TableLayouts, ListsOfNamesSplitAFoldersOneTable) {
  add("images", 10, "a");
  table("labels.csv", "image,pet", "a{0}.png,{1}", 10);
  table("test.txt", "", "a{0}.png", 4);
  EXPECT_EQ(open(root_).test.size(), 4);
  table("old.csv", "image,pet", "a{0}.png,{1}", 10);
  EXPECT_ERROR(open(root_), "several tables name the images");
}

TEST_F(TableLayouts, OneFolderOfImagesBesideATableIsNoClass) {
  for (const fs::path images : {"one/photos", "two/train/train"}) {
    add(images, 10, "a");
    const fs::path set = *images.begin();
    table(set / "train.csv", "image,pet", "a{0}.png,{1}", 10);
    EXPECT_EQ(used_folders(root_ / set), Names{images.string() + " 10"});
  }
}

TEST_F(TableLayouts, OnlyATableThatNamesImagesRivalsClassFolders) {
  add("cat", 10);
  add("dog", 10);
  table("history.csv", "epoch,loss", "{0},0.5", 10);
  EXPECT_EQ(open(root_).targets.layout, "classes");
  table("weights.csv", "image,kg", "cat/{0}.png,{0}.5", 10);
  EXPECT_ERROR(open(root_), "--layout table");
  EXPECT_THAT(open(root_, {.targets = {.layout = "table"}}).train.classes(), ElementsAre("kg"));
}

}  // namespace
}  // namespace linnet::data
