#include "vision/data/masks/legend.h"

#include <algorithm>
#include <cstdlib>

#include "core/internal/check.h"
#include "core/internal/digest.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

constexpr std::size_t kMostValuesInAMask = 4096;

/// Reads row `y` of a mask, with its values as `MaskCoding::Palette` reads them.
void read_mask_row(const Image& mask, std::int64_t y, std::vector<std::int64_t>& row) {
  row.resize(mask.width());
  with_value_type(mask, [&]<typename T>(T) {
    const T* in = &mask.values<T>()[y * mask.width() * mask.channels()];
    constexpr int kDrop = 8 * (sizeof(T) - 1);
    for (std::int64_t& value : row) {
      const bool is_grey = mask.channels() == 1 || (in[0] == in[1] && in[0] == in[2]);
      value = is_grey ? in[0]
                      : level_of((in[0] >> kDrop) << 16 | (in[1] >> kDrop) << 8 | in[2] >> kDrop);
      in += mask.channels();
    }
  });
}

std::int64_t looked_up(const Decoded& mask, std::int64_t value) {
  if (mask.palette.empty()) return value;
  return value < std::ssize(mask.palette) ? level_of(mask.palette[value]) : 0;
}

std::int64_t in_coding(std::int64_t stored, std::int64_t level, MaskCoding coding) {
  if (coding == MaskCoding::Palette || coding == MaskCoding::Listed) return stored;
  if (coding != MaskCoding::TwoTones || !tone_of(level)) return level;
  return *tone_of(level) < 128 ? 0 : 255;
}

}  // namespace

std::int64_t level_of(std::uint32_t colour) {
  return colour == (colour & 255) * 0x010101 ? colour & 255 : kMaskColour + colour;
}

std::int64_t level_distance(std::int64_t first, std::int64_t second) {
  if (first < kMaskColour && second < kMaskColour) return std::abs(first - second);
  const auto channel = [](std::int64_t level, int shift) {
    return level < kMaskColour ? level : level >> shift & 255;
  };
  std::int64_t most = 0;
  for (const int shift : {0, 8, 16})
    most = std::max(most, std::abs(channel(first, shift) - channel(second, shift)));
  return most;
}

std::optional<std::int64_t> tone_of(std::int64_t level) {
  if (level < kMaskColour) return level < 256 ? std::optional(level) : std::nullopt;
  const auto [low, high] = std::minmax({level >> 16 & 255, level >> 8 & 255, level & 255});
  return high - low <= 24 ? std::optional((low + high) / 2) : std::nullopt;
}

MaskStats MaskStats::of(std::string name, const Decoded& mask) {
  MaskStats stats{std::move(name), !mask.palette.empty()};
  std::vector<std::int64_t> row;
  std::vector<std::int64_t> above;
  Digest digest;
  for (std::int64_t y = 0; y < mask.pixels.height(); ++y, std::swap(row, above)) {
    read_mask_row(mask.pixels, y, row);
    MaskValue* value = nullptr;
    for (std::size_t x = 0; x < row.size(); ++x) {
      if (x == 0 || row[x] != row[x - 1]) {
        if (x > 0) ++value->edges;
        value = &stats.values[row[x]];
        value->edges += x > 0 ? 1 : 0;
        const std::int64_t run[] = {static_cast<std::int64_t>(x), row[x]};
        digest.add({reinterpret_cast<const char*>(run), sizeof(run)});
      }
      ++value->pixels;
      const auto is_near = [&](std::int64_t other) {
        return other == row[x] || level_distance(other, row[x]) <= kMaskNoise / 2;
      };
      value->calm += x > 0 && y > 0 && is_near(row[x - 1]) && is_near(above[x]) ? 1 : 0;
      if (y > 0 && above[x] != row[x]) {
        ++value->edges;
        ++stats.values[above[x]].edges;
      }
    }
    if (stats.values.size() > kMostValuesInAMask) {
      fail("it has over {} colours, as a picture or a JPEG does; save masks as PNG",
           kMostValuesInAMask);
    }
  }
  for (auto& [stored, value] : stats.values) value.level = looked_up(mask, stored);
  stats.digest = digest.value();
  return stats;
}

MaskValues MaskStats::coded(MaskCoding coding) const {
  MaskValues merged;
  for (const auto& [stored, value] : values) {
    MaskValue& sum = merged[in_coding(stored, value.level, coding)];
    sum = {value.level, sum.pixels + value.pixels, sum.edges + value.edges, sum.calm + value.calm};
  }
  return merged;
}

MaskValues total_values(const std::vector<MaskStats>& masks, MaskCoding coding) {
  MaskValues totals;
  for (const MaskStats& mask : masks) {
    for (const auto& [number, value] : mask.coded(coding)) {
      totals[number].pixels += value.pixels;
      totals[number].edges += value.edges;
      totals[number].calm += value.calm;
    }
  }
  return totals;
}

std::uint8_t class_of(std::int64_t value, const TargetFormat& format) {
  if (value == format.ignore_index) return kIgnoredPixel;
  const std::int64_t leeway = format.mask_coding == MaskCoding::Nearest ? kMaskNoise : 0;
  const auto found = std::ranges::find_if(format.mask_values, [&](std::int64_t own) {
    return own == value || (leeway > 0 && level_distance(own, value) <= leeway);
  });
  if (found == format.mask_values.end()) {
    if (leeway > 0 || format.mask_coding == MaskCoding::Listed) return kIgnoredPixel;
    fail("it holds {}, which is none of the model's classes", mask_value_name(value));
  }
  return found - format.mask_values.begin();
}

Image classes_of(const Decoded& mask, const TargetFormat& format) {
  Image classes(mask.pixels.size(), 1);
  std::uint8_t* out = classes.values().data();
  std::vector<std::int64_t> row;
  for (std::int64_t y = 0; y < classes.height(); ++y) {
    read_mask_row(mask.pixels, y, row);
    for (std::size_t x = 0; x < row.size(); ++x, ++out) {
      *out = x > 0 && row[x] == row[x - 1]
                 ? out[-1]
                 : class_of(in_coding(row[x], looked_up(mask, row[x]), format.mask_coding), format);
    }
  }
  return classes;
}

std::string mask_value_name(std::int64_t value) {
  return value < kMaskColour ? std::to_string(value) : fmt::format("#{:06x}", value - kMaskColour);
}

}  // namespace linnet::data
