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

/// BT.601, as in JPEG and Pillow.
constexpr float luma(float red, float green, float blue) {
  return 0.299F * red + 0.587F * green + 0.114F * blue;
}

/// Refuses a size that is not positive or has more than kMaxImagePixels.
void check_size(std::string_view op, Size2d size);
void check_not_empty(std::string_view op, const Image& image);

/// "480x640"
std::string describe(Size2d size);

Image to_grey(Image image);
Image to_8_bits(Image image);

/// The piece has the canvas's channels and bits, and lies within it.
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
