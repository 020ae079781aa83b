// No score is of an image that a model has seen, and no choice is made on a test set.
#include "tests/vision/data/folders.h"
#include "vision/data/internal/split_record.h"

namespace linnet::data {
namespace {

/// A smooth picture, as a photo is at the size of a sketch.
Image scene(int number) { return resize(noise_image(6, 3, 1000 + number), 32); }

Image with_noise(Image image, std::uint64_t seed, int most) {
  Generator generator(seed);
  for (std::uint8_t& level : image.values())
    level = std::clamp<int>(level + static_cast<int>(generator.below(2 * most + 1)) - most, 0, 255);
  return image;
}

Image mirrored_and_lighter(const Image& image) {
  Image result = image;
  for (std::int64_t i = 0; i < std::ssize(image.values()); ++i) {
    const std::int64_t x = i / 3 % image.width();
    result.values()[i] =
        std::min(255, image.values()[i + 3 * (image.width() - 1 - 2 * x)] * 9 / 8 + 10);
  }
  return result;
}

/// The scenes that both sides have, where image i shows scene i / `each`.
std::size_t scenes_on_both_sides(const Splits& splits, int each) {
  std::set<int> trained;
  std::set<int> shared;
  const auto scene_of = [&](const Dataset& set, std::int64_t i) {
    return std::stoi(set.name(i).substr(1)) / each;
  };
  for (std::int64_t i = 0; i < splits.train.size(); ++i) trained.insert(scene_of(splits.train, i));
  for (std::int64_t i = 0; i < splits.validation.size(); ++i) {
    if (trained.contains(scene_of(splits.validation, i)))
      shared.insert(scene_of(splits.validation, i));
  }
  return shared.size();
}

Dataset of_scenes(int scenes, int each, const std::function<Image(std::int64_t)>& read,
                  bool labels_follow_scenes = true) {
  Source source{.classes = {"a", "b"}, .read = read};
  for (int i = 0; i < scenes * each; ++i)
    source.labels.push_back((labels_follow_scenes ? i / each : i) % 2);
  return Dataset(source);
}

TEST(Scenes, TheFramesOfAClipStayOnOneSide) {
  const Splits splits = split(of_scenes(
      20, 25, [](std::int64_t i) { return with_noise(scene(static_cast<int>(i / 25)), i, 12); }));
  EXPECT_EQ(splits.validation.size(), 100);
  EXPECT_EQ(scenes_on_both_sides(splits, 25), 0);
  EXPECT_THAT(kinds_of(splits), testing::Contains("scenes"));
}

TEST(Scenes, AMirroredAndLighterCopyStaysWithItsOriginal) {
  const Splits splits = split(of_scenes(40, 2, [](std::int64_t i) {
    const Image original = scene(static_cast<int>(i / 2));
    return i % 2 == 0 ? original : mirrored_and_lighter(original);
  }));
  EXPECT_EQ(splits.validation.size(), 16);
  EXPECT_EQ(scenes_on_both_sides(splits, 2), 0);
}

TEST(Scenes, FixedCamerasThatSeeEveryClassAreNotClips) {
  const Splits splits = split(of_scenes(
      4, 40, [](std::int64_t i) { return with_noise(scene(static_cast<int>(i / 40)), i, 12); },
      false));
  EXPECT_EQ(scenes_on_both_sides(splits, 40), 4);
}

TEST(Scenes, FramesWithADefectInOnePlaceAreNotAClip) {
  // Of every 40 frames, the last 8 have a defect, which only those share.
  Source source{.classes = {"good", "defect"}, .read = [](std::int64_t i) {
                  Image frame = with_noise(flat_image(32, 1, 90), i, 4);
                  for (int cell = 0; i % 40 >= 32 && cell < 16; ++cell)
                    frame.values()[i / 40 * 8 + cell / 4 * 32 + cell % 4] = 230;
                  return frame;
                }};
  for (int i = 0; i < 160; ++i) source.labels.push_back(i % 40 >= 32 ? 1 : 0);
  EXPECT_THAT(kinds_of(split(Dataset(source))), testing::Not(testing::Contains("scenes")));
}

class Leaks : public Folders {
 protected:
  void put(const fs::path& name, int number) const {
    folder_.write(name, name.extension() == ".jpg" ? encode_jpeg(scene(number), 80)
                                                   : encode_png(scene(number)));
  }
  /// Scenes from `first`, in two classes.
  void put_many(const std::string& part, int first, int count,
                const char* extension = "png") const {
    for (int i = first; i < first + count; ++i)
      put(fmt::format("{}/{}/{}.{}", part, i % 2 == 0 ? "a" : "b", i, extension), i);
  }
  static OpenOptions as_model(const Splits& splits, Part part = Part::Validation) {
    return {.split = SplitRecord::abridge(splits.split), .part = part};
  }
};

TEST_F(Leaks, CopiesOfHeldOutImagesAreLeftOutOfTraining) {
  put_many("train", 0, 12);
  put_many("val", 10, 4, "jpg");
  put_many("test", 20, 4);
  put("test/a/again.jpg", 0);
  const Splits splits = open(root_);
  ASSERT_THAT(kinds_of(splits), ElementsAre("overlap"));
  EXPECT_THAT(
      splits.findings[0].paths,
      ElementsAre(root_ / "train/a/0.png", root_ / "train/a/10.png", root_ / "train/b/11.png"));
  EXPECT_EQ(splits.train.size(), 9);
  EXPECT_EQ(open_validation(root_, as_model(splits)).validation.size(), 4);
  EXPECT_EQ(open_validation(root_, as_model(splits, Part::Test)).validation.size(), 5);
  const Splits resumed = open(root_, {.split = splits.split});
  EXPECT_EQ(files_of(resumed.train), files_of(splits.train));
  EXPECT_THAT(kinds_of(resumed), testing::Not(testing::Contains("changed")));
}

TEST_F(Leaks, CopiesThatCameAfterTrainingAreLeftOutOfTheScore) {
  put_many("train", 0, 12);
  put_many("val", 12, 4);
  const Splits splits = open(root_);
  put_many("test", 20, 4);
  folder_.write("test/a/trained.png", encode_png(mirrored_and_lighter(scene(0))));
  put("test/a/validated.jpg", 12);
  const Splits scored = open_validation(root_, as_model(splits, Part::Test));
  EXPECT_EQ(scored.validation.size(), 4);
  EXPECT_THAT(kinds_of(scored), ElementsAre("overlap"));
}

TEST_F(Leaks, AValidationSetThatRepeatsTrainingIsAnError) {
  put_many("train", 0, 8);
  put_many("val", 0, 6);
  EXPECT_ERROR(open(root_), "6 of the 8 training images are copies");
}

TEST_F(Leaks, TrainingImagesAreRecognisedWhenSavedAgainElsewhere) {
  put_many("set", 0, 30);
  const Splits splits = open(root_ / "set");
  put_many("other", 0, 40, "jpg");
  const Splits scored = open_validation(root_ / "other", as_model(splits));
  EXPECT_EQ(scored.validation.size(), splits.validation.size() + 10);
  EXPECT_THAT(kinds_of(scored), ElementsAre("trained_on"));

  const Splits next = open(root_ / "other", {.seed = 5, .earlier_split = splits.split});
  for (const std::string& path : scored.findings[0].paths)
    EXPECT_TRUE(files_of(next.train).contains(path)) << path;
}

TEST_F(Leaks, ImagesThatTheWeightsHaveSeenAreNotValidatedOn) {
  put_many("first/train", 0, 8);
  put_many("first/val", 8, 2);
  const std::string earlier = open(root_ / "first").split;
  put_many("second/train", 20, 8);
  put_many("second/val", 6, 6);
  const Splits splits = open(root_ / "second", {.earlier_split = earlier});
  EXPECT_EQ(splits.validation.size(), 4);
  EXPECT_EQ(open(root_ / "second", {.split = SplitRecord::extend(splits.split, earlier)})
                .validation.size(),
            4);
  EXPECT_ERROR(open(root_ / "first/train", {.earlier_split = earlier}),
               "the weights were trained on all of them");
}

TEST_F(Leaks, WithOnlyATestSetTheChoicesAreMadeOnTrainingImages) {
  put_many("train", 0, 20);
  put_many("test", 20, 6);
  const Splits splits = open(root_);
  EXPECT_EQ(splits.scored_part, Part::Test);
  EXPECT_EQ(splits.validation.size(), 4);
  EXPECT_THAT(files_of(splits.validation), testing::Each(HasSubstr("/train/")));
  EXPECT_EQ(files_of(open_validation(root_, as_model(splits)).validation), files_of(splits.test));
  EXPECT_EQ(files_of(open_validation(root_, as_model(splits, Part::Train)).validation),
            files_of(splits.train));

  // A run of format version 2 validated on the test set, and resumes so.
  fs::rename(root_ / "test", root_ / "val");
  const std::string older = open(root_).split.replace(0, 7, "split-2");
  fs::rename(root_ / "val", root_ / "test");
  EXPECT_EQ(files_of(open(root_, {.split = older}).validation), files_of(splits.test));
}

TEST_F(Leaks, AGroupOnBothSidesIsLeftOutOfTraining) {
  Source source{.classes = {"a", "b"}, .read = [](std::int64_t i) { return noise_image(4, 3, i); }};
  for (int i = 0; i < 12; ++i) {
    source.labels.push_back(i % 2);
    source.groups.push_back(std::to_string(i / 4));
  }
  const Dataset all(source);
  const Splits splits = check(all.subset({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}), all.subset({10, 11}));
  EXPECT_EQ(splits.train.size(), 8);
  EXPECT_THAT(kinds_of(splits), ElementsAre("group_overlap"));
  EXPECT_ERROR(check(all.subset({0, 1, 4, 5}), all.subset({2, 6})), "--group none");
}

TEST(SplitRecords, AHashTooLongToBeWrittenAgainIsDamage) {
  EXPECT_NO_THROW(SplitRecord("split-3 p00000803f5f59fe7"));
  EXPECT_THROW(SplitRecord("split-3 p00004803f5f59fe7"), Error);
}

}  // namespace
}  // namespace linnet::data
