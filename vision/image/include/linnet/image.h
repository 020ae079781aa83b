#pragma once

#include <linnet/size2d.h>
#include <linnet/targets.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace linnet::data {

/// A larger image is refused before its pixels are allocated. With more than three channels, each
/// three count as a pixel.
inline constexpr std::int64_t kMaxImagePixels = std::int64_t{1} << 27;
/// An image with more channels than this is refused.
inline constexpr int kMaxImageChannels = 1024;

/// What the last of a frame's two or four channels holds, which its bytes cannot show.
enum class LastChannel {
  Unknown,  ///< A frame with two or four channels is then an Error.
  Alpha,    ///< It is opacity, as in RGBA, and the image is laid over white.
  Padding,  ///< It means nothing, as in BGRX, and is left out.
  Band,     ///< It is data, such as near infrared or depth, and stays a channel.
};

/// Interleaved pixels in the caller's memory, such as a camera's buffer.
struct Frame {
  const void* pixels = nullptr;
  std::int64_t height = 0;
  std::int64_t width = 0;
  int channels = 1;             ///< 1 is grey, 3 is RGB, and 5 or more are bands.
  int bits = 8;                 ///< 8, or 16 in this machine's byte order with 65535 as white.
  std::int64_t row_stride = 0;  ///< Bytes from one row to the next; 0 when rows are packed.
  bool bgr = false;             ///< Blue comes first, as in OpenCV.
  LastChannel last_channel = LastChannel::Unknown;  ///< Read only for 2 or 4 channels.
};

namespace detail {

void* allocate_pixels(std::size_t bytes);
void free_pixels(void* pixels, std::size_t bytes) noexcept;

/// Takes large images from the tensors' pool. The system would map and clear new pages for each
/// photo, which takes as long as decoding it.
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

/// Pixels of 8 or 16 bits, stored as [height, width, channels]. One channel is grey, three are RGB,
/// and any other number are bands, such as a satellite's. Copies are deep.
class Image {
 public:
  Image() = default;
  /// Black.
  Image(Size2d size, int channels, int bits = 8);
  /// Copies the frame, without a last channel that is alpha or padding.
  Image(const Frame& frame);
  bool operator==(const Image&) const = default;

  Size2d size() const { return size_; }
  std::int64_t height() const { return size_.height; }
  std::int64_t width() const { return size_.width; }
  int channels() const { return channels_; }
  int bits() const { return bits_; }

  /// T is std::uint8_t or std::uint16_t, to match `bits`.
  template <typename T = std::uint8_t>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(storage_.data()), count(8 * sizeof(T))};
  }
  template <typename T = std::uint8_t>
  std::span<T> values() {
    return {reinterpret_cast<T*>(storage_.data()), count(8 * sizeof(T))};
  }

 private:
  std::size_t count(int expected_bits) const;

  Size2d size_;
  int channels_ = 0;
  int bits_ = 8;
  std::vector<std::uint16_t, detail::PixelAllocator<std::uint16_t>> storage_;
};

// Reading and writing files takes linnet::data, which linnet::runtime leaves out.

/// Decodes any of `image_formats`, chosen by content, and turns the image upright. A damaged or
/// cut-off file is an Error. So is a TIFF file with several pages, unless `pages` is `First` or
/// `Channels`.
Image read_image(const std::filesystem::path& path, Pages pages = Pages::Refuse);
Image decode_image(std::span<const std::uint8_t> bytes, Pages pages = Pages::Refuse);

/// Lists the formats that can be read: "jpeg", "png", "bmp", "gif" and "webp"; "heic" and "avif" if
/// this build has libheif; "tiff"; and "pnm", for PGM and PPM.
std::vector<std::string_view> image_formats();

// The bytes of a file, at 8 bits a value. The picture of an image with bands shows the first
// three, or the first of two.
std::vector<std::uint8_t> encode_png(const Image& image);
std::vector<std::uint8_t> encode_jpeg(const Image& image, int quality = 85);

/// Writes JPEG or PNG, as the path's extension says. Neither holds bands, so an image with bands is
/// an Error: write what `select_channels` picks from it.
void write_image(const std::filesystem::path& path, const Image& image);

/// Makes an image of these channels, counted from 0, in this order: `{3, 0, 1}` for false colour.
Image select_channels(const Image& image, const std::vector<int>& channels);

enum class Interpolation { Bilinear, Bicubic };

/// Antialiased, with Pillow's filters.
Image resize(const Image& image, Size2d size, Interpolation interpolation = Interpolation::Bicubic);

/// Shrinks the image, keeping its shape, until no side is longer than `side`.
Image thumbnail(const Image& image, std::int64_t side);

}  // namespace linnet::data
