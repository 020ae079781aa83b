#include "tests/vision/data/file_formats.h"
#include "vision/data/codecs/codecs.h"

#if __has_include(<libheif/heif_version.h>)
#include <libheif/heif_version.h>
#endif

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

/// 24 bits, all of level 7. A negative height stores the top row first.
File bmp_file(std::int32_t width, std::int32_t height, std::size_t pixel_bytes) {
  File bmp = bytes_of("BM");
  for (const std::int32_t field : {0, 0, 54, 40, width, height, 24 << 16 | 1, 0, 0, 0, 0, 0, 0}) {
    append_number(bmp, field, false);
  }
  bmp.resize(bmp.size() + pixel_bytes, 7);
  return bmp;
}

std::size_t find_marker(const File& jpeg, std::uint8_t marker) {
  const File wanted = {0xFF, marker};
  return std::search(jpeg.begin(), jpeg.end(), wanted.begin(), wanted.end()) - jpeg.begin();
}

const Names kSampleFiles = {"progressive.jpg", "cmyk.jpg",      "turned.png",  "animated.gif",
                            "lossy.webp",      "animated.webp", "turned.webp", "plain.heic",
                            "turned.heic",     "plain.avif",    "turned.tiff", "tiled_planes.tiff",
                            "palette.tiff"};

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

File with_xmp(File jpeg, const std::string& xmp) {
  const File block = file_of({bytes_of("http://ns.adobe.com/xap/1.0/"), {0}, bytes_of(xmp)});
  const File segment =
      file_of({{0xFF, 0xE1, 0, static_cast<std::uint8_t>(block.size() + 2)}, block});
  jpeg.insert(jpeg.begin() + 2, segment.begin(), segment.end());
  return jpeg;
}

TEST(Decode, XmpTurnsAJpegUnlessExifSaysHow) {
  const File jpeg = encode_jpeg(quarters());
  const Image turned = decode_image(with_orientation(jpeg, 6));
  for (const char* xmp : {"<a tiff:Orientation=\"6\"/>", "<a tiff:Orientation='6'/>",
                          "<tiff:Orientation>6</tiff:Orientation>"}) {
    EXPECT_TRUE(decode_image(with_xmp(jpeg, xmp)) == turned) << xmp;
    EXPECT_TRUE(decode_image(with_xmp(with_orientation(jpeg, 1), xmp)) == decode_image(jpeg));
  }
  EXPECT_TRUE(decode_image(with_xmp(jpeg, "<a tiff:Orientation=\"")) == decode_image(jpeg));
}

TEST(Decode, TextChunksTurnAPng) {
  const File key = bytes_of("XML:com.adobe.xmp");
  const File xmp = bytes_of("<a tiff:Orientation=\"3\"/>");
  const File exif = bytes_of(
      "\nexif\n      32\n4578696600004d4d002a0000000800010112\n0003000000010003000000000000\n");
  const auto levels_with = [](const File& chunk) {
    File png = png_row(2, 8, 0, {1, 2});
    png.insert(png.end() - 12, chunk.begin(), chunk.end());
    return levels_of(decode_image(png));
  };
  for (const File& chunk :
       {png_chunk("iTXt", file_of({key, {0, 0, 0, 0, 0}, xmp})),
        png_chunk("iTXt", file_of({key, {0, 1, 0, 'e', 'n', 0, 0}, deflated(xmp)})),
        png_chunk("tEXt", file_of({key, {0}, xmp})),
        png_chunk("zTXt", file_of({bytes_of("Raw profile type exif"), {0, 0}, deflated(exif)}))}) {
    EXPECT_THAT(levels_with(chunk), ElementsAre(2, 1));
  }
  for (const File& chunk :
       {png_chunk("tEXt", file_of({bytes_of("Comment"), {0}, xmp})),
        png_chunk("zTXt", file_of({key, {0, 0}, xmp})), png_chunk("iTXt", key)}) {
    EXPECT_THAT(levels_with(chunk), ElementsAre(1, 2));
  }
}

TEST(Decode, XmpTurnsAWebp) {
  // Its EXIF chunk, which is the last, becomes XMP of the same length.
  File webp = sample_file("turned.webp");
  const File name = bytes_of("EXIF");
  const auto chunk = std::search(webp.begin(), webp.end(), name.begin(), name.end());
  std::fill(chunk + 8, webp.end(), ' ');
  std::ranges::copy(bytes_of("XMP "), chunk);
  std::ranges::copy(bytes_of("tiff:Orientation=\"6\""), chunk + 8);
  webp[20] ^= 0x0C;  // The flags for the two kinds.
  EXPECT_TRUE(decode_image(webp) == decode_image(sample_file("turned.webp")));
}

