#pragma once

#include <linnet/size2d.h>
#include <linnet/targets.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace linnet::data {

/// The most pixels that an image may have: 2^27, or about 134 million. A larger image is refused
/// before its memory is allocated. With more than three channels, every three count as one pixel.
inline constexpr std::int64_t kMaxImagePixels = std::int64_t{1} << 27;
/// The most channels that an image may have.
inline constexpr int kMaxImageChannels = 1024;

/// Says what the last channel of a two- or four-channel `Frame` holds, which its bytes cannot show.
enum class LastChannel {
  Unknown,  ///< The meaning is not given, so a frame with two or four channels is an Error.
  Alpha,    ///< The last channel is opacity, as in RGBA. The image is composited over white.
  Padding,  ///< The last channel means nothing, as in BGRX, and is dropped.
  Band,     ///< The last channel is data, such as near infrared or depth, and is kept.
};

/// A view of interleaved pixels [height, width, channels] in the caller's memory, such as a
/// camera's buffer or a `cv::Mat`. It converts to an `Image`, which copies the pixels.
struct Frame {
  const void* pixels = nullptr;  ///< The address of the top-left pixel.
  std::int64_t height = 0;       ///< The number of rows.
  std::int64_t width = 0;        ///< The number of pixels in a row.
  /// The number of channels: 1 is grey, 3 is RGB, and 5 or more are bands. With 2 or 4, set
  /// `last_channel`.
  int channels = 1;
  /// The bits in each value: 8, or 16 in this machine's byte order with 65535 as white.
  int bits = 8;
  std::int64_t row_stride = 0;  ///< The bytes from one row to the next, or 0 if rows are packed.
  bool bgr = false;             ///< Whether blue comes first, as in OpenCV.
  /// What the last channel holds. It is read only if there are 2 or 4 channels.
  LastChannel last_channel = LastChannel::Unknown;
};

namespace detail {

void* allocate_pixels(std::size_t bytes);
void free_pixels(void* pixels, std::size_t bytes) noexcept;

/// An allocator that takes large images from the tensors' memory pool. The system would map and
/// clear new pages for each photo, which takes as long as decoding it.
template <typename T>
struct PixelAllocator {
  using value_type = T;

  PixelAllocator() = default;
  template <typename Other>
  PixelAllocator(const PixelAllocator<Other>& /*other*/) {}
  bool operator==(const PixelAllocator&) const = default;

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_pixels(count * sizeof(T))); }
  void deallocate(T* values, std::size_t count) noexcept { free_pixels(values, count * sizeof(T)); }
};

}  // namespace detail

/// An image of 8- or 16-bit values, stored as [height, width, channels]. One channel is grey, three
/// are RGB, and any other number are bands, such as a satellite's. Copies are deep.
class Image {
 public:
  /// Makes an empty image, which has no pixels and 0 channels.
  Image() = default;
  /// Makes a black image. The sides must be positive, and `bits` must be 8 or 16.
  Image(Size2d size, int channels, int bits = 8);
  /// Copies a frame's pixels. It reorders BGR to RGB, and removes a last channel that is alpha or
  /// padding.
  Image(const Frame& frame);
  bool operator==(const Image&) const = default;

  /// Returns the height and width in pixels.
  Size2d size() const { return size_; }
  /// Returns the number of rows.
  std::int64_t height() const { return size_.height; }
  /// Returns the number of pixels in a row.
  std::int64_t width() const { return size_.width; }
  /// Returns the number of channels, or 0 for an empty image.
  int channels() const { return channels_; }
  /// Returns the bits in each value: 8 or 16.
  int bits() const { return bits_; }

  ///@{
  /// Returns all the values in the order [height, width, channels], without padding between rows. T
  /// must be `std::uint8_t` for an 8-bit image and `std::uint16_t` for a 16-bit one; a mismatch is
  /// an Error.
  template <typename T = std::uint8_t>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(storage_.data()), count(8 * sizeof(T))};
  }
  template <typename T = std::uint8_t>
  std::span<T> values() {
    return {reinterpret_cast<T*>(storage_.data()), count(8 * sizeof(T))};
  }
  ///@}

 private:
  std::size_t count(int expected_bits) const;

  Size2d size_;
  int channels_ = 0;
  int bits_ = 8;
  std::vector<std::uint16_t, detail::PixelAllocator<std::uint16_t>> storage_;
};

// Reading and writing files takes linnet::data, which linnet::runtime leaves out.

/// Reads an image file and turns it upright by its EXIF orientation. The content decides the
/// format, which may be any of `image_formats()`. A damaged or truncated file is an Error. So is a
/// TIFF file with several pages, unless `pages` is `First` or `Channels`. It needs the library
/// linnet::data.
Image read_image(const std::filesystem::path& path, Pages pages = Pages::Refuse);
/// Decodes the bytes of an image file that is already in memory, as `read_image` decodes a file.
Image decode_image(std::span<const std::uint8_t> bytes, Pages pages = Pages::Refuse);

/// Lists the formats that can be read: "jpeg", "png", "bmp", "gif" and "webp"; "heic" and "avif" if
/// this build has libheif; "tiff"; and "pnm", for PGM and PPM.
std::vector<std::string_view> image_formats();

/// Returns the bytes of a PNG file with 8 bits for each value. For an image with bands it shows the
/// first three, or the first of two.
std::vector<std::uint8_t> encode_png(const Image& image);
/// Returns the bytes of a JPEG file, at a `quality` from 1 to 100. For an image with bands it shows
/// the first three, or the first of two.
std::vector<std::uint8_t> encode_jpeg(const Image& image, int quality = 85);

/// Writes an image as JPEG or PNG, as the path's extension says, with 8 bits for each value.
/// Neither format holds bands, so an image with bands is an Error: write what `select_channels`
/// picks from it.
void write_image(const std::filesystem::path& path, const Image& image);

/// Returns an image made of the given channels, counted from 0, in the given order. For example,
/// `{3, 0, 1}` shows near infrared in false colour.
Image select_channels(const Image& image, const std::vector<int>& channels);

/// The filter that resizes an image.
enum class Interpolation {
  Bilinear,  ///< A triangle filter, like Pillow's `BILINEAR`.
  Bicubic,   ///< A Catmull-Rom filter, like Pillow's `BICUBIC`.
};

/// Returns the image stretched to `size`, with antialiasing, as Pillow's `Image.resize` does.
Image resize(const Image& image, Size2d size, Interpolation interpolation = Interpolation::Bicubic);

/// Returns the image shrunk, at the same aspect ratio, until no side is longer than `side` pixels.
/// A smaller image is returned unchanged.
Image thumbnail(const Image& image, std::int64_t side);

}  // namespace linnet::data
