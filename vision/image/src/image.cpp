#include <linnet/image.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/internal/check.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// `row` holds each pixel's `colours` values and then its alpha, and need not be aligned.
template <typename T>
void lay_over_white(const std::byte* row, std::int64_t width, int colours, T* out) {
  const auto at = [&](std::int64_t index) {
    T value;
    std::memcpy(&value, row + index * sizeof(T), sizeof(T));
    return std::uint32_t{value};
  };
  constexpr std::uint32_t white = std::numeric_limits<T>::max();
  for (std::int64_t x = 0; x < width; ++x) {
    const std::int64_t pixel = x * (colours + 1);
    const std::uint32_t alpha = at(pixel + colours);
    for (int c = 0; c < colours; ++c) {
      *out++ = static_cast<T>(white - ((white - at(pixel + c)) * alpha + white / 2) / white);
    }
  }
}

}  // namespace

void check_size(std::string_view op, Size2d size) {
  if (size.height < 1 || size.width < 1) {
    fail("{}: size {} must be positive", op, describe(size));
  }
  if (size.height > kMaxImagePixels / size.width) {
    fail("{}: size {} is past the limit of {} pixels", op, describe(size), kMaxImagePixels);
  }
}

void check_not_empty(std::string_view op, const Image& image) {
  if (image.channels() == 0) fail("{}: the image is empty", op);
}

std::string describe(Size2d size) { return fmt::format("{}x{}", size.height, size.width); }

Image::Image(Size2d size, int channels, int bits) : size_(size), channels_(channels), bits_(bits) {
  check_size("Image", size);
  if (channels != 1 && channels != 3) fail("Image: channels must be 1 or 3, not {}", channels);
  if (bits != 8 && bits != 16) fail("Image: bits must be 8 or 16, not {}", bits);
  storage_.resize((count(bits) * bits + 15) / 16);
}

Image::Image(const Frame& frame) {
  if (frame.pixels == nullptr) fail("Image: the frame's pixels are null");
  if (frame.channels < 1 || frame.channels > 4) {
    fail("Image: a frame has 1 to 4 channels, not {}", frame.channels);
  }
  *this = Image({frame.height, frame.width}, frame.channels < 3 ? 1 : 3, frame.bits);
  const std::int64_t row_bytes = frame.width * frame.channels * (bits_ / 8);
  const std::int64_t stride = frame.row_stride == 0 ? row_bytes : frame.row_stride;
  if (stride < row_bytes) {
    fail("Image: row_stride {} is less than the {} bytes of a row", stride, row_bytes);
  }
  with_value_type(*this, [&]<typename T>(T) {
    for (std::int64_t y = 0; y < frame.height; ++y) {
      const std::byte* row = static_cast<const std::byte*>(frame.pixels) + y * stride;
      T* out = values<T>().data() + y * frame.width * channels_;
      if (frame.channels == channels_) {
        std::memcpy(out, row, row_bytes);
      } else {
        lay_over_white(row, frame.width, channels_, out);
      }
      if (!frame.bgr || channels_ == 1) continue;
      for (std::int64_t x = 0; x < frame.width; ++x) std::swap(out[3 * x], out[3 * x + 2]);
    }
  });
}

std::size_t Image::count(int expected_bits) const {
  if (expected_bits != bits_) {
    fail("Image::values: asked for {}-bit values, but the image has {}", expected_bits, bits_);
  }
  return size_.height * size_.width * channels_;
}

Image to_grey(Image image) {
  if (image.channels() == 1) return image;
  Image grey(image.size(), 1, image.bits());
  with_value_type(image, [&]<typename T>(T) {
    const T* rgb = image.values<T>().data();
    for (T& value : grey.values<T>()) {
      // The weights of `luma` in 16-bit fixed point. They sum to one, so grey stays exact.
      value = static_cast<T>((19595U * rgb[0] + 38470U * rgb[1] + 7471U * rgb[2] + 32768U) >> 16);
      rgb += 3;
    }
  });
  return grey;
}

Image to_8_bits(Image image) {
  if (image.bits() == 8) return image;
  Image narrow(image.size(), image.channels());
  const auto wide = image.values<std::uint16_t>();
  std::transform(wide.begin(), wide.end(), narrow.values().begin(),
                 [](std::uint16_t value) { return (value + 128) / 257; });
  return narrow;
}

Image turn_upright(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposed = orientation >= 5;
  const bool right_to_left = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool bottom_up = orientation != 2 && orientation != 5 && orientation != 8;

  // Where the upright image starts among the stored values, and its steps through them.
  const int channels = image.channels();
  const std::int64_t row = image.width() * channels;
  const std::int64_t start =
      (right_to_left ? row - channels : 0) + (bottom_up ? (image.height() - 1) * row : 0);
  std::int64_t across = right_to_left ? -channels : channels;
  std::int64_t down = bottom_up ? -row : row;
  Size2d size = image.size();
  if (transposed) {
    std::swap(across, down);
    std::swap(size.height, size.width);
  }

  Image upright(size, channels, image.bits());
  with_value_type(image, [&]<typename T>(T) {
    const T* in = image.values<T>().data() + start;
    T* out = upright.values<T>().data();
    for (std::int64_t y = 0; y < size.height; ++y) {
      for (std::int64_t x = 0; x < size.width; ++x) {
        for (int c = 0; c < channels; ++c) *out++ = in[y * down + x * across + c];
      }
    }
  });
  return upright;
}

void paste(const Image& piece, std::int64_t top, std::int64_t left, Image& canvas) {
  const std::int64_t row = piece.width() * piece.channels();
  with_value_type(piece, [&]<typename T>(T) {
    for (std::int64_t y = 0; y < piece.height(); ++y) {
      std::copy_n(&piece.values<T>()[y * row], row,
                  &canvas.values<T>()[((top + y) * canvas.width() + left) * piece.channels()]);
    }
  });
}

}  // namespace linnet::data
