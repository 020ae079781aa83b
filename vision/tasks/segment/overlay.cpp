#include <linnet/predictor.h>

#include "core/internal/check.h"
#include "vision/data/internal/colours.h"

namespace linnet {

data::Image overlay(const data::Image& image, const data::Image& mask) {
  if (image.size() != mask.size() || mask.channels() != 1 || mask.bits() != 8) {
    fail("overlay: the mask must be 8-bit grey, and of the image's size");
  }
  std::array<data::Colour, 256> colours;
  for (int label = 0; label < 256; ++label) colours[label] = data::class_colour(label - 1);
  colours[data::kIgnoredPixel] = data::kIgnoredColour;

  data::Image result = data::to_draw_on(image);
  std::uint8_t* out = result.values().data();
  const std::span<const std::uint8_t> labels = mask.values();
  const std::int64_t width = mask.width();
  for (std::int64_t at = 0; at < std::ssize(labels); ++at) {
    const int label = labels[at];
    const auto differs = [&](std::int64_t other) {
      return other >= 0 && other < std::ssize(labels) && labels[other] != label;
    };
    const bool is_edge =
        differs(at - 1) || differs(at + 1) || differs(at - width) || differs(at + width);
    const int percent = label == 0 ? 0 : is_edge ? 100 : 35;
    for (const int tint : colours[label]) {
      *out = (*out * (100 - percent) + tint * percent) / 100;
      ++out;
    }
  }
  return result;
}

}  // namespace linnet
