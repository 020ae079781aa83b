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

// An Error here gives only the cause, and the caller adds the file's name.
namespace linnet::data {

using Bytes = std::span<const std::uint8_t>;

inline constexpr std::int64_t kMaxImageFileBytes = std::int64_t{1} << 30;

/// The Error for a valid file with pages or bands that only the user can say how to read. A damaged
/// file is left out of a dataset, but this one stops the dataset from opening.
class AmbiguousImage : public Error {
 public:
  using Error::Error;
};

/// Returns whether the file starts as one of the known image formats does.
bool has_image_signature(const std::filesystem::path& path);
bool has_tiff_signature(const std::filesystem::path& path);
void check_image_file_size(std::int64_t bytes);
/// Reads an image file's bytes. A file that is no image is refused before much of it is read.
std::vector<std::uint8_t> read_image_bytes(const std::filesystem::path& path);

/// The metadata blocks of a file that can give its orientation. Either may be empty.
struct Metadata {
  std::string exif = {};  ///< The EXIF block, with or without its "Exif" prefix.
  std::string xmp = {};

  /// Returns the orientation from EXIF, or else from XMP, as Pillow does. It is 0 if neither has
  /// one.
  int orientation() const;
};

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A file's pixels as it stores them.
struct Decoded {
  Image pixels = {};
  int orientation = 0;  ///< The EXIF orientation, or 0 if the file states none.
  /// Colours as 0xRRGGBB, which the pixels index if there are any.
  std::vector<std::uint32_t> palette = {};
};

/// What a file is decoded for. A mask keeps its raw numbers: no palette is looked up, no level is
/// scaled, and transparent pixels become 0.
enum class Purpose { Picture, Mask };

/// Decodes a file of any format, which its first bytes identify, without turning it upright.
Decoded decode_stored(Bytes bytes, Purpose purpose, Pages pages = Pages::Refuse);

Decoded decode_with_stb(Bytes bytes, Purpose purpose);
Decoded decode_bmp(Bytes bytes, Purpose purpose);
Decoded decode_jpeg(Bytes bytes, Purpose purpose);
Decoded decode_png(Bytes bytes, Purpose purpose);
Decoded decode_pnm(Bytes bytes, Purpose purpose);
Decoded decode_tiff(Bytes bytes, Purpose purpose, Pages pages);
Decoded decode_webp(Bytes bytes, Purpose purpose);
Decoded decode_heif(Bytes bytes, Purpose purpose);

/// Removes the alpha of a frame with two or four channels. A picture is composited over white, and
/// a mask over 0.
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
