#include <libexif/exif-data.h>
#include <linnet/image.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <memory>
#include <system_error>

#include "core/src/check.h"
#include "data/src/codecs.h"

namespace linnet::data {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view name;
  std::size_t offset;
  std::string_view signature;
  Image (*decode)(Bytes);  ///< Null if this build lacks `library`.
  std::string_view library = {};
};

#ifdef LINNET_WITH_WEBP
constexpr auto kWebpDecoder = decode_webp;
#else
constexpr auto kWebpDecoder = nullptr;
#endif
#ifdef LINNET_WITH_HEIF
constexpr auto kHeifDecoder = decode_heif;
#else
constexpr auto kHeifDecoder = nullptr;
#endif

// Videos have an "ftyp" box too, so the start of the brand is part of those signatures.
constexpr Format kFormats[] = {
    {"jpeg", 0, "\xFF\xD8\xFF", decode_jpeg},
    {"png", 0, "\x89PNG\r\n\x1A\n", decode_png},
    {"bmp", 0, "BM", decode_with_stb},
    {"gif", 0, "GIF8", decode_with_stb},
    {"webp", 8, "WEBP", kWebpDecoder, "libwebp"},
    {"heic", 4, "ftyphe", kHeifDecoder, "libheif"},
    {"heic", 4, "ftypmif1", kHeifDecoder, "libheif"},
    {"heic", 4, "ftypmsf1", kHeifDecoder, "libheif"},
};
constexpr std::int64_t kSignatureBytes = 12;

const Format* find_format(Bytes bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const Format& format : kFormats) {
    if (text.substr(std::min(format.offset, text.size())).starts_with(format.signature)) {
      return &format;
    }
  }
  return nullptr;
}

const Format& require_format(Bytes bytes) {
  if (bytes.empty()) fail("the file is empty");
  const Format* format = find_format(bytes);
  if (format == nullptr) fail("not a JPEG, PNG, BMP, GIF, WebP or HEIC image");
  return *format;
}

/// At most `limit` bytes from the start.
std::vector<std::uint8_t> read_start(const std::filesystem::path& path, std::int64_t limit) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot open the file: {}", std::generic_category().message(errno));
  std::vector<std::uint8_t> bytes(limit);
  file.read(reinterpret_cast<char*>(bytes.data()), limit);
  if (file.bad()) fail("cannot read the file: {}", std::generic_category().message(errno));
  bytes.resize(file.gcount());
  return bytes;
}

}  // namespace

bool has_image_signature(const std::filesystem::path& path) {
  std::error_code ignored;
  try {
    return is_regular_file(path, ignored) &&
           find_format(read_start(path, kSignatureBytes)) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::uint8_t> read_image_bytes(const std::filesystem::path& path) {
  // file_size also refuses a pipe, on which reading would wait for ever.
  std::error_code error;
  const auto size = static_cast<std::int64_t>(file_size(path, error));
  if (error) fail("cannot open the file: {}", error.message());
  require_format(read_start(path, kSignatureBytes));
  if (size > kMaxImageFileBytes) {
    fail("the file's {} bytes are past the limit of {}", size, kMaxImageFileBytes);
  }
  return read_start(path, size);
}

Image decode_any(Bytes bytes) {
  const Format& format = require_format(bytes);
  if (format.decode == nullptr) {
    fail("{} needs {}, which was not found when Linnet was built", format.name, format.library);
  }
  return format.decode(bytes);
}

int exif_orientation(Bytes exif) {
  constexpr std::string_view prefix = "Exif\0\0"sv;
  std::string block(exif.begin(), exif.end());
  if (!block.starts_with(prefix)) block.insert(0, prefix);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()),
      exif_data_unref);
  if (!data) return 0;
  // The first directory describes the image; the second describes its thumbnail.
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->data == nullptr) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_SHORT && entry->size >= 2) {
    return exif_get_short(entry->data, order);
  }
  const bool is_long = entry->format == EXIF_FORMAT_LONG && entry->size >= 4;
  return is_long ? static_cast<int>(exif_get_long(entry->data, order)) : 0;
}

Image read_image(const std::filesystem::path& path) {
  try {
    return decode_any(read_image_bytes(path));
  } catch (const Error& error) {
    fail("read_image: {}: {}", path.string(), error.what());
  }
}

Image decode_image(std::span<const std::uint8_t> bytes) {
  if (std::ssize(bytes) > kMaxImageFileBytes) {
    fail("decode_image: {} bytes are past the limit of {}", bytes.size(), kMaxImageFileBytes);
  }
  try {
    return decode_any(bytes);
  } catch (const Error& error) {
    fail("decode_image: {}", error.what());
  }
}

std::vector<std::string_view> image_formats() {
  std::vector<std::string_view> names;
  for (const Format& format : kFormats) {
    if (format.decode != nullptr) names.push_back(format.name);
  }
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace linnet::data
