#include "vision/image/internal/warp.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/internal/check.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/pixels.h"
#include "vision/image/internal/resample.h"

namespace linnet::data {
namespace {

/// Added to a coordinate before it is rounded, so that rounding errors do not decide a tie.
constexpr double kTieBreak = 1e-7;

BoundingBox whole(Size2d size) {
  return {0, 0, static_cast<double>(size.width), static_cast<double>(size.height)};
}

/// Returns the rectangle of output pixels whose centres the source covers. The warp must keep the
/// axes upright.
Inset covered_part(Size2d source, const Warp& warp) {
  const BoundingBox box = clipped(moved_box(whole(source), warp), {warp.size, 0, 0});
  const auto nearest = [](double at) { return static_cast<std::int64_t>(at + 0.5 - kTieBreak); };
  const std::int64_t top = nearest(box.top), left = nearest(box.left);
  return {{nearest(box.bottom) - top, nearest(box.right) - left}, top, left};
}

Image filled(Size2d size, const Image& like, double level) {
  Image image(size, like.channels(), like.bits());
  if (level < 0.5) return image;
  with_value_type(image, [&]<typename T>(T) {
    std::ranges::fill(image.values<T>(), static_cast<T>(std::lround(level)));
  });
  return image;
}

/// Returns whether each output pixel is a copy of an input pixel, as in a flip, a quarter turn or a
/// shift by whole pixels.
bool only_rearranges(const Warp& warp) {
  const auto& m = warp.matrix;
  const auto is_unit = [](double a, double b) { return a * a * b * b == 1 && a * a == 1; };
  return ((m[1] == 0 && m[3] == 0 && is_unit(m[0], m[4])) ||
          (m[0] == 0 && m[4] == 0 && is_unit(m[1], m[3]))) &&
         m[2] == std::rint(m[2]) && m[5] == std::rint(m[5]);
}

/// Copies `count` pixels that lie `step` values apart into consecutive memory.
template <typename T>
void gather_pixels(const T* in, std::int64_t step, std::int64_t count, int channels, T* out) {
  if (step == channels) {
    std::memcpy(out, in, count * channels * sizeof(T));
  } else if (channels == 3) {
#pragma GCC unroll 4
    for (std::int64_t x = 0; x < count; ++x) std::memcpy(out + 3 * x, in + x * step, 3 * sizeof(T));
  } else if (sizeof(T) == 1 && step == -1 && count >= 8) {
    for (std::int64_t x = 0; x < count; x += 8) {
      const std::int64_t at = std::min(x, count - 8);
      std::uint64_t eight = 0;
      std::memcpy(&eight, in - at - 7, 8);
      eight = __builtin_bswap64(eight);
      std::memcpy(out + at, &eight, 8);
    }
  } else {
    for (int c = 0; c < channels; ++c) {
      for (std::int64_t x = 0; x < count; ++x) out[x * channels + c] = in[x * step + c];
    }
  }
}

Image rearranged(const Image& image, const Warp& warp, double level) {
  Image result = filled(warp.size, image, level);
  const Inset part = covered_part(image.size(), warp);
  if (part.size.height <= 0 || part.size.width <= 0) return result;
  const Warp back = warp.inverse();
  const int channels = image.channels();
  const auto offset = [&](double x, double y) {
    return (static_cast<std::int64_t>(y) * image.width() + static_cast<std::int64_t>(x)) * channels;
  };
  const auto corner =
      back.apply(static_cast<double>(part.left) + 0.5, static_cast<double>(part.top) + 0.5);
  const std::int64_t across = offset(back.matrix[0], back.matrix[3]);
  const std::int64_t down = offset(back.matrix[1], back.matrix[4]);
  with_value_type(image, [&]<typename T>(T) {
    const T* const in = image.values<T>().data() + offset(corner.first, corner.second);
    const std::int64_t row = warp.size.width * channels;
    T* const out = result.values<T>().data() + part.top * row + part.left * channels;
    for (std::int64_t y = 0; y < part.size.height; ++y) {
      gather_pixels(in + y * down, across, part.size.width, channels, out + y * row);
    }
  });
  return result;
}

/// Applies a warp that only scales and shifts. Unless `nearest` is set, it antialiases.
Image scaled(const Image& image, const Warp& warp, double level, bool nearest) {
  const Inset part = covered_part(image.size(), warp);
  if (part.size.height <= 0 || part.size.width <= 0) return filled(warp.size, image, level);
  const auto sampling = [&](double scale, double shift, std::int64_t first, std::int64_t count) {
    const double begin = (static_cast<double>(first) - shift) / scale;
    return Sampling{begin + (nearest ? kTieBreak : 0), 1 / scale, count};
  };
  const Sampling rows = sampling(warp.matrix[4], warp.matrix[5], part.top, part.size.height);
  const Sampling columns = sampling(warp.matrix[0], warp.matrix[2], part.left, part.size.width);
  Image piece = nearest ? sample_nearest(image, rows, columns)
                        : resample(image, rows, columns, warp.interpolation);
  if (part.size == warp.size) return piece;
  Image result = filled(warp.size, image, level);
  paste(piece, part.top, part.left, result);
  return result;
}

/// Samples the input under the centre of each output pixel. An output pixel whose centre falls
/// outside the input is left as it is.
template <typename T>
void interpolate(const T* in, Size2d size, int channels, const Warp& warp, bool nearest, T* out) {
  const Warp back = warp.inverse();
  const BoundingBox edge = whole(size);
  // A neighbour without weight is left out, since it may be NaN.
  const auto mix = [](float a, float b, float share) {
    return share > 0 ? a + share * (b - a) : a;
  };
  for (std::int64_t row = 0; row < warp.size.height; ++row) {
    for (std::int64_t column = 0; column < warp.size.width; ++column, out += channels) {
      auto [x, y] = back.apply(static_cast<double>(column) + 0.5, static_cast<double>(row) + 0.5);
      x += kTieBreak;
      y += kTieBreak;
      if (!(x >= 0 && x < edge.right && y >= 0 && y < edge.bottom)) continue;
      if (!nearest) {
        x = std::clamp(x - 0.5, 0.0, edge.right - 1);
        y = std::clamp(y - 0.5, 0.0, edge.bottom - 1);
      }
      const auto left = static_cast<std::int64_t>(x), top = static_cast<std::int64_t>(y);
      const auto share = [&](double at, std::int64_t pixel) {
        const double beyond = at - static_cast<double>(pixel);
        return nearest || beyond < 2 * kTieBreak ? 0 : static_cast<float>(beyond);
      };
      const float across = share(x, left), down = share(y, top);
      const T* const upper = in + (top * size.width + left) * channels;
      const T* const lower = upper + (down > 0 ? size.width * channels : 0);
      const int right = across > 0 ? channels : 0;
      for (int c = 0; c < channels; ++c) {
        const float value = mix(mix(upper[c], upper[c + right], across),
                                mix(lower[c], lower[c + right], across), down);
        out[c] = static_cast<T>(std::is_integral_v<T> ? value + 0.5F : value);
      }
    }
  }
}

void check_warp(const Warp& warp) {
  check_size("Warp", warp.size);
  const auto& m = warp.matrix;
  if (!std::isnormal(m[0] * m[4] - m[1] * m[3]) || !std::isfinite(m[2] + m[5])) {
    fail("Warp: the matrix {} must be finite and have an inverse", m);
  }
  if (!(warp.fill >= 0 && warp.fill <= 1)) fail("Warp: fill must be 0 to 1, not {}", warp.fill);
}

Image warp_pixels(const Image& image, const Warp& warp, double level, bool nearest) {
  check_not_empty("Warp", image);
  check_warp(warp);
  const auto& m = warp.matrix;
  if (only_rearranges(warp)) return rearranged(image, warp, level);
  if (m[1] == 0 && m[3] == 0 && m[0] > 0 && m[4] > 0) return scaled(image, warp, level, nearest);
  Image result = filled(warp.size, image, level);
  with_value_type(image, [&]<typename T>(T) {
    interpolate(image.values<T>().data(), image.size(), image.channels(), warp, nearest,
                result.values<T>().data());
  });
  return result;
}

}  // namespace

Warp Warp::inverse() const {
  const auto [a, b, x, c, d, y] = matrix;
  const double area = a * d - b * c;
  if (!std::isnormal(area)) fail("Warp: the matrix {} has no inverse", matrix);
  return {
      {d / area, -b / area, (b * y - d * x) / area, -c / area, a / area, (c * x - a * y) / area},
      source,
      size,
      interpolation,
      fill};
}

Warp crop_warp(Size2d source, const BoundingBox& part, Size2d size) {
  const double across = static_cast<double>(size.width) / (part.right - part.left);
  const double down = static_cast<double>(size.height) / (part.bottom - part.top);
  return {{across, 0, -part.left * across, 0, down, -part.top * down}, size, source};
}

Warp placing_warp(Size2d source, const BoundingBox& part, Size2d size) {
  const double across = (part.right - part.left) / static_cast<double>(source.width);
  const double down = (part.bottom - part.top) / static_cast<double>(source.height);
  return {{across, 0, part.left, 0, down, part.top}, size, source};
}

BoundingBox moved_box(BoundingBox box, const Warp& warp) {
  const auto extent = [&](int row) {
    const double* const m = &warp.matrix[3 * static_cast<std::size_t>(row)];
    const double a = m[0] * box.left, b = m[0] * box.right;
    const double c = m[1] * box.top, d = m[1] * box.bottom;
    return std::pair(std::min(a, b) + std::min(c, d) + m[2],
                     std::max(a, b) + std::max(c, d) + m[2]);
  };
  const auto [left, right] = extent(0);
  const auto [top, bottom] = extent(1);
  return {left, top, right, bottom, box.label, box.score, box.kind};
}

double level_at(const Image& image, LevelRange range, double share) {
  if (image.bits() == 8) return share * kWhite<std::uint8_t>;
  if (range.white == 0) return share * kWhite<std::uint16_t>;
  return range.black + share * (range.white - range.black);
}

Image warp_image(const Image& image, const Warp& warp) {
  return warp_pixels(image, warp, level_at(image, {}, warp.fill), /*nearest=*/false);
}

Image warp_mask(const Image& mask, const Warp& warp) {
  return warp_pixels(mask, warp, kIgnoredPixel, /*nearest=*/true);
}

void warp_plane(const float* in, Size2d size, const Warp& warp, float fill, float* out) {
  check_warp(warp);
  std::fill_n(out, warp.size.height * warp.size.width, fill);
  interpolate(in, size, 1, warp, /*nearest=*/false, out);
}

}  // namespace linnet::data
