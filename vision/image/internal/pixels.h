#pragma once

#include <linnet/image.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace linnet::data {

template <typename T>
inline constexpr float kWhite = std::numeric_limits<T>::max();

/// Calls `body` with a zero of the type of the image's values.
template <typename Body>
decltype(auto) with_value_type(const Image& image, const Body& body) {
  return image.bits() == 8 ? body(std::uint8_t{}) : body(std::uint16_t{});
}

/// Returns the brightness of a colour by BT.601, as JPEG and Pillow compute it.
constexpr float luma(float red, float green, float blue) {
  return 0.299F * red + 0.587F * green + 0.114F * blue;
}

/// Refuses a size that is not positive or is past kMaxImagePixels, and a bad number of channels.
void check_size(std::string_view op, Size2d size, std::int64_t channels = 1);
void check_not_empty(std::string_view op, const Image& image);

/// Formats a size as height by width, such as "480x640".
std::string describe(Size2d size);

/// Returns whether an image with this many channels is neither grey nor colour.
constexpr bool has_bands(int channels) { return channels != 1 && channels != 3; }
/// Returns whether images with these numbers of channels can go into one model. Grey and colour
/// convert into each other, but bands convert into nothing else.
constexpr bool channels_fit(int first, int second) {
  return first == second || (!has_bands(first) && !has_bands(second));
}

/// Copies a frame of any number of channels, and treats its last channel as `last` says.
Image copy_frame(const Frame& frame, LastChannel last);
/// Returns the channels of the image that can be displayed: the first three of its bands, or the
/// first of two.
Image visible_channels(Image image);
/// Converts RGB to grey. An image with bands is an Error.
Image to_grey(Image image);
Image to_8_bits(Image image);

/// Copies `piece` onto the canvas. It must have the canvas's channels and bits, and lie within it.
void paste(const Image& piece, std::int64_t top, std::int64_t left, Image& canvas);

/// Undoes an EXIF orientation; anything but 2 to 8 changes nothing.
Image turn_upright(Image image, int orientation);

inline Size2d upright_size(Size2d size, int orientation) {
  return orientation >= 5 && orientation <= 8 ? Size2d(size.width, size.height) : size;
}

inline double aspect(Size2d size) {
  return static_cast<double>(size.width) / static_cast<double>(size.height);
}

inline bool same_shape(Size2d a, Size2d b) { return std::abs(aspect(a) / aspect(b) - 1) < 0.02; }

}  // namespace linnet::data
