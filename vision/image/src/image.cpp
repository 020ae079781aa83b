#include <linnet/image.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/pool.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

// Images below this size stay out of the pool. Caches keep thousands of them, which would fragment
// the space for activations.
constexpr std::size_t kLeastPooledBytes = std::size_t{2} << 20;
// A pooled image starts with the Buffer that owns it, and then keeps that buffer's alignment.
constexpr std::size_t kOwnerBytes = 64;

/// Composites a row over white. `row` holds each pixel's `colours` values and then its alpha, and
/// need not be aligned.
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

LastChannel last_channel_of(const Frame& frame) {
  if (frame.channels != 2 && frame.channels != 4) return LastChannel::Band;
  if (frame.last_channel == LastChannel::Unknown) {
    fail(
        "Image: the frame has {} channels, so set its last_channel: LastChannel::Alpha as in RGBA, "
        "LastChannel::Padding as in BGRX, or LastChannel::Band for data such as near infrared",
        frame.channels);
  }
  return frame.last_channel;
}

}  // namespace

void* detail::allocate_pixels(std::size_t bytes) {
  if (bytes < kLeastPooledBytes) return ::operator new(bytes);
  Buffer buffer(kOwnerBytes + bytes);
  std::byte* const start = buffer.data();
  new (start) Buffer(std::move(buffer));
  return start + kOwnerBytes;
}

void detail::free_pixels(void* pixels, std::size_t bytes) noexcept {
  if (bytes < kLeastPooledBytes) return ::operator delete(pixels);
  const Buffer owner =
      std::move(*reinterpret_cast<Buffer*>(static_cast<std::byte*>(pixels) - kOwnerBytes));
}

void check_size(std::string_view op, Size2d size, std::int64_t channels) {
  if (channels < 1 || channels > kMaxImageChannels) {
    fail("{}: channels must be 1 to {}, not {}", op, kMaxImageChannels, channels);
  }
  if (size.height < 1 || size.width < 1) {
    fail("{}: size {} must be positive", op, describe(size));
  }
  if (size.height > kMaxImagePixels / size.width) {
    fail("{}: size {} is past the limit of {} pixels", op, describe(size), kMaxImagePixels);
  }
  if (size.height * size.width * channels > 3 * kMaxImagePixels) {
    fail("{}: size {} with {} channels is past the limit of {} values", op, describe(size),
         channels, 3 * kMaxImagePixels);
  }
}

void check_not_empty(std::string_view op, const Image& image) {
  if (image.channels() == 0) fail("{}: the image is empty", op);
}

std::string describe(Size2d size) { return fmt::format("{}x{}", size.height, size.width); }

Image::Image(Size2d size, int channels, int bits) : size_(size), channels_(channels), bits_(bits) {
  check_size("Image", size, channels);
  if (bits != 8 && bits != 16) fail("Image: bits must be 8 or 16, not {}", bits);
  storage_.resize((count(bits) * bits + 15) / 16);
}

Image::Image(const Frame& frame) : Image(copy_frame(frame, last_channel_of(frame))) {}

Image copy_frame(const Frame& frame, LastChannel last) {
  if (frame.pixels == nullptr) fail("Image: the frame's pixels are null");
  const int kept = last == LastChannel::Band ? frame.channels : frame.channels - 1;
  Image image({frame.height, frame.width}, kept, frame.bits);
  const std::int64_t pixel_bytes = std::int64_t{frame.channels} * (frame.bits / 8);
  const std::int64_t row_bytes = frame.width * pixel_bytes;
  const std::int64_t stride = frame.row_stride == 0 ? row_bytes : frame.row_stride;
  if (stride < row_bytes) {
    fail("Image: row_stride {} is less than the {} bytes of a row", stride, row_bytes);
  }
  with_value_type(image, [&]<typename T>(T) {
    for (std::int64_t y = 0; y < frame.height; ++y) {
      const std::byte* row = static_cast<const std::byte*>(frame.pixels) + y * stride;
      T* out = image.values<T>().data() + y * frame.width * kept;
      if (last == LastChannel::Band) {
        std::memcpy(out, row, row_bytes);
      } else if (last == LastChannel::Alpha) {
        lay_over_white(row, frame.width, kept, out);
      } else {
        for (std::int64_t x = 0; x < frame.width; ++x) {
          std::memcpy(out + x * kept, row + x * pixel_bytes, kept * sizeof(T));
        }
      }
      if (!frame.bgr || kept < 3) continue;
      for (std::int64_t x = 0; x < frame.width; ++x) std::swap(out[kept * x], out[kept * x + 2]);
    }
  });
  return image;
}

std::size_t Image::count(int expected_bits) const {
  if (expected_bits != bits_) {
    fail("Image::values: asked for {}-bit values, but the image has {}", expected_bits, bits_);
  }
  return size_.height * size_.width * channels_;
}

Image select_channels(const Image& image, const std::vector<int>& channels) {
  check_not_empty("select_channels", image);
  const auto is_missing = [&](int channel) { return channel < 0 || channel >= image.channels(); };
  if (channels.empty() || std::ranges::any_of(channels, is_missing)) {
    fail("select_channels: {} must name some of the channels 0 to {}", channels,
         image.channels() - 1);
  }
  Image result(image.size(), static_cast<int>(channels.size()), image.bits());
  with_value_type(image, [&]<typename T>(T) {
    const std::span<const T> in = image.values<T>();
    T* out = result.values<T>().data();
    for (std::size_t pixel = 0; pixel < in.size(); pixel += image.channels()) {
      for (const int channel : channels) *out++ = in[pixel + channel];
    }
  });
  return result;
}

Image visible_channels(Image image) {
  if (!has_bands(image.channels())) return image;
  return select_channels(image, image.channels() == 2 ? std::vector{0} : std::vector{0, 1, 2});
}

Image to_grey(Image image) {
  if (image.channels() == 1) return image;
  if (image.channels() != 3) fail("an image with {} bands cannot be made grey", image.channels());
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
