#include <linnet/image.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

struct Format {
  std::string_view name;
  std::size_t offset;
  std::string_view signature;
  Decoded (*decode)(Bytes, Purpose, Pages);  ///< The decoder, or null if this build lacks libheif.
};

template <Decoded (*decode)(Bytes, Purpose)>
Decoded without_pages(Bytes bytes, Purpose purpose, Pages /*pages*/) {
  return decode(bytes, purpose);
}

#ifdef LINNET_WITH_HEIF
constexpr auto kHeifDecoder = without_pages<decode_heif>;
#else
constexpr auto kHeifDecoder = nullptr;
#endif

// Videos have an "ftyp" box too, so the start of the brand is part of those signatures.
constexpr Format kFormats[] = {
    {"jpeg", 0, "\xFF\xD8\xFF", without_pages<decode_jpeg>},
    {"png", 0, "\x89PNG\r\n\x1A\n", without_pages<decode_png>},
    {"bmp", 0, "BM", without_pages<decode_bmp>},
    {"gif", 0, "GIF8", without_pages<decode_with_stb>},
    {"webp", 8, "WEBP", without_pages<decode_webp>},
    {"heic", 4, "ftyphe", kHeifDecoder},
    {"heic", 4, "ftypmif1", kHeifDecoder},
    {"heic", 4, "ftypmsf1", kHeifDecoder},
    {"avif", 4, "ftypavi", kHeifDecoder},
    {"tiff", 0, "II*", decode_tiff},
    {"tiff", 0, "II+", decode_tiff},
    {"tiff", 0, {"MM\0*", 4}, decode_tiff},
    {"tiff", 0, {"MM\0+", 4}, decode_tiff},
    {"pnm", 0, "P2", without_pages<decode_pnm>},
    {"pnm", 0, "P3", without_pages<decode_pnm>},
    {"pnm", 0, "P5", without_pages<decode_pnm>},
    {"pnm", 0, "P6", without_pages<decode_pnm>},
};
constexpr std::int64_t kSignatureBytes = 12;

const Format* find_format(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  for (const Format& format : kFormats) {
    if (!text.substr(std::min(format.offset, text.size())).starts_with(format.signature)) continue;
    // Plain text may well start with "P2" or the like, so PNM needs white space after it.
    if (format.name != "pnm" || text.find_first_of(" \t\r\n#") == 2) return &format;
  }
  return nullptr;
}

const Format& require_format(Bytes bytes) {
  if (bytes.empty()) fail("the file is empty");
  const Format* format = find_format(bytes);
  if (format == nullptr)
    fail("not a JPEG, PNG, BMP, GIF, WebP, HEIC, AVIF, TIFF, PGM or PPM image");
  return *format;
}

/// Reads at most `limit` bytes from the start of a file.
std::vector<std::uint8_t> read_start(const std::filesystem::path& path, std::int64_t limit) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("cannot open the file: {}", std::generic_category().message(errno));
  std::vector<std::uint8_t> bytes(limit);
  file.read(reinterpret_cast<char*>(bytes.data()), limit);
  if (file.bad()) fail("cannot read the file: {}", std::generic_category().message(errno));
  bytes.resize(file.gcount());
  return bytes;
}

/// Returns a file's image format, or null if it is no image or cannot be read.
const Format* format_of_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return nullptr;
  try {
    return find_format(read_start(path, kSignatureBytes));
  } catch (const Error&) {
    return nullptr;
  }
}

Image decode_upright(Bytes bytes, Pages pages) {
  Decoded decoded = decode_stored(bytes, Purpose::Picture, pages);
  return turn_upright(std::move(decoded.pixels), decoded.orientation);
}

}  // namespace

bool has_image_signature(const std::filesystem::path& path) {
  return format_of_file(path) != nullptr;
}

bool has_tiff_signature(const std::filesystem::path& path) {
  const Format* format = format_of_file(path);
  return format != nullptr && format->name == "tiff";
}

void check_image_file_size(std::int64_t bytes) {
  if (bytes > kMaxImageFileBytes) {
    fail("the file's {} bytes are past the limit of {}", bytes, kMaxImageFileBytes);
  }
}

std::vector<std::uint8_t> read_image_bytes(const std::filesystem::path& path) {
  // file_size also refuses a pipe, on which reading would wait for ever.
  std::error_code error;
  const auto size = static_cast<std::int64_t>(file_size(path, error));
  if (error) fail("cannot open the file: {}", error.message());
  require_format(read_start(path, kSignatureBytes));
  check_image_file_size(size);
  return read_start(path, size);
}

Decoded decode_stored(Bytes bytes, Purpose purpose, Pages pages) {
  const Format& format = require_format(bytes);
  if (format.decode == nullptr) {
    fail("{} needs libheif, which was not found when Linnet was built", format.name);
  }
  return format.decode(bytes, purpose, pages);
}

Image flatten(const Frame& frame, Purpose purpose) {
  if (frame.channels % 2 == 1) return frame;
  if (purpose == Purpose::Picture) return copy_frame(frame, LastChannel::Alpha);
  Image mask({frame.height, frame.width}, frame.channels - 1, frame.bits);
  with_value_type(mask, [&]<typename T>(T) {
    const std::int64_t row =
        frame.row_stride == 0 ? frame.width * frame.channels : frame.row_stride / (frame.bits / 8);
    // A black shape on a transparent background shows only in the alpha, so the second pass takes
    // that.
    for (const bool takes_alpha : {false, true}) {
      T* out = mask.values<T>().data();
      bool has_clear = false;
      for (std::int64_t y = 0; y < frame.height; ++y) {
        const T* in = static_cast<const T*>(frame.pixels) + y * row;
        for (std::int64_t x = 0; x < frame.width; ++x, in += frame.channels) {
          const T alpha = in[mask.channels()];
          has_clear = has_clear || alpha == 0;
          for (int c = 0; c < mask.channels(); ++c)
            *out++ = takes_alpha || alpha == 0 ? alpha : in[c];
        }
      }
      if (!has_clear || std::ranges::max(mask.values<T>()) > 0) break;
    }
  });
  return mask;
}

Image read_image(const std::filesystem::path& path, Pages pages) {
  try {
    return decode_upright(read_image_bytes(path), pages);
  } catch (const Error& error) {
    fail("read_image: {}: {}", path.string(), error.what());
  }
}

Image decode_image(std::span<const std::uint8_t> bytes, Pages pages) {
  if (std::ssize(bytes) > kMaxImageFileBytes) {
    fail("decode_image: {} bytes are past the limit of {}", bytes.size(), kMaxImageFileBytes);
  }
  try {
    return decode_upright(bytes, pages);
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
