#include "tests/vision/data/tables.h"

namespace linnet::data {
namespace {

/// The weight, and then the word for the first 10 rows, for the next 4, or for the last 2.
std::function<std::string(int)> weight_and(const Names& words) {
  return [=](int i) { return fmt::format("{}.5,{}", i, words[(i >= 10) + (i >= 14)]); };
}

TEST_F(Tables, ASplitColumnIsObeyedUnderAnyName) {
  for (const char* name : {"set", "Subset", "partition", "Usage"}) {
    const std::string text =
        table_of(fmt::format("kg,{}", name), 16, weight_and({"Training", "val", "TEST"}));
    const Splits splits = open_text(text);
    EXPECT_THAT(sizes_of(splits), ElementsAre(10, 4, 2)) << name;
    EXPECT_EQ(splits.targets.split_column, name);
    EXPECT_THAT(sizes_of(open_text(text, {.split_column = "none"})), ElementsAre(13, 3, 0));
  }
  EXPECT_THAT(
      sizes_of(open_text(table_of("kg,is_valid", 16, weight_and({"False", "True", "True"})))),
      ElementsAre(10, 6, 0));
  EXPECT_THAT(sizes_of(open_text(table_of("kg,is_train", 16, weight_and({"1", "0", "0"})))),
              ElementsAre(8, 2, 6));
  EXPECT_THAT(
      sizes_of(open_text(table_of("kg,is_val,is_test", 16, weight_and({"0,0", "1,0", "0,1"})))),
      ElementsAre(10, 4, 2));
}

TEST_F(Tables, TheTestTagsDoNotChooseTheValidationImages) {
  const auto held_out = [&](const char* test_tags) {
    const Splits splits = open_text(table_of("a,b,split", 40, [&](int i) {
      return i < 30 ? fmt::format("{:d},{:d},train", i % 3 != 0, i % 3 != 1)
                    : fmt::format("{},test", test_tags);
    }));
    Names names(splits.validation.size());
    for (std::int64_t i = 0; i < std::ssize(names); ++i) names[i] = splits.validation.name(i);
    return names;
  };
  EXPECT_EQ(held_out("1,0"), held_out("0,1"));
}

TEST_F(Tables, ADoubtfulSplitNamesTheFlag) {
  EXPECT_ERROR(open_text(table_of("kg,partition", 16, weight_and({"0", "1", "2"}))),
               "--split-column");
  EXPECT_ERROR(open_text(table_of("kg,set", 16, weight_and({"train", "test", "spare"}))),
               "row 16 has 'spare'");
  EXPECT_ERROR(open_text(table_of("kg,is_valid", 16, weight_and({"1", "0", "0"}))),
               "--split-column");
  const std::string two =
      table_of("kg,set,old", 16, weight_and({"train,train", "val,train", "val,val"}));
  EXPECT_ERROR(open_text(two), "choose with --split-column");
  EXPECT_THAT(sizes_of(open_text(two, {.split_column = "old"})), ElementsAre(14, 2, 0));
  EXPECT_ERROR(open_text(two, {.split_column = "new"}), "no column 'new'");
  EXPECT_THAT(open_cells("car,train", {"1,0", "0,1", "1,1"}).train.classes(),
              ElementsAre("car", "train"));
}

TEST_F(Tables, PathsThatStartWithAPartAreObeyed) {
  const auto open_with = [&](const std::string& first, const std::string& second,
                             const TargetFormat& format) {
    std::string text = "image,kg\n";
    for (int i = 0; i < 16; ++i) {
      const std::string path = fmt::format("{}/{}.png", i < 10 ? first : second, i);
      folder_.write(path, encode_png(noise_image(8, 1, i)));
      text += fmt::format("{},{}.5\n", path, i);
    }
    return sizes_of(open_text(text, format));
  };
  EXPECT_THAT(open_with("train", "test", {}), ElementsAre(8, 2, 6));
  EXPECT_THAT(open_with("x/train_images", "x/val_images", {}), ElementsAre(10, 6, 0));
  EXPECT_THAT(open_with("train", "test", {.split_column = "none"}), ElementsAre(13, 3, 0));
  EXPECT_THAT(open_with("flasks", "test_tubes", {}), ElementsAre(13, 3, 0));
}

TEST_F(Tables, AnIdThatRepeatsBecomesTheGroup) {
  const auto by_four = [](int i) { return fmt::format("P{},{}.5", i / 4, i); };
  for (const char* name : {"patient_id", "PatientID", "Subject", "cow_id"}) {
    const std::string text = table_of(fmt::format("{},kg", name), 40, by_four);
    const Splits splits = open_text(text);
    std::set<int> held_out;
    for (std::int64_t i = 0; i < splits.validation.size(); ++i)
      held_out.insert(static_cast<int>(splits.validation.values(i)[0]) / 4);
    EXPECT_EQ(splits.validation.size(), 4 * held_out.size()) << name;
    EXPECT_EQ(splits.targets.group_column, name);
    EXPECT_EQ(open_text(text, {.group_column = "none"}).train.group(0), "");
  }
  const auto nested = [](int i) { return fmt::format("{},{},{}.5", i / 2, i / 4, i); };
  EXPECT_EQ(open_text(table_of("study_id,patient_id,kg", 40, nested)).targets.group_column,
            "patient_id");
  const auto crossed = [](int i) { return fmt::format("{},{},{}.5", i % 7, i / 4, i); };
  EXPECT_ERROR(open_text(table_of("video_id,person_id,kg", 40, crossed)), "--group");
  EXPECT_ERROR(open_text(table_of("site_id,kg", 12, by_four)), "--group none");
  const auto partly = [](int i) {
    return fmt::format("{},{}.5", i < 10 ? "" : std::to_string(i / 2), i);
  };
  EXPECT_THAT(sizes_of(open_text(table_of("lesion_id,kg", 40, partly))),
              ElementsAre(testing::Ge(31), testing::Ge(7), 0));
}

TEST_F(Tables, AModelDoesNotNeedTheColumnsAndTheFolderThatItStored) {
  const fs::path file = folder_.write("t.csv", bytes_of("file,kg\nimg/0.png,1\nimg/1.png,2\n"));
  const TargetFormat stored = {.image_column = "image",
                               .columns = {"kg"},
                               .group_column = "patient_id",
                               .image_folder = "gone",
                               .split_column = "set"};
  EXPECT_EQ(rows_of(open_validation(file, {.classes = {"kg"}, .targets = stored})),
            (Rows{{1}, {2}}));
  EXPECT_ERROR(open(file, {.targets = stored}), "no folder gone for --images");
}

TEST_F(Tables, AModelOfVersionTwoKeepsItsSplitAndItsClasses) {
  const fs::path file =
      folder_.write("t.csv", bytes_of(table_of("pet,set,patient_id", 20, [](int i) {
                      return fmt::format("{},{},{}", i % 2 == 0 ? "cat" : "Cat",
                                         i < 10 ? "train" : "test", i / 2);
                    })));
  const TargetFormat stored = {.kind = TargetKind::Label,
                               .columns = {"pet"},
                               .group_column = "none",
                               .layout = "table",
                               .split_column = "split"};
  const Splits splits = open(file, {.classes = {"Cat", "cat"}, .targets = stored});
  EXPECT_THAT(splits.train.class_counts(), ElementsAre(8, 8));
  EXPECT_EQ(splits.train.group(0), "");
  EXPECT_EQ(splits.targets, stored);
}

}  // namespace
}  // namespace linnet::data
