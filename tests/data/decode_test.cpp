#include <zlib.h>

#include "tests/data/fixtures.h"

namespace linnet::data {
namespace {

File sample_file(const std::string& name) { return read_file(fs::path(LINNET_TEST_IMAGES) / name); }

bool can_decode(const fs::path& name) {
  const std::vector<std::string_view> formats = image_formats();
  const std::string format =
      name.extension() == ".jpg" ? "jpeg" : name.extension().string().substr(1);
  return std::find(formats.begin(), formats.end(), format) != formats.end();
}

Image quarters() {
  constexpr std::uint8_t colours[4][3] = {
      {200, 40, 40}, {40, 200, 40}, {40, 40, 200}, {220, 220, 220}};
  Image image({64, 96}, 3);
  std::uint8_t* out = image.values().data();
  for (int y = 0; y < 64; ++y) {
    for (int x = 0; x < 96; ++x) out = std::copy_n(colours[y / 32 * 2 + x / 48], 3, out);
  }
  return image;
}

void append_number(File& file, std::uint32_t number, bool big_endian = true) {
  for (int i = 0; i < 4; ++i) file.push_back(number >> (big_endian ? 24 - 8 * i : 8 * i));
}

/// One row of pixels, of a PNG colour type.
File png_row(std::uint32_t width, std::uint8_t bits, std::uint8_t colour_type, File row,
             std::uint32_t height = 1) {
  File png = bytes_of("\x89PNG\r\n\x1A\n");
  const auto chunk = [&](const char* type, File data) {
    append_number(png, data.size());
    data.insert(data.begin(), type, type + 4);
    png.insert(png.end(), data.begin(), data.end());
    append_number(png, crc32_z(0, data.data(), data.size()));
  };
  File header;
  append_number(header, width);
  append_number(header, height);
  header.insert(header.end(), {bits, colour_type, 0, 0, 0});
  chunk("IHDR", header);
  row.insert(row.begin(), 0);
  File packed(256);
  uLongf size = packed.size();
  compress(packed.data(), &size, row.data(), row.size());
  chunk("IDAT", first_bytes(packed, size));
  chunk("IEND", {});
  return png;
}

/// 24 bits, all of level 7. A negative height stores the top row first.
File bmp_file(std::int32_t width, std::int32_t height, std::size_t pixel_bytes) {
  File bmp = bytes_of("BM");
  for (const std::int32_t field : {0, 0, 54, 40, width, height, 24 << 16 | 1, 0, 0, 0, 0, 0, 0}) {
    append_number(bmp, field, false);
  }
  bmp.resize(bmp.size() + pixel_bytes, 7);
  return bmp;
}

File with_orientation(File jpeg, std::uint8_t orientation) {
  jpeg.insert(jpeg.begin() + 2,
              {0xFF, 0xE1, 0, 34, 'E', 'x', 'i', 'f', 0, 0, 'M', 'M',         0, 42, 0, 0, 0, 8,
               0,    1,    1, 18, 0,   3,   0,   0,   0, 1, 0,   orientation, 0, 0,  0, 0, 0, 0});
  return jpeg;
}

std::size_t find_marker(const File& jpeg, std::uint8_t marker) {
  const File wanted = {0xFF, marker};
  return std::search(jpeg.begin(), jpeg.end(), wanted.begin(), wanted.end()) - jpeg.begin();
}

const Names kSampleFiles = {"progressive.jpg", "cmyk.jpg",   "turned.png",
                            "animated.gif",    "lossy.webp", "animated.webp",
                            "turned.webp",     "plain.heic", "turned.heic"};

TEST(Decode, EveryFormatGivesTheUprightFirstFrame) {
  for (const std::string& name : kSampleFiles) {
    if (can_decode(name)) {
      EXPECT_LT(mean_difference(decode_image(sample_file(name)), quarters()), 3) << name;
    } else {
      EXPECT_ERROR(decode_image(sample_file(name)), "was not found when Linnet was built");
    }
  }
}

TEST(Decode, ACutFileIsRefusedUnlessItsImageIsWhole) {
  std::vector<File> files = {encode_jpeg(noise_image(24, 3, 1)), bmp_file(8, 8, 192)};
  for (const std::string& name : kSampleFiles) {
    if (can_decode(name)) files.push_back(sample_file(name));
  }
  for (const File& file : files) {
    const Image whole = decode_image(file);
    for (std::size_t size = 0; size < file.size(); ++size) {
      Image image;
      if (error_of([&] { image = decode_image(first_bytes(file, size)); }) == "no error") {
        ASSERT_TRUE(image == whole) << size << " of " << file.size() << " bytes";
        break;
      }
    }
  }
}

TEST(Decode, ACutJpegIsReportedByName) {
  const TempFolder folder;
  const File jpeg = encode_jpeg(noise_image(64, 3, 1));
  const std::size_t scan = find_marker(jpeg, 0xDA);
  EXPECT_ERROR(read_image(folder.write("before.jpg", first_bytes(jpeg, scan))), "before.jpg: JPEG");
  EXPECT_ERROR(read_image(folder.write("inside.jpg", first_bytes(jpeg, scan + 500))),
               "inside.jpg: JPEG");
}

TEST(Decode, ExifOrientationsTurnTheImage) {
  // Six flat 8x8 blocks, numbered in reading order, survive JPEG exactly.
  Image blocks({16, 24}, 1);
  for (int i = 0; i < 16 * 24; ++i) blocks.values()[i] = 40 * (i / (8 * 24) * 3 + i % 24 / 8);
  const std::vector<std::vector<int>> expected = {
      {0, 1, 2, 3, 4, 5}, {2, 1, 0, 5, 4, 3}, {5, 4, 3, 2, 1, 0}, {3, 4, 5, 0, 1, 2},
      {0, 3, 1, 4, 2, 5}, {3, 0, 4, 1, 5, 2}, {5, 2, 4, 1, 3, 0}, {2, 5, 1, 4, 0, 3}};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const Image image = decode_image(with_orientation(encode_jpeg(blocks, 100), orientation));
    EXPECT_EQ(image.height(), orientation < 5 ? 16 : 24);
    std::vector<int> order;
    for (std::int64_t y = 0; y < image.height(); y += 8) {
      for (std::int64_t x = 0; x < image.width(); x += 8) {
        order.push_back(image.values()[(y * image.width() + x) * image.channels()] / 40);
      }
    }
    EXPECT_EQ(order, expected[orientation - 1]) << orientation;
  }
}

TEST(Decode, BytesAfterAJpegChangeNothing) {
  File jpeg = encode_jpeg(quarters());
  const Image clean = decode_image(jpeg);
  jpeg.insert(jpeg.end(), {0xFF, 0xDA, 1, 2, 3});
  EXPECT_TRUE(decode_image(jpeg) == clean);
}

TEST(Decode, SixteenBitPngKeepsItsLevels) {
  const Image image = decode_image(png_row(3, 16, 0, {0, 0, 0x80, 0, 0xFF, 0xFF}));
  EXPECT_THAT(preprocess(image, {}).to_vector<float>(),
              testing::Pointwise(testing::FloatNear(1e-4), {0.0, 0.5, 1.0}));
  const std::uint16_t pixels[] = {0, 32768, 65535};
  EXPECT_TRUE(image == Image({.pixels = pixels, .height = 1, .width = 3, .bits = 16}));
}

TEST(Decode, AlphaIsLaidOverWhite) {
  EXPECT_THAT(levels_of(decode_image(png_row(2, 8, 6, {9, 9, 9, 0, 0, 100, 255, 51}))),
              ElementsAre(255, 255, 255, 204, 224, 255));
}

TEST(Decode, ADamagedPngIsRefused) {
  File png = encode_png(noise_image(16, 3, 1));
  png[png.size() / 2] ^= 1;
  EXPECT_ERROR(decode_image(png), "IDAT chunk is damaged");
}

TEST(Decode, HugeImagesAreRefusedByTheirHeader) {
  File jpeg = encode_jpeg(quarters());
  std::fill_n(&jpeg[find_marker(jpeg, 0xC0) + 5], 4, 0x40);
  File gif = sample_file("animated.gif");
  std::fill_n(&gif[6], 4, 0x40);
  for (const File& file : {jpeg, gif, png_row(60000, 8, 0, {}, 60000), bmp_file(20000, 20000, 9),
                           bmp_file(20000, -20000, 9)}) {
    EXPECT_ERROR(decode_image(file), "past the limit of 134217728 pixels");
  }
  EXPECT_ERROR(decode_image(bmp_file(11000, 11000, 9)), "cut off");
}

TEST(Decode, ContentDecidesTheFormat) {
  const TempFolder folder;
  const Image image = noise_image({5, 7}, 3, 2);
  EXPECT_TRUE(read_image(folder.write("really a png.jpg", encode_png(image))) == image);
  EXPECT_TRUE(decode_image(bmp_file(4, -2, 24)) == flat_image({2, 4}, 3, 7));
  EXPECT_ERROR(read_image(folder.write("page.jpg", bytes_of("<html>"))), "page.jpg: not a JPEG");
  EXPECT_ERROR(read_image(folder.write("nothing.png", {})), "empty");
  EXPECT_ERROR(read_image(folder.path / "absent.png"), "absent.png: cannot open");
}

class SharedFormats : public testing::Test {
 protected:
  void SetUp() override {
    const char* root = std::getenv("LINNET_TEST_DATA");
    if (root == nullptr) GTEST_SKIP() << "LINNET_TEST_DATA is not set";
    formats_ = fs::path(root) / "data/formats";
  }

