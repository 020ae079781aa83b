#include "tests/data/fixtures.h"

namespace linnet::data {
namespace {

TEST(ToImage, UndoesPreprocess) {
  for (const int channels : {1, 3}) {
    const Image image = noise_image({5, 7}, channels, 1);
    const Tensor planes = from_vector(preprocess(image, {}).to_vector<float>(), {channels, 5, 7});
    EXPECT_EQ(to_image(planes), image);
  }
}

TEST(ToImage, ClampsAndRounds) {
  const Tensor values = from_vector<double>({-1, 0.5, 0.001, 2, NAN, INFINITY}, {2, 3});
  EXPECT_THAT(levels_of(to_image(values)), ElementsAre(0, 128, 0, 255, 0, 255));
  EXPECT_ERROR(to_image(ones({2, 4, 4})), "to_image: the tensor is [2, 4, 4]");
  EXPECT_ERROR(to_image(ones({4, 4}, DType::UInt8)), "to_image: the tensor is uint8");
}

TEST(WriteImage, FollowsTheExtension) {
  const TempFolder folder;
  const Image image = noise_image({5, 7}, 3, 1);
  write_image(folder.path / "a.png", image);
  EXPECT_EQ(read_image(folder.path / "a.png"), image);
  write_image(folder.path / "a.JPG", image);
  EXPECT_EQ(read_file(folder.path / "a.JPG"), encode_jpeg(image));
  EXPECT_ERROR(write_image(folder.path / "a.gif", image), "a.gif must end in .png");
  EXPECT_ERROR(write_image(folder.path / "missing/a.png", image), "a.png: No such file");
}

}  // namespace
}  // namespace linnet::data
