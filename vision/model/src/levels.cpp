// Refuses a 16-bit image of another scale than the model was trained on.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "vision/model/internal/inference.h"

namespace linnet {
namespace {

constexpr int kWhiteLevel = 65535;
constexpr std::string_view kLevelAdvice =
    "Scale the images as those of training were, or fine-tune the model on them";

/// Throws if an image's levels lie so far outside `range` that it must have another scale. A
/// highlight may lie outside, but not a quarter of the image by a wide margin, nor a hundredth by a
/// very wide one.
void refuse_clamped(std::span<const std::uint16_t> levels, data::LevelRange range) {
  const auto outside = [&](int margin) {
    return std::ranges::count_if(levels, [&](int level) {
      return level < range.black - margin || level > range.white + margin;
    });
  };
  const int span = range.white - range.black;
  if (outside(span / 4) <= std::ssize(levels) / 4 &&
      outside(span) <= 2 + std::ssize(levels) / 100) {
    return;
  }
  const auto [lowest, highest] = std::ranges::minmax(levels);
  fail("predict: the 16-bit levels run from {} to {}, but the model clamps them to {} to {}. {}",
       lowest, highest, range.black, range.white, kLevelAdvice);
}

/// Throws if a model that takes 65535 as white would see the image as nearly blank. `mean` and
/// `deviation` are the mean and standard deviation of its training images, in levels. A flat image
/// may be a true picture, so it is refused only if it is too dark as well.
void refuse_blank(std::span<const std::uint16_t> levels, double mean, double deviation) {
  // Some cameras mark their few dead pixels as white.
  const auto whites = std::ranges::count(levels, kWhiteLevel);
  if (whites > 2 + std::ssize(levels) / 10'000) return;
  int lowest = kWhiteLevel;
  int highest = 0;
  double sum = 0;
  double squares = 0;
  for (const int level : levels) {
    if (level == kWhiteLevel) continue;
    lowest = std::min(lowest, level);
    highest = std::max(highest, level);
    sum += level;
    squares += static_cast<double>(level) * level;
  }
  if (highest <= lowest) return;  // An image of one level is blank at any scale.
  const auto count = static_cast<double>(std::ssize(levels) - whites);
  const bool is_flat = squares / count - std::pow(sum / count, 2) < std::pow(0.1 * deviation, 2);
  const bool fits_12_bits = highest < 4096;
  const bool is_blank = fits_12_bits ? is_flat || 4 * highest < mean + 2 * deviation
                                     : is_flat && highest < mean - 1.25 * deviation;
  if (!is_blank) return;
  fail(
      "predict: the 16-bit levels run only from {} to {}, but the model takes {} as white, so it "
      "sees the image nearly blank. {}",
      lowest, highest, kWhiteLevel, kLevelAdvice);
}

}  // namespace

void check_levels(const data::Image& image, const data::Preprocessing& input) {
  if (image.bits() != 16) return;
  const std::span<const std::uint16_t> levels = image.values<std::uint16_t>();
  const auto in_levels = [](const std::vector<double>& channels) {
    return kWhiteLevel * std::reduce(channels.begin(), channels.end()) /
           static_cast<double>(channels.size());
  };
  if (input.range.white != 0) {
    refuse_clamped(levels, input.range);
  } else if (!input.mean.empty() && !input.deviation.empty()) {
    refuse_blank(levels, in_levels(input.mean), in_levels(input.deviation));
  }
}

}  // namespace linnet
