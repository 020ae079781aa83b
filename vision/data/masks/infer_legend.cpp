// Which of the values in a set of masks are its classes.
#include <algorithm>
#include <numeric>
#include <set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/masks/legend.h"

namespace linnet::data {
namespace {

/// Returns whether all masks give each palette index the same colour. Programs that shrink a PNG
/// renumber its palette, and then only the colours mean anything.
bool share_a_palette(const std::vector<MaskStats>& masks) {
  std::map<std::int64_t, std::int64_t> colours;
  for (const MaskStats& mask : masks) {
    for (const auto& [index, value] : mask.values) {
      if (mask.has_palette && colours.emplace(index, value.level).first->second != value.level)
        return false;
    }
  }
  // A mask without a palette has to hold the same indices as grey levels.
  return std::ranges::all_of(masks, [&](const MaskStats& mask) {
    return std::ranges::all_of(mask.values,
                               [&](auto& entry) { return colours.contains(entry.first); });
  });
}

/// Returns whether the values are black and white after JPEG or antialiasing: several levels just
/// below white, and mid-tones only along edges.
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

/// Returns whether these sorted numbers look like class indices, perhaps with gaps, and not like
/// shades of grey.
bool are_indices(const std::vector<std::int64_t>& values) {
  return !values.empty() &&
         values.back() < std::min<std::int64_t>(kIgnoredPixel, 2 * std::ssize(values) + 24);
}

/// Returns the levels that fill areas, if all other levels are strays that lie only along the edges
/// of those areas. Otherwise the list is empty.
std::vector<std::int64_t> classes_among_strays(const MaskValues& values) {
  constexpr std::int64_t kLeastArea = 16;  // A few strays may have neighbours like them by chance.
  std::vector<std::pair<std::int64_t, MaskValue>> by_size(values.begin(), values.end());
  std::ranges::stable_sort(by_size, std::greater(),
                           [](const auto& entry) { return entry.second.pixels; });
  std::vector<std::int64_t> solid;
  std::size_t thin = 0;
  std::int64_t all = 0;
  std::int64_t lost = 0;
  for (const auto& entry : by_size) {
    const MaskValue& value = entry.second;
    const bool is_thin = 2 * value.edges > 3 * value.pixels;
    const auto lies_within = [&](std::int64_t leeway) {
      return std::ranges::any_of(
          solid, [&](std::int64_t level) { return level_distance(level, entry.first) <= leeway; });
    };
    if (value.calm >= kLeastArea && 2 * value.calm > value.pixels && !lies_within(2 * kMaskNoise))
      solid.push_back(entry.first);
    if (solid.size() > kIgnoredPixel) return {};
    thin += is_thin ? 1 : 0;
    all += value.pixels;
    lost += lies_within(kMaskNoise) ? 0 : value.pixels;
  }
  if (solid.size() < 2 || thin < 3 || 2 * thin < values.size() || 4 * lost > all) return {};
  std::ranges::sort(solid);
  return solid;
}

/// Throws if the masks seem to number instances and not classes. An instance mask holds every value
/// up to its count of objects, whereas a class mask skips the classes that it lacks.
void refuse_instance_numbers(const std::vector<MaskStats>& masks, const TargetFormat& format) {
  std::set<std::int64_t> counts;
  std::size_t with_gaps = 0;
  for (const MaskStats& mask : masks) {
    MaskValues own = mask.coded(format.mask_coding);
    own.erase(0);
    own.erase(*format.ignore_index);
    if (!own.empty() && own.rbegin()->first != std::ssize(own)) ++with_gaps;
    counts.insert(std::ssize(own));
  }
  if (counts.size() < 4 || *counts.rbegin() < 5 || 10 * with_gaps > masks.size()) return;
  fail(
      "each mask holds the values 1, 2, 3 and so on, up to {}, so they seem to number instances "
      "and not classes. Give all objects of a class one value. If the values are classes, name "
      "them in a classes.txt, one a line",
      *counts.rbegin());
}

}  // namespace

void infer_legend(const std::vector<MaskStats>& masks, bool are_named, TargetFormat& format,
                  std::vector<Finding>& findings) {
  format.mask_coding = are_two_blurred_tones(total_values(masks, MaskCoding::Levels))
                           ? MaskCoding::TwoTones
                       : share_a_palette(masks) ? MaskCoding::Palette
                                                : MaskCoding::Levels;
  if (format.mask_coding == MaskCoding::TwoTones) {
    findings.push_back({"blurred_masks",
                        "the masks are black and white with shades between, as JPEG or resizing "
                        "leaves them, and are cut at half of white"});
  }
  const auto pixels = total_values(masks, format.mask_coding);
  std::vector<std::int64_t>& values = format.mask_values;
  for (const auto& entry : pixels) values.push_back(entry.first);
  if (const auto solid = classes_among_strays(pixels);
      !solid.empty() && !are_indices(values) &&
      !std::ranges::all_of(masks, &MaskStats::has_palette)) {
    findings.push_back(
        {"blurred_masks",
         fmt::format("the masks have {} classes with other shades along their edges, as JPEG or "
                     "resizing leaves them. Those pixels are ignored",
                     solid.size())});
    format.mask_coding = MaskCoding::Nearest;
    values = solid;
  }

  if (!format.ignore_index) {
    const std::vector others(values.begin(), values.end() - 1);
    const bool is_white = values.back() == kIgnoredPixel || values.back() == 65535;
    format.ignore_index = is_white && others.size() > 1 && are_indices(others) ? values.back() : -1;
    const auto has_both = [&](const MaskStats& mask) {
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
  if (!are_named) refuse_instance_numbers(masks, format);
  if (values.size() < 2) fail("the masks hold {} class, but training needs two", values.size());
  if (values.size() > kIgnoredPixel) {
    const auto most = std::ranges::max_element(masks, {}, [](auto& m) { return m.values.size(); });
    fail(
        "the masks hold {} values, {} of them in {}, but the limit is {} classes. Save masks as "
        "PNG, and resize them without interpolation. If the values number objects, give all "
        "objects of a class one value",
        values.size(), most->values.size(), most->name, kIgnoredPixel);
  }

  std::vector<std::string> seams;
  for (const std::int64_t value : values) {
    if (format.mask_coding != MaskCoding::Nearest &&
        pixels.at(value).edges > 2 * pixels.at(value).pixels)
      seams.push_back(mask_value_name(value));
  }
  const auto is_jpeg = [](const MaskStats& mask) {
    return lower_case(mask.name).ends_with(".jpg") || lower_case(mask.name).ends_with(".jpeg");
  };
  // A real class may be that thin, as a crack is. But then the masks are saved without loss, and
  // the classes are named or few of them are thin.
  if (!seams.empty() && (std::ranges::any_of(masks, is_jpeg) ||
                         (seams.size() > 2 && values.size() >= seams.size() + 2 && !are_named))) {
    fail(
        "the values {} are only stray pixels, as JPEG or resizing leaves between the classes, but "
        "it is unclear which class they belong to. Save masks as PNG, and resize them without "
        "interpolation. If they are classes, name all the classes in a classes.txt, one a line",
        list_of(seams, 8));
  }
  // Keep each index as its class's number, so that predicted masks match the given ones.
  if (are_indices(values)) {
    values.resize(values.back() + 1);
    std::iota(values.begin(), values.end(), 0);
  }
}

}  // namespace linnet::data
