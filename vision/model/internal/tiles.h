#pragma once

#include <linnet/model_info.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/internal/parallel.h"

// How a large image is cut into tiles, for masks and for boxes.
namespace linnet {

/// Along one axis of the image: what the input covers, and the pixels that its output decides.
struct Span {
  double begin;
  double length;
  Range decided;
};

/// What the caller asks for, or else whether the model was trained on tiles.
bool uses_tiles(const ModelInfo& info, std::optional<bool> asked);

/// One warning if an image far larger than any in training is shrunk whole without the caller
/// having chosen so, and otherwise none.
std::vector<std::string> size_warnings(Size2d image, const ModelInfo& info,
                                       std::optional<bool> asked);

/// The height and width, in an image's pixels, that one input stood for in training.
std::pair<double, double> tile_extent(const ModelInfo& info);

/// Evenly spread tiles of about `length`, which overlap by at least the share `overlap` of it. Each
/// decides the pixels that are nearest to its centre.
std::vector<Span> tiles_along(std::int64_t side, double length, double overlap);

}  // namespace linnet
