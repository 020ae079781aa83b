#include "tests/vision/data/folders.h"

namespace linnet::data {
namespace {

TEST_F(Folders, SplitFoldersAreRecognisedHoweverTheyAreNamed) {
  int number = 0;
  for (const auto& [train, held_out] : {std::pair{"Training", "Test"},
                                        {"seg_train/seg_train", "seg_test/seg_test"},
                                        {"train2017", "val2017"},
                                        {"Training Data", "Validation Data"},
                                        {"trainingSet", "TESTSET"},
                                        {"archive/fruit-train", "archive/fruit-dev"}}) {
    const fs::path set = std::to_string(number++);
    for (const char* fruit : {"apple", "pear"}) {
      add(set / train / fruit, 3);
      add(set / held_out / fruit, 2);
    }
    const Splits splits = open(root_ / set);
    EXPECT_THAT(splits.train.classes(), ElementsAre("apple", "pear")) << train;
    const Dataset& scored = splits.scored_part == Part::Test ? splits.test : splits.validation;
    EXPECT_THAT(scored.class_counts(), ElementsAre(2, 2)) << train;
    EXPECT_THAT(kinds_of(splits), ElementsAre()) << train;
  }
}

TEST_F(Folders, OtherFoldersDoNotDisplaceThePlainlyNamedOnes) {
  for (const fs::path label : {"a", "b"}) {
    for (const char* part : {"train", "eval", "val_masks"}) add("one" / (part / label), 2);
    for (const char* part : {"train", "test_a", "test_b"}) add("two" / (part / label), 2);
    add("one/test" / label, 3);
    add("two/val" / label, 3);
  }
  EXPECT_EQ(open(root_ / "one").test.size(), 6);
  EXPECT_EQ(open(root_ / "two").validation.size(), 6);
}

TEST_F(Folders, AModelKeepsTheClassesThatItWasTrainedOn) {
  for (const char* path : {"train/a", "train/b", "test/a", "test/b"}) add(path, 5);
  const Splits first = open(root_, {.folders_are_classes = true});
  const OpenOptions model = {.split = first.split, .classes = first.train.classes()};
  EXPECT_EQ(files_of(open_validation(root_, model).validation), files_of(first.validation));
}

TEST_F(Folders, APartIsNotTakenForAClass) {
  for (const char* path : {"flat/train", "flat/test", "kaggle/train_images", "kaggle/test_images",
                           "mixed/Training/a", "mixed/Training/b", "mixed/new"}) {
    add(path, 3);
  }
  for (const char* name : {"flat", "kaggle", "mixed"})
    EXPECT_ERROR(open(root_ / name), "--folders-are-classes");
  for (const fs::path version : {"two/small", "two/large"}) {
    for (const char* path : {"train/a", "train/b", "test/a", "test/b"}) add(version / path, 2);
  }
  EXPECT_ERROR(open(root_ / "two"), "share the subfolders");
}

TEST_F(Folders, TheSplitMayLieInsideEachClass) {
  for (const fs::path label : {"cat", "dog"}) {
    add(label / "train", 3);
    add(label / "test", 2);
  }
  EXPECT_THAT(open(root_).test.class_counts(), ElementsAre(2, 2));
}

TEST_F(Folders, ClassesThatOnlySoundLikeASplitStayClasses) {
  add("test_tube/glass", 2);
  add("toy_train/wood", 2);
  EXPECT_THAT(open(root_).train.classes(), ElementsAre("test_tube", "toy_train"));
}

TEST_F(Folders, SharedSubfoldersWithUnclearRolesAreAnError) {
  for (const char* path : {"first/apple", "first/pear", "second/apple", "second/pear"})
    add(path, 2);
  EXPECT_ERROR(open(root_), "first, second share the subfolders apple, pear");
  EXPECT_EQ(open(root_, {.folders_are_classes = true}).train.classes().size(), 2);
  EXPECT_EQ(open_validation(root_, {.classes = {"first", "second"}}).validation.size(), 8);
}

TEST_F(Folders, TrainingLeavesTheTestSetAloneAndScoringMayAskForAnyPart) {
  for (const fs::path label : {"a", "b"}) {
    add("train" / label, 4);
    add("val" / label, 2);
    add("test" / label, 3);
  }
  EXPECT_EQ(open(root_).validation.size(), 4);
  EXPECT_EQ(open_validation(root_, {.part = Part::Train}).validation.size(), 8);
  EXPECT_EQ(open_validation(root_, {.part = Part::Test}).validation.size(), 6);
  EXPECT_ERROR(open_validation(root_ / "train", {.part = Part::Test}), "has no test set");
}

TEST_F(Folders, AClassThatVanishesIsNamed) {
  add("a", 3);
  add("b", 3);
  fs::create_directory_symlink("unmounted", root_ / "c");
  const Splits splits = open(root_);
  ASSERT_THAT(kinds_of(splits), ElementsAre("lost_class"));
  EXPECT_THAT(splits.findings[0].paths, ElementsAre(root_ / "c"));
  EXPECT_THAT(skipped_files(splits), ElementsAre("c"));
}

TEST_F(Folders, SpellingsOfOneNameAreOneClass) {
  for (const char* path : {"train/caf\u00e9", "train/cafe\u0301", "train/007", "train/\xe9",
                           "train/\xe8", "val/CAFE\u0301", "val/7", "val/\xe8"}) {
    add(path, 2);
  }
  const Splits splits = open(root_);
  EXPECT_THAT(splits.train.class_counts(), ElementsAre(2, 4, 2, 2));
  EXPECT_THAT(splits.validation.class_counts(), ElementsAre(2, 2, 2, 0));
  EXPECT_EQ(to_utf8(splits.train.classes()[2]), "\\xe8");
  EXPECT_EQ(to_utf8("caf\u00e9"), "caf\u00e9");
}

TEST_F(Folders, ImbalanceAndUnscoredClassesAreReported) {
  add("common", 20);
  add("rare", 1);
  EXPECT_THAT(kinds_of(open(root_)), ElementsAre("unscored_class", "imbalance"));
}

}  // namespace
}  // namespace linnet::data
