#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"
#include "vision/image/internal/pixels.h"

// stb's functions are static, so that a host program can have its own copy of stb.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_FAILURE_USERMSG
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#include <stb_image.h>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace linnet::data {
namespace {

/// Past the end of a file stb reads zeros without complaint, so this notes whether it got there.
struct StbInput {
  Bytes rest;
  bool ran_out = false;

  Bytes take(int count) {
    const Bytes taken = rest.first(std::min<std::size_t>(std::max(count, 0), rest.size()));
    rest = rest.subspan(taken.size());
    return taken;
  }
};

constexpr stbi_io_callbacks kStbCallbacks = {
    [](void* input, char* buffer, int size) {
      const Bytes taken = static_cast<StbInput*>(input)->take(size);
      if (taken.empty() && size > 0) static_cast<StbInput*>(input)->ran_out = true;
      std::copy(taken.begin(), taken.end(), buffer);
      return static_cast<int>(taken.size());
    },
    [](void* input, int count) { static_cast<StbInput*>(input)->take(count); },
    [](void* input) { return static_cast<StbInput*>(input)->rest.empty() ? 1 : 0; }};

void append_bytes(void* file, void* data, int size) {
  auto& bytes = *static_cast<std::vector<std::uint8_t>*>(file);
  const auto* first = static_cast<const std::uint8_t*>(data);
  bytes.insert(bytes.end(), first, first + size);
}

}  // namespace

Decoded decode_with_stb(Bytes bytes, Purpose purpose) {
  const int length = static_cast<int>(bytes.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  // If this fails, loading fails too, before it allocates and with a more exact reason.
  if (stbi_info_from_memory(bytes.data(), length, &width, &height, &channels) != 0) {
    const std::int64_t rows = std::abs(std::int64_t{height});  // Negative in a top-down BMP.
    check_size("header", {rows, width});
    // A BMP holds at least a bit for each pixel, and stb would make up all that are missing.
    if (bytes[0] == 'B' && rows * width / 8 > length) fail("the file is cut off");
  }

  // Always decode with alpha, since the header does not say whether a colour is marked as
  // transparent.
  constexpr int kRgba = 4;
  StbInput input{bytes};
  const std::unique_ptr<void, decltype(&stbi_image_free)> pixels(
      stbi_load_from_callbacks(&kStbCallbacks, &input, &width, &height, &channels, kRgba),
      stbi_image_free);
  if (input.ran_out) fail("the file is cut off");
  if (!pixels) {
    const char* reason = stbi_failure_reason();
    fail("damaged or unsupported: {}", reason != nullptr ? reason : "no reason given");
  }
  return {flatten({pixels.get(), height, width, kRgba}, purpose)};
}

std::vector<std::uint8_t> encode_png(const Image& image) {
  check_not_empty("encode_png", image);
  const Image picture = to_8_bits(visible_channels(image));
  std::vector<std::uint8_t> bytes;
  if (stbi_write_png_to_func(append_bytes, &bytes, static_cast<int>(image.width()),
                             static_cast<int>(image.height()), picture.channels(),
                             picture.values().data(), 0) == 0) {
    fail("encode_png: out of memory for an image of {}", describe(image.size()));
  }
  return bytes;
}

std::vector<std::uint8_t> encode_jpeg(const Image& image, int quality) {
  check_not_empty("encode_jpeg", image);
  if (quality < 1 || quality > 100) fail("encode_jpeg: quality must be 1 to 100, not {}", quality);
  if (std::max(image.height(), image.width()) > 65500) {
    fail("encode_jpeg: size {} has a side over 65500", describe(image.size()));
  }
  const Image picture = to_8_bits(visible_channels(image));
  std::vector<std::uint8_t> bytes;
  stbi_write_jpg_to_func(append_bytes, &bytes, static_cast<int>(image.width()),
                         static_cast<int>(image.height()), picture.channels(),
                         picture.values().data(), quality);
  return bytes;
}

}  // namespace linnet::data
