#include "vision/data/src/idx.h"

#include <zlib.h>

#include "tests/vision/data/fixtures.h"

namespace linnet::data {
namespace {

File idx_file(const std::vector<std::uint32_t>& shape, const File& values) {
  File file = {0, 0, 8, static_cast<std::uint8_t>(shape.size())};
  for (const std::uint32_t length : shape) {
    for (const int shift : {24, 16, 8, 0}) file.push_back(length >> shift);
  }
  file.insert(file.end(), values.begin(), values.end());
  return file;
}

class Idx : public testing::Test {
 protected:
  File gzipped(const File& bytes) const {
    const fs::path path = folder_.path / ".packed";
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, bytes.data(), bytes.size());
    gzclose(file);
    return read_file(path);
  }

  IdxArray read(const File& bytes) const { return read_idx(folder_.write("array", bytes)); }

  void write_training_set() const {
    folder_.write("train-images-idx3-ubyte.gz",
                  gzipped(idx_file({4, 1, 2}, {0, 0, 102, 102, 20, 20, 82, 82})));
    folder_.write("train-labels.idx1-ubyte", idx_file({4}, {0, 0, 2, 2}));
  }

  TempFolder folder_;
};

TEST_F(Idx, TheTestSetIsNormalisedAsTheTrainingSetIs) {
  write_training_set();
  folder_.write("t10k-images-idx3-ubyte", idx_file({1, 1, 2}, {51, 255}));
  folder_.write("t10k-images-idx3-ubyte.gz", gzipped(idx_file({1, 1, 2}, {51, 255})));
  folder_.write("t10k-labels-idx1-ubyte", idx_file({1}, {2}));
  const Splits splits = open(folder_.path, {.validation_fraction = 0});
  EXPECT_THAT(splits.train.classes(), ElementsAre("0", "1", "2"));
  EXPECT_THAT(splits.train.class_counts(), ElementsAre(2, 0, 2));
  const Batch batch = *Loader(splits.test).begin();
  EXPECT_THAT(batch.images.to_vector<float>(),
              testing::Pointwise(testing::FloatNear(1e-5),
                                 {0.0, 204 / std::sqrt((51 * 51 + 31 * 31) / 2.0)}));
  EXPECT_EQ(batch.labels.item<int>(), 2);
  EXPECT_THAT(open_validation(folder_.path, {.classes = {"x", "y", "z"}}).validation.class_counts(),
              ElementsAre(0, 0, 1));
}

TEST_F(Idx, WithoutATestSetSomeImagesAreHeldOut) {
  write_training_set();
  const Splits splits = open(folder_.path);
  EXPECT_THAT(splits.validation.class_counts(), ElementsAre(1, 0, 1));
  const Dataset scored = open_validation(folder_.path, {.split = splits.split}).validation;
  ASSERT_EQ(scored.size(), 2);
  EXPECT_EQ(scored.name(1), splits.validation.name(1));
}

TEST_F(Idx, FilesThatDoNotPairUpAreRefused) {
  write_training_set();
  folder_.write("test-images-idx3-ubyte", idx_file({1, 1, 2}, {1, 2}));
  EXPECT_ERROR(open(folder_.path), "has no file of labels");
  folder_.write("test-labels-idx1-ubyte", idx_file({2}, {0, 0}));
  EXPECT_ERROR(open(folder_.path), "has shape [2], but");
  folder_.write("test-images-idx3-ubyte", idx_file({2}, {1, 2}));
  EXPECT_ERROR(open(folder_.path), "expected [count, height, width]");
  folder_.write("digits-train-images-idx3-ubyte", {});
  EXPECT_ERROR(open(folder_.path), "keep one dataset in a folder");
}

TEST_F(Idx, BadHeadersAreRefused) {
  EXPECT_ERROR(read({0, 0, 0x0D, 1, 0, 0, 0, 1}), "starts with 00 00 0d 01");
  EXPECT_ERROR(read(idx_file({}, {})), "rank of 1 to 4");
  EXPECT_ERROR(read(idx_file({3, 0, 2}, {})), "[3, 0, 2] is empty");
  EXPECT_ERROR(read(idx_file({1 << 25}, {})), "past the limit");
  EXPECT_ERROR(read(idx_file({2, ~0U, ~0U, ~0U}, {})), "past the limit");
  EXPECT_ERROR(read(idx_file({1 << 16, 256, 256}, {1})), "ends before the 4294967296 bytes");
  EXPECT_ERROR(read(idx_file({1}, {1, 2})), "goes on after the 1 bytes");
}

TEST_F(Idx, ACutOrDamagedFileIsRefused) {
  const File plain = idx_file({2, 2}, {1, 2, 3, 4});
  for (const File& file : {plain, gzipped(plain)}) {
    EXPECT_THAT(read(file).values, ElementsAre(1, 2, 3, 4));
    for (std::size_t size = 0; size < file.size(); ++size) {
      EXPECT_ERROR(read(first_bytes(file, size)), "array: ") << size;
    }
  }
  File damaged = gzipped(plain);
  damaged[damaged.size() - 6] ^= 1;
  EXPECT_ERROR(read(damaged), "incorrect data check");
}

TEST_F(Idx, ALargeFileArrivesWhole) {
  const Image noise = noise_image({300, 700}, 1, 1);
  const File values(noise.values().begin(), noise.values().end());
  const File packed = gzipped(idx_file({300, 700}, values));
  EXPECT_TRUE(read(packed).values == values);
  EXPECT_ERROR(read(first_bytes(packed, packed.size() - 3)), "unexpected end of file");
}

}  // namespace
}  // namespace linnet::data
