#include "data/src/masks/legend.h"

#include <algorithm>
#include <numeric>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "pixels/internal/pixels.h"

namespace linnet::data {
namespace {

constexpr std::size_t kMostValuesInAMask = 4096;

std::int64_t level_of(std::uint32_t colour) {
  return colour == (colour & 255) * 0x010101 ? colour & 255 : kMaskColour + colour;
}

/// Row `y`, as `MaskCoding::Palette` has it.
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

/// The grey of a level, or of a colour that a JPEG may have made of a grey.
std::optional<std::int64_t> tone_of(std::int64_t level) {
  if (level < kMaskColour) return level < 256 ? std::optional(level) : std::nullopt;
  const auto [low, high] = std::minmax({level >> 16 & 255, level >> 8 & 255, level & 255});
  return high - low <= 24 ? std::optional((low + high) / 2) : std::nullopt;
}

std::int64_t in_coding(std::int64_t stored, std::int64_t level, MaskCoding coding) {
  if (coding == MaskCoding::Palette) return stored;
  if (coding == MaskCoding::Levels || !tone_of(level)) return level;
  return *tone_of(level) < 128 ? 0 : 255;
}

/// Programs that shrink a PNG renumber its palette, and then only the colours mean anything.
bool share_a_palette(const std::vector<MaskCensus>& masks) {
  std::map<std::int64_t, std::int64_t> colours;
  for (const MaskCensus& mask : masks) {
    for (const auto& [index, value] : mask.values) {
      if (mask.has_palette && colours.emplace(index, value.level).first->second != value.level)
        return false;
    }
  }
  // Any mask without one has to hold its indices as levels.
  return std::ranges::all_of(masks, [&](const MaskCensus& mask) {
    return std::ranges::all_of(mask.values,
                               [&](auto& entry) { return colours.contains(entry.first); });
  });
}

/// Black and white, after JPEG or antialiasing: several levels just below white, and those between
/// only along edges.
bool are_two_blurred_tones(const MaskValues& values) {
  std::int64_t nearly_white = 0;
  std::int64_t between = 0;
  std::int64_t all = 0;
  for (const auto& [level, value] : values) {
    const std::optional<std::int64_t> tone = tone_of(level);
    if (!tone) return false;
    const bool is_between = *tone >= 32 && *tone < 224;
    if (is_between && value.pixels > value.edges) return false;
    all += value.pixels;
    between += is_between ? value.pixels : 0;
    nearly_white += *tone >= 224 && *tone < 255 ? 1 : 0;
  }
  return nearly_white >= 3 && 5 * between < all;
}

/// Whether these sorted numbers count classes, perhaps with gaps, and are not shades to look at.
bool are_indices(const std::vector<std::int64_t>& values) {
  return !values.empty() &&
         values.back() < std::min<std::int64_t>(kIgnoredPixel, 2 * std::ssize(values) + 24);
}

}  // namespace

MaskCensus MaskCensus::of(std::string name, const Decoded& mask) {
  MaskCensus census{std::move(name), !mask.palette.empty()};
  std::vector<std::int64_t> row;
  std::vector<std::int64_t> above;
  for (std::int64_t y = 0; y < mask.pixels.height(); ++y, std::swap(row, above)) {
    read_mask_row(mask.pixels, y, row);
    MaskValue* value = nullptr;
    for (std::size_t x = 0; x < row.size(); ++x) {
      if (x == 0 || row[x] != row[x - 1]) {
        if (x > 0) ++value->edges;
        value = &census.values[row[x]];
        value->edges += x > 0 ? 1 : 0;
      }
      ++value->pixels;
      if (y > 0 && above[x] != row[x]) {
        ++value->edges;
        ++census.values[above[x]].edges;
      }
    }
    if (census.values.size() > kMostValuesInAMask) {
      fail("it has over {} colours, as a picture or a JPEG does; save masks as PNG",
           kMostValuesInAMask);
    }
  }
  for (auto& [stored, value] : census.values) value.level = looked_up(mask, stored);
  return census;
}

MaskValues MaskCensus::coded(MaskCoding coding) const {
  MaskValues merged;
  for (const auto& [stored, value] : values) {
    MaskValue& sum = merged[in_coding(stored, value.level, coding)];
    sum = {value.level, sum.pixels + value.pixels, sum.edges + value.edges};
  }
  return merged;
}

MaskValues total_values(const std::vector<MaskCensus>& masks, MaskCoding coding) {
  MaskValues totals;
  for (const MaskCensus& mask : masks) {
    for (const auto& [number, value] : mask.coded(coding)) {
      totals[number].pixels += value.pixels;
      totals[number].edges += value.edges;
    }
  }
  return totals;
}

void infer_legend(const std::vector<MaskCensus>& masks, TargetFormat& format,
                  std::vector<Finding>& findings) {
  format.mask_coding = are_two_blurred_tones(total_values(masks, MaskCoding::Levels))
                           ? MaskCoding::TwoTones
                       : share_a_palette(masks) ? MaskCoding::Palette
                                                : MaskCoding::Levels;
  if (format.mask_coding == MaskCoding::TwoTones) {
    findings.push_back({"blurred_masks",
                        "the masks are black and white with shades between, as JPEG "
                        "or resizing leaves them, and are cut at half of white"});
  }
  const auto pixels = total_values(masks, format.mask_coding);
  std::vector<std::int64_t>& values = format.mask_values;
  for (const auto& entry : pixels) values.push_back(entry.first);

  if (!format.ignore_index) {
    const std::vector others(values.begin(), values.end() - 1);
    const bool is_white = values.back() == kIgnoredPixel || values.back() == 65535;
    format.ignore_index = is_white && others.size() > 1 && are_indices(others) ? values.back() : -1;
    const auto has_both = [&](const MaskCensus& mask) {
      const auto own = mask.coded(format.mask_coding);
      return own.contains(kIgnoredPixel) && own.contains(1);
    };
    if (values == std::vector<std::int64_t>{0, 1, kIgnoredPixel} &&
        std::ranges::none_of(masks, has_both)) {
      fail(
          "some masks hold 0 and 1, and others 0 and 255. Save them alike, or if 255 marks what to "
          "ignore, give --ignore-index 255");
    }
  }
  std::erase(values, *format.ignore_index);
  if (values.size() < 2) fail("the masks hold {} class, but training needs two", values.size());
  if (values.size() > kIgnoredPixel) {
    const auto most = std::ranges::max_element(masks, {}, [](auto& m) { return m.values.size(); });
    fail(
        "the masks hold {} values, {} of them in {}, but the limit is {} classes. Save masks as "
        "PNG, "
        "and resize them without interpolation",
        values.size(), most->values.size(), most->name, kIgnoredPixel);
  }

  std::vector<std::string> seams;
  for (const std::int64_t value : values) {
    if (pixels.at(value).edges > 2 * pixels.at(value).pixels)
      seams.push_back(mask_value_name(value));
  }
  const auto is_jpeg = [](const MaskCensus& mask) {
    return lower_case(mask.name).ends_with(".jpg") || lower_case(mask.name).ends_with(".jpeg");
  };
  if (seams.size() > 2 || (!seams.empty() && std::ranges::any_of(masks, is_jpeg))) {
    findings.push_back(
        {"blurred_masks",
         fmt::format("these classes are only stray pixels, as JPEG or resizing leaves "
                     "between the real ones: {}",
                     list_of(seams, 8))});
  }
  // An index stays the class's number, so that predicted masks are like the given ones.
  if (are_indices(values)) {
    values.resize(values.back() + 1);
    std::iota(values.begin(), values.end(), 0);
  }
}

std::uint8_t class_of(std::int64_t value, const TargetFormat& format) {
  if (value == format.ignore_index) return kIgnoredPixel;
  const auto found = std::ranges::find(format.mask_values, value);
  if (found == format.mask_values.end()) {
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
