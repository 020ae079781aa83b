#pragma once

#include <linnet/error.h>
#include <linnet/image.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// An Error from these gives only the cause, and the caller adds the file's name.
namespace linnet::data {

using Bytes = std::span<const std::uint8_t>;

inline constexpr std::int64_t kMaxImageFileBytes = std::int64_t{1} << 30;

/// The file is sound, but has pages or bands that only its owner can say what to do with. Unlike a
/// damaged file, it is not left out of a data set, but stops the data set from opening.
class AmbiguousImage : public Error {
 public:
  using Error::Error;
};

/// Whether the file starts as one of the known image formats does.
bool has_image_signature(const std::filesystem::path& path);
bool has_tiff_signature(const std::filesystem::path& path);
void check_image_file_size(std::int64_t bytes);
/// Refuses a file that is no image before reading much of it.
std::vector<std::uint8_t> read_image_bytes(const std::filesystem::path& path);

/// The blocks of a file that can tell how to turn it. Either may be empty.
struct Metadata {
  std::string exif = {};  ///< With or without its "Exif" prefix.
  std::string xmp = {};

  /// EXIF's, or else XMP's, as in Pillow; 0 if neither has one.
  int orientation() const;
};

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A file's pixels as it stores them.
struct Decoded {
  Image pixels = {};
  int orientation = 0;                      ///< EXIF's; 0 if the file states none.
  std::vector<std::uint32_t> palette = {};  ///< 0xRRGGBB. If there is one, the pixels index it.
};

/// A mask keeps its numbers: no palette is looked up, no level is scaled, and what is transparent
/// is 0.
enum class Purpose { Picture, Mask };

/// By signature.
Decoded decode_stored(Bytes bytes, Purpose purpose, Pages pages = Pages::Refuse);

Decoded decode_with_stb(Bytes bytes, Purpose purpose);
Decoded decode_bmp(Bytes bytes, Purpose purpose);
Decoded decode_jpeg(Bytes bytes, Purpose purpose);
Decoded decode_png(Bytes bytes, Purpose purpose);
Decoded decode_pnm(Bytes bytes, Purpose purpose);
Decoded decode_tiff(Bytes bytes, Purpose purpose, Pages pages);
Decoded decode_webp(Bytes bytes, Purpose purpose);
Decoded decode_heif(Bytes bytes, Purpose purpose);

/// Removes the alpha of a frame with two or four channels: a picture lies over white, and a mask
/// over 0.
Image flatten(const Frame& frame, Purpose purpose);

/// Divides colours by the alpha that they were multiplied by, since `flatten` multiplies them.
/// `values` is [pixels, channels] with alpha last, and an alpha of `opaque` hides the background.
template <typename T>
void unpremultiply(std::span<T> values, int channels, std::uint32_t opaque) {
  for (std::size_t at = 0; at < values.size(); at += channels) {
    const std::uint32_t alpha = values[at + channels - 1];
    if (alpha == 0 || alpha == opaque) continue;
    for (T& colour : values.subspan(at, channels - 1)) {
      colour = static_cast<T>(std::min(opaque, (colour * opaque + alpha / 2) / alpha));
    }
  }
}

}  // namespace linnet::data
