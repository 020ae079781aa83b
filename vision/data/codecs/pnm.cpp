// Netpbm's PGM and PPM. stb reads neither their plain form nor a white other than 255 or 65535.
#include <algorithm>
#include <charconv>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// Removes the next number, and the spaces and comments before it.
std::int64_t take_pnm_number(std::string_view& rest) {
  const auto skip_to = [&](std::size_t at) { rest.remove_prefix(std::min(at, rest.size())); };
  for (;; skip_to(rest.find_first_of("\r\n"))) {
    skip_to(rest.find_first_not_of(" \t\r\n\v\f"));
    if (!rest.starts_with('#')) break;
  }
  if (rest.empty()) fail("PGM or PPM: the file is cut off");
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  if (error != std::errc()) fail("PGM or PPM: the file is damaged");
  skip_to(end - rest.data());
  return number;
}

}  // namespace

Decoded decode_pnm(Bytes bytes, Purpose purpose) {
  const bool is_plain = bytes[1] == '2' || bytes[1] == '3';
  const int channels = bytes[1] == '2' || bytes[1] == '5' ? 1 : 3;
  std::string_view rest = as_text(bytes).substr(2);
  const std::int64_t width = take_pnm_number(rest);
  const std::int64_t height = take_pnm_number(rest);
  const std::int64_t white = take_pnm_number(rest);
  check_size("PGM or PPM", {height, width});
  if (white < 1 || white > 65535) fail("PGM or PPM: white is {}, but must be 1 to 65535", white);
  const int value_bytes = white < 256 ? 1 : 2;
  const std::int64_t raster_bytes = height * width * channels * value_bytes;
  // A plain value takes a space and a digit, so neither form decodes to more bytes than it has.
  const std::int64_t least_bytes = is_plain ? 2 * height * width * channels : 1 + raster_bytes;
  if (std::ssize(rest) < least_bytes) fail("PGM or PPM: the file is cut off");

  Image image({height, width}, channels, 8 * value_bytes);
  // The pixels follow one white-space character, or the two of a Windows line ending.
  const bool has_crlf = rest.starts_with("\r\n") && std::ssize(rest) == raster_bytes + 2;
  const std::uint8_t* raw = &bytes[bytes.size() - rest.size() + (has_crlf ? 2 : 1)];
  with_value_type(image, [&]<typename T>(T) {
    constexpr std::int64_t kTop = std::numeric_limits<T>::max();
    const bool scales = purpose == Purpose::Picture && white != kTop;
    for (T& value : image.values<T>()) {
      std::int64_t level = is_plain ? take_pnm_number(rest) : *raw++;
      if (!is_plain && sizeof(T) == 2) level = level << 8 | *raw++;
      level = std::min(level, white);
      value = static_cast<T>(scales ? (level * kTop + white / 2) / white : level);
    }
  });
  return {std::move(image)};
}

}  // namespace linnet::data
