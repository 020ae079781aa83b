#pragma once

#include <linnet/image.h>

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

/// Undoes an EXIF orientation; anything but 2 to 8 changes nothing.
Image turn_upright(Image image, int orientation);

}  // namespace linnet::data
