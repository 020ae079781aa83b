#include "tests/vision/data/folders.h"
#include "vision/data/internal/split_record.h"

namespace linnet::data {
namespace {

/// Files named N.png and N.copy.*, by their N.
std::set<std::string> originals_in(const Dataset& dataset) {
  std::set<std::string> numbers;
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    numbers.insert(fs::path(dataset.name(i)).stem().stem());
  }
  return numbers;
}

std::size_t shared_originals(const Dataset& first, const Dataset& second) {
  std::set<std::string> all = originals_in(first);
  std::set<std::string> left = originals_in(second);
  all.merge(left);
  return left.size();
}

class Copies : public Folders {
 protected:
  fs::path original(int i) const { return fmt::format("{}/{}.png", i % 2 == 0 ? "a" : "b", i); }

  void add_with_copies(int count, Size2d size, const std::function<File(const Image&)>& copy) {
    for (int i = 0; i < count; ++i) {
      const Image image = noise_image(size, 3, i);
      folder_.write(original(i), encode_png(image));
      folder_.write(original(i).replace_extension("copy.jpg"), copy(image));
    }
  }
};

TEST_F(Copies, NeverCrossASplitThatLinnetMakes) {
  const std::function<File(const Image&)> ways[] = {
      [](const Image& image) { return encode_png(image); },
      [](const Image& image) { return encode_jpeg(image, 60); },
      [](const Image& image) { return encode_png(resize(image, 16)); },
      [](const Image& image) {
        return encode_jpeg(resize(image, {50, 50}));
      }};
  for (const auto& copy : ways) {
    add_with_copies(100, 32, copy);
    const Splits splits = open(root_);
    EXPECT_EQ(shared_originals(splits.train, splits.validation), 0);
    EXPECT_EQ(splits.validation.size(), 40);
    ASSERT_THAT(kinds_of(splits), ElementsAre("copies"));
    EXPECT_THAT(splits.findings[0].message, testing::StartsWith("100 images"));
  }
}

TEST_F(Copies, OfRealPhotosAreFoundAndNothingElse) {
  const char* const shared = std::getenv("LINNET_TEST_DATA");
  if (shared == nullptr) GTEST_SKIP() << "LINNET_TEST_DATA is not set";
  const std::vector<fs::path> photos = find_images(fs::path(shared) / "data/flowers/daisy");
  for (int i = 0; i < 60; ++i) {
    const Image photo = read_image(photos[i]);
    folder_.write(original(i), read_file(photos[i]));
    if (i % 3 != 0) continue;
    folder_.write(original(i).replace_extension("copy.jpg"), encode_jpeg(thumbnail(photo, 96), 40));
  }
  const Splits splits = open(root_, {.cache_bytes = 0});
  EXPECT_EQ(shared_originals(splits.train, splits.validation), 0);
  ASSERT_THAT(kinds_of(splits), ElementsAre("copies"));
  EXPECT_EQ(splits.findings[0].paths.size(), 40);
}

TEST(SimilarFrames, AreNotCopies) {
  // One textured scene under sensor noise: with a speck here or there, or drifting as in a video.
  const Image scene = resize(noise_image({6, 20}, 1, 0), {48, 320});
  for (const int count : {12, 200}) {
    for (const bool drifts : {false, true}) {
      Source source{.classes = {"good", "defect"}};
      for (int i = 0; i < count; ++i) source.labels.push_back(i % 2);
      source.read = [&](std::int64_t i) {
        Generator generator(1, i);
        Image frame({48, 64}, 1);
        for (int at = 0; at < 48 * 64; ++at) {
          frame.values()[at] =
              scene.values()[at / 64 * 320 + at % 64 + (drifts ? i : 0)] / 2 + generator.below(6);
        }
        if (i % 2 == 1) frame.values()[100 + 70 * generator.below(40)] = 255;
        return frame;
      };
      const Splits splits = split(Dataset(source));
      EXPECT_THAT(kinds_of(splits), ElementsAre()) << count << " " << drifts;
      EXPECT_EQ(splits.validation.size(), count / 5);
    }
  }
}

TEST_F(Copies, WithinOneSideAreNamed) {
  for (const char* path : {"train/a", "train/b", "val/a", "val/b"}) add(path, 3);
  fs::copy_file(root_ / "train/a/1.png", root_ / "train/b/twice.png");
  const Splits splits = open(root_);
  ASSERT_THAT(kinds_of(splits), ElementsAre("copies", "conflicting_labels"));
  EXPECT_THAT(splits.findings[1].paths,
              ElementsAre(root_ / "train/a/1.png", root_ / "train/b/twice.png"));
}

TEST_F(Copies, ARecordRemembersTheRunsBeforeItAndSeesRelabelling) {
  for (const int count : {20, 800}) {
    const fs::path set = std::to_string(count);
    for (const char* path : {"first/a", "first/b", "second/a", "second/b"}) add(set / path, count);
    add(set / "first/c", 2);
    const Splits first = open(root_ / set / "first");
    const std::string record = SplitRecord::abridge(first.split);
    const std::string chain =
        SplitRecord::extend(open(root_ / set / "second", {.seed = 1}).split, record);
    std::set<File> trained;
    for (const std::string& name : files_of(first.train)) trained.insert(read_file(name));
    const auto expect_unseen = [&](const Splits& splits) {
      const auto leaks = [&](const std::string& name) { return trained.contains(read_file(name)); };
      EXPECT_GT(splits.validation.size(), 7);
      EXPECT_EQ(std::ranges::count_if(files_of(splits.validation), leaks), 0);
    };
    for (const std::string& text : {chain, SplitRecord::abridge(chain)}) {
      expect_unseen(open(root_ / set / "first", {.seed = 5, .earlier_split = text}));
      expect_unseen(open_validation(root_ / set / "first", {.split = text}));
    }
    for (int i = 0; i < count / 2; ++i) {
      fs::rename(root_ / set / fmt::format("first/a/{}.png", i),
                 root_ / set / fmt::format("first/c/was{}.png", i));
    }
    expect_unseen(open_validation(root_ / set / "first", {.split = record}));
  }
}

TEST_F(Copies, ThatAreAllThereIsLeaveNothingToValidateOn) {
  for (int i = 0; i < 10; ++i) folder_.write(original(i), encode_png(flat_image(4, 1, i % 2)));
  EXPECT_ERROR(open(root_), "that are not copies of each other");
}

TEST_F(Copies, AreNotMadeOfPngsThatShareACrc) {
  std::map<std::uint64_t, File> by_crc;
  File twin;
  std::uint64_t crc = 0;
  for (int seed = 0; twin.empty(); ++seed) {
    const File png = encode_png(noise_image(4, 1, seed));
    crc = digest_v1_of(png);
    if (!by_crc.emplace(crc, png).second) twin = png;
  }
  folder_.write("train/a/one.png", by_crc.at(crc));
  folder_.write("train/a/twin.png", twin);
  add("train/b", 2);
  EXPECT_NE(digest_of(twin), digest_of(by_crc.at(crc)));

  const std::string version_1 = fmt::format("split-1 t{0:016x}{1:08x} v{0:016x}{2:08x}", crc,
                                            key_digest("a/one.png"), key_digest("a/twin.png"));
  const Splits scored = open_validation(root_, {.split = version_1});
  EXPECT_THAT(files_of(scored.validation), ElementsAre(root_ / "train/a/twin.png"));
  EXPECT_THAT(kinds_of(scored), testing::Not(testing::Contains("trained_on")));
}

TEST_F(Copies, AnAbridgedRecordKnowsTheHeldOutImagesOfALargeSet) {
  add_with_copies(900, 16, [](const Image& image) { return encode_jpeg(image, 95); });
  const Splits first = open(root_, {.seed = 7});
  const std::string record = SplitRecord::abridge(first.split);
  ASSERT_FALSE(SplitRecord(record).is_complete());
  const Splits scored = open_validation(root_, {.split = record});
  EXPECT_EQ(files_of(scored.validation), files_of(first.validation));
  EXPECT_THAT(kinds_of(scored), ElementsAre());
  const Splits warm = open(root_, {.seed = 8, .earlier_split = record});
  EXPECT_EQ(files_of(warm.validation), files_of(first.validation));
  EXPECT_EQ(SplitRecord::abridge(warm.split), record);

  // New copies of training images must not be scored, nor take their originals with them.
  for (std::int64_t i = 0; i < 200; ++i) {
    const fs::path name = first.train.name(i);
    folder_.write(name.parent_path() / (name.stem().stem().string() + ".new.jpg"),
                  encode_jpeg(first.train.image(i), 98));
  }
  const Splits changed = open_validation(root_, {.split = record});
  EXPECT_EQ(shared_originals(first.train, changed.validation), 0);
  EXPECT_GT(changed.validation.size(), 100);
  EXPECT_THAT(kinds_of(changed), ElementsAre("changed"));
  EXPECT_EQ(shared_originals(first.train, open(root_, {.earlier_split = record}).validation), 0);
}

}  // namespace
}  // namespace linnet::data
