#include "vision/model/internal/tiles.h"

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/image/internal/geometry.h"

namespace linnet {

bool uses_tiles(const ModelInfo& info, std::optional<bool> asked) {
  return asked.value_or(info.preprocessing.resize == data::Resize::Tile);
}

std::vector<std::string> size_warnings(Size2d image, const ModelInfo& info,
                                       std::optional<bool> asked) {
  const Size2d most = info.largest_image != Size2d() ? info.largest_image : info.preprocessing.size;
  const bool is_far_larger = image.height > 2 * most.height || image.width > 2 * most.width;
  if (!is_far_larger || asked.has_value() || uses_tiles(info, asked)) return {};
  return {
      fmt::format("an image far larger than those of training, which were at most {}x{}, is shrunk "
                  "whole. If it "
                  "shows a wider area, give --tiles; if the same view in more detail, --no-tiles",
                  most.height, most.width)};
}

std::vector<Span> tiles_along(std::int64_t side, double length, double overlap) {
  const auto whole = static_cast<double>(side);
  length = std::min(length, whole);
  const auto steps =
      static_cast<std::int64_t>(std::ceil((whole - length) / ((1 - overlap) * length)));
  std::vector<Span> spans = {{0, length, {0, side}}};
  for (std::int64_t i = 1; i <= steps; ++i) {
    const double begin =
        i == steps
            ? whole - length
            : std::floor((whole - length) * static_cast<double>(i) / static_cast<double>(steps));
    const std::int64_t seam = spans.back().decided.end =
        std::llround((spans.back().begin + length + begin) / 2);
    spans.push_back({begin, length, {seam, side}});
  }
  return spans;
}

std::pair<double, double> tile_extent(const ModelInfo& info) {
  const data::Preprocessing& input = info.preprocessing;
  if (input.size == Size2d()) fail("predict: the preprocessing has no size");
  const auto [height, width] = input.size;
  double scale = input.tile_scale > 0 ? input.tile_scale : 1;
  const Size2d seen = info.median_image;
  if (input.resize == data::Resize::Pad && seen != Size2d()) {
    scale = static_cast<double>(data::inset_of(seen, input.size, input.resize).size.height) /
            static_cast<double>(seen.height);
  } else if (input.resize != data::Resize::Tile && seen != Size2d()) {
    return {seen.height, seen.width};
  }
  return {static_cast<double>(height) / scale, static_cast<double>(width) / scale};
}

}  // namespace linnet
