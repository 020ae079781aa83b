#include <linnet/output_files.h>
#include <sys/resource.h>

#include <csignal>

#include "tests/vision/data/fixtures.h"
#include "vision/data/masks/legend.h"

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
  EXPECT_ERROR(to_image(ones({1, 3, 4, 4})), "to_image: the tensor is [1, 3, 4, 4]");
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

TEST(OutputFiles, ReplaceOnlyTheirOwnUnchangedFilesUnlessTold) {
  const TempFolder folder;
  const fs::path own = folder.path / "new/a \"b\"\n.txt";
  OutputFiles().write(own, "first");
  OutputFiles().write(own, "second");
  EXPECT_EQ(read_file(own), bytes_of("second"));
  EXPECT_THAT(own_outputs(own.parent_path()), ElementsAre(own.filename().string()));

  folder.write(own, bytes_of("edited"));
  EXPECT_TRUE(own_outputs(own.parent_path()).empty());
  EXPECT_ERROR(OutputFiles().write(own, "third"), "has been changed");
  const fs::path users = folder.write("users.txt", bytes_of("mine"));
  EXPECT_ERROR(OutputFiles().write(users, "third"), "--overwrite");
  EXPECT_EQ(read_file(own), bytes_of("edited"));
  EXPECT_EQ(read_file(users), bytes_of("mine"));
  OutputFiles(/*overwrite=*/true).write(users, "third");
  EXPECT_EQ(read_file(users), bytes_of("third"));
}

TEST(OutputFiles, NeverReplaceAnInputUnderAnyName) {
  const TempFolder folder;
  const fs::path input = folder.write("real/input", bytes_of("mine"));
  fs::create_directory_symlink("real", folder.path / "link");
  OutputFiles output(/*overwrite=*/true);
  output.protect(input);
  EXPECT_ERROR(output.write(folder.path / "link/input", "other"), "is an input");
  EXPECT_ERROR(output.check(input / "below/a"), "is not a folder");
  EXPECT_ERROR(output.check(folder.path / "real"), "is a folder");
  EXPECT_EQ(read_file(input), bytes_of("mine"));
}

/// The error of an action during which no file may grow past `bytes`, as on a full disk.
std::string error_with_room_for(rlim_t bytes, const std::function<void()>& action) {
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small = {bytes, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::string error = error_of(action);
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  return error;
}

TEST(OutputFiles, LeaveNothingHalfWrittenOnAFullDisk) {
  const TempFolder folder;
  const auto write = [&](const char* name, std::size_t size) {
    return [=, &folder] { OutputFiles().write(folder.path / name, std::string(size, 'x')); };
  };
  const auto draw = [&] { write_image(folder.path / "a.png", noise_image(9, 3, 1)); };
  EXPECT_THAT(error_with_room_for(8, draw), HasSubstr("too large"));
  EXPECT_THAT(error_with_room_for(8, write("a", 9)), HasSubstr("too large"));
  // Here the file fits, but its line in the list does not.
  EXPECT_THAT(error_with_room_for(8, write("a", 1)), HasSubstr("too large"));
  EXPECT_TRUE(fs::is_empty(folder.path));

  write("a", 1)();
  EXPECT_THAT(error_with_room_for(39, write("bb", 1)), HasSubstr("too large"));
  write("c", 1)();
  EXPECT_THAT(own_outputs(folder.path), ElementsAre("a", "c"));
}

TEST(EncodeMask, ReadsBackAsTheSameClassesInEveryCoding) {
  Image mask({2, 3}, 1);
  std::ranges::copy(File{0, 1, 2, 2, 0, 1}, mask.values().begin());
  const auto stored = [&](const Numbers& values, MaskCoding coding) {
    const TargetFormat format = {.mask_values = values, .mask_coding = coding};
    Decoded decoded = decode_stored(encode_mask(mask, format), Purpose::Mask);
    EXPECT_EQ(classes_of(decoded, format), mask);
    return decoded;
  };
  const Decoded colours =
      stored({0, kMaskColour + 0x00ff00, kMaskColour + 0xff8000}, MaskCoding::Levels);
  EXPECT_EQ(colours.pixels, mask);
  EXPECT_THAT(colours.palette, ElementsAre(0, 0x00ff00, 0xff8000));
  EXPECT_EQ(stored({0, 128, 255}, MaskCoding::Nearest).pixels, mask);
  // A palette of Linnet's would contradict the user's, which the model does not store.
  EXPECT_TRUE(stored({0, 1, 2}, MaskCoding::Palette).palette.empty());
  EXPECT_THAT(levels_of(stored({7, 8, 26}, MaskCoding::Listed).pixels),
              ElementsAre(7, 8, 26, 26, 7, 8));
  EXPECT_EQ(stored({0, 1000, 60000}, MaskCoding::Levels).pixels.bits(), 16);
  EXPECT_ERROR(encode_mask(mask, {.mask_values = {0, 255}}), "there are 2 classes");
}

}  // namespace
}  // namespace linnet::data