  fs::path formats_;
};

TEST_F(SharedFormats, AllButTwoFilesDecode) {
  Names refused;
  for (const fs::path& file : find_images(formats_)) {
    if (can_decode(file) && error_of([&] { read_image(file); }) != "no error") {
      refused.push_back(file.filename().string());
    }
  }
  EXPECT_THAT(refused, ElementsAre("hopper_rle8.bmp", "iss634.gif"));
}

TEST_F(SharedFormats, AllOrientationsAreUpright) {
  const Image upright = read_image(formats_ / "pillow/hopper.jpg");
  for (int orientation = 2; orientation <= 8; ++orientation) {
    const auto name = fmt::format("pillow/hopper_orientation_{}.jpg", orientation);
    EXPECT_LT(mean_difference(read_image(formats_ / name), upright), 10) << name;
  }
}

TEST_F(SharedFormats, InterlacedPngsEqualTheirPlainTwins) {
  int pairs = 0;
  for (const fs::path& file : find_images(formats_ / "pngsuite")) {
    std::string name = file.filename().string();
    if (!name.starts_with("basi")) continue;
    name[3] = 'n';
    EXPECT_TRUE(read_image(file) == read_image(file.parent_path() / name)) << name;
    ++pairs;
  }
  EXPECT_EQ(pairs, 15);
}

}  // namespace
}  // namespace linnet::data
