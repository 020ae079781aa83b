#pragma once

#include <linnet/model_info.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/internal/parallel.h"

// How a large image is cut into tiles, for masks and for boxes.
namespace linnet {

/// One tile along one axis of an image: the interval that it covers, and the pixels whose result is
/// taken from it.
struct Span {
  double begin;
  double length;
  Range decided;
};

/// Returns whether to predict in tiles: what the caller asks for, or else whether the model was
/// trained on tiles.
bool uses_tiles(const ModelInfo& info, std::optional<bool> asked);

/// Returns a warning if an image far larger than any in training is about to be shrunk whole, and
/// the caller has not chosen that. Otherwise the list is empty.
std::vector<std::string> size_warnings(Size2d image, const ModelInfo& info,
                                       std::optional<bool> asked);

/// Returns the height and width, in an image's pixels, that one input covered in training.
std::pair<double, double> tile_extent(const ModelInfo& info);

/// Returns evenly spread tiles of about `length` pixels along a side, which overlap by at least the
/// fraction `overlap`. Each pixel takes its result from the tile whose centre is nearest.
std::vector<Span> tiles_along(std::int64_t side, double length, double overlap);

}  // namespace linnet