TEST(Decode, XcodesPngIsRefusedByName) {
  File png = png_row(1, 8, 6, {0, 0, 255, 255});
  const File chunk = png_chunk("CgBI", {0x50, 0, 0x20, 2});
  png.insert(png.begin() + 8, chunk.begin(), chunk.end());
  EXPECT_ERROR(decode_image(png), "CgBI");
}

TEST(Decode, ABmpHasAlphaOnlyIfAMaskSaysSo) {
  const auto levels_with = [](std::uint32_t header, std::uint32_t compression,
                              std::uint32_t alpha_mask) {
    File bmp = bytes_of("BM");
    for (const std::uint32_t field :
         {0U, 0U, 14 + header, header, 2U, 1U, 32U << 16 | 1, compression, 0U, 0U, 0U, 0U, 0U,
          0xFF0000U, 0xFF00U, 0xFFU, alpha_mask}) {
      append_number(bmp, field, false);
    }
    bmp.resize(14 + header);
    return levels_of(decode_image(file_of({bmp, {3, 2, 1, 0, 6, 5, 4, 255}})));
  };
  for (const std::uint32_t header : {40, 56, 108, 124}) {
    EXPECT_THAT(levels_with(header, 0, 0xFF000000), ElementsAre(1, 2, 3, 4, 5, 6)) << header;
  }
  for (const std::uint32_t header : {52, 56, 108, 124}) {
    EXPECT_THAT(levels_with(header, 3, 0), ElementsAre(1, 2, 3, 4, 5, 6)) << header;
  }
  for (const std::uint32_t header : {56, 108, 124}) {
    EXPECT_THAT(levels_with(header, 3, 0xFF000000), ElementsAre(255, 255, 255, 4, 5, 6)) << header;
  }
}

#if defined(LIBHEIF_NUMERIC_VERSION) && LIBHEIF_NUMERIC_VERSION < 0x01120000
TEST(Decode, AnHdrPhotoThatLibheifCannotReadNamesTheVersionItNeeds) {
  if (!can_decode("plain.heic")) GTEST_SKIP() << "built without libheif";
  File heic = sample_file("plain.heic");
  EXPECT_THAT(error_of([&] { decode_image(first_bytes(heic, 100)); }),
              testing::Not(testing::HasSubstr("1.18")));
  std::ranges::copy(bytes_of("tmap"), heic.begin() + 24);  // The last brand.
  EXPECT_LT(mean_difference(decode_image(heic), quarters()), 3);
  EXPECT_ERROR(decode_image(first_bytes(heic, 100)), "need libheif 1.18");
}
#endif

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
  EXPECT_ERROR(decode_image(png), "PNG: the file is damaged (IDAT");
}

/// With these chunks between the header and the pixels.
File with_png_chunks(File png, const std::vector<File>& chunks) {
  const File all = file_of(chunks);
  png.insert(png.begin() + 33, all.begin(), all.end());
  return png;
}

TEST(Decode, APngsChecksumsMatterOnlyForItsPixels) {
  const File png = png_row(2, 8, 0, {1, 2});
  const auto with_flipped = [](File file, std::size_t from_end) {
    file[file.size() - from_end] ^= 1;
    return file;
  };
  EXPECT_ERROR(decode_image(with_flipped(png, 13)), "IDAT: CRC error");
  const File comment = with_flipped(png_chunk("tEXt", {'a', 0, 'b'}), 1);
  const File profile = png_chunk("iCCP", File(9'000'000));
  testing::internal::CaptureStderr();
  EXPECT_THAT(levels_of(decode_image(with_flipped(png, 1))), ElementsAre(1, 2));
  EXPECT_THAT(
      levels_of(decode_image(with_png_chunks(png, {comment, profile, png_chunk("tRNS", {0})}))),
      ElementsAre(1, 2));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Decode, AnExifChunkTurnsAPngWithOrWithoutItsPrefix) {
  const File segment = with_orientation({0, 0}, 3);
  for (const int start : {6, 12}) {
    const File exif = png_chunk("eXIf", {segment.begin() + start, segment.end()});
    EXPECT_THAT(levels_of(decode_image(with_png_chunks(png_row(2, 8, 0, {1, 2}), {exif}))),
                ElementsAre(2, 1));
  }
}

TEST(Decode, APngMaskKeepsItsNumbers) {
  const File indexed = with_png_chunks(
      png_row(3, 2, 3, {0b10'00'01'00}),
      {png_chunk("PLTE", {1, 2, 3, 4, 5, 6, 7, 8, 9}), png_chunk("tRNS", {255, 0})});
  const Decoded mask = decode_stored(indexed, Purpose::Mask);
  EXPECT_THAT(levels_of(mask.pixels), ElementsAre(2, 0, 1));
  EXPECT_THAT(mask.palette, ElementsAre(0x010203, 0x040506, 0x070809));
  EXPECT_THAT(levels_of(decode_image(indexed)), ElementsAre(7, 8, 9, 1, 2, 3, 255, 255, 255));
  const File shallow = png_row(3, 2, 0, {0b10'00'11'00});
  EXPECT_THAT(levels_of(decode_stored(shallow, Purpose::Mask).pixels), ElementsAre(2, 0, 3));
  EXPECT_THAT(levels_of(decode_image(shallow)), ElementsAre(170, 0, 255));
}

TEST(Decode, MetadataPastItsLimitIsRefused) {
  const File text = png_chunk("zTXt", file_of({{'a', 0, 0}, deflated(File(7'000'000, 'x'))}));
  EXPECT_ERROR(decode_image(with_png_chunks(png_row(1, 8, 0, {1}), std::vector(10, text))),
               "text is past the limit");
  File jpeg = encode_jpeg(quarters());
  const File segments = file_of(std::vector(4097, File{0xFF, 0xE1, 0, 3, 0}));
  jpeg.insert(jpeg.begin() + 2, segments.begin(), segments.end());
  EXPECT_ERROR(decode_image(jpeg), "segments are past the limit of 4096");
}

TEST(Decode, PremultipliedAlphaInAvifCountsOnce) {
  if (!can_decode("premultiplied.avif")) GTEST_SKIP() << "built without libheif";
  const std::vector<int> levels = levels_of(decode_image(sample_file("premultiplied.avif")));
  EXPECT_NEAR(levels[0], 255, 2);
  EXPECT_NEAR(levels[1], 127, 2);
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
  EXPECT_ERROR(decode_image(png_row(11000, 16, 6, {}, 11000)), "cut off");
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

TEST(Decode, TiffKeepsSixteenBitsInEitherByteOrder) {
  const Image image = decode_image(sample_file("deep.tiff"));
  ASSERT_EQ(image.size(), Size2d(2, 3));
  EXPECT_THAT(image.values<std::uint16_t>(), ElementsAre(0, 1, 258, 4095, 40000, 65535));
}

TEST(Decode, PgmAndPpmScaleToTheirOwnWhite) {
  using namespace std::string_view_literals;
  EXPECT_THAT(levels_of(decode_image(bytes_of("P5 # a camera\n3 1\n255\n\n\0\xFF"sv))),
              ElementsAre(10, 0, 255));
  EXPECT_THAT(levels_of(decode_image(bytes_of("P2\n3 1 15\n0 5\n15\n"))), ElementsAre(0, 85, 255));
  EXPECT_THAT(levels_of(decode_image(bytes_of("P6\r\n1 1\r\n255\r\nabc"))),
              ElementsAre(97, 98, 99));
  const Image deep = decode_image(bytes_of("P5 2 1 4095\n\x0F\xFF\x01\x11"));
  EXPECT_THAT(deep.values<std::uint16_t>(), ElementsAre(65535, 4369));
  EXPECT_ERROR(decode_image(bytes_of("P5 2 2 255\nabc")), "cut off");
  EXPECT_ERROR(decode_image(bytes_of("P5 99999 99999 255\n")), "past the limit");
  EXPECT_ERROR(decode_image(bytes_of("P6 11000 11000 65535\nabc")), "cut off");
  EXPECT_ERROR(decode_image(bytes_of("P3 11000 11000 65535\n1 2 3")), "cut off");
  EXPECT_THAT(decode_image(bytes_of("P2 2 1 65535 0 7")).values<std::uint16_t>(),
              ElementsAre(0, 7));
  EXPECT_ERROR(decode_image(bytes_of("P50 is a percentile")), "not a JPEG");
}

}  // namespace
}  // namespace linnet::data
