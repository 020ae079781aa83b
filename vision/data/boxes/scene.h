#pragma once

#include <linnet/dataset.h>

#include <memory>
#include <vector>

#include "vision/image/internal/geometry.h"

namespace linnet::data {

/// An image of the input's size, and its boxes there.
struct Scene {
  std::shared_ptr<const Image> image = {};
  std::vector<BoundingBox> boxes = {};
};

inline constexpr std::int64_t kMosaicImages = 4;

/// If the geometry has `scenes`, the image is scaled and shifted at random, or with `may_mosaic`
/// may share the input with other images. An object that is mostly cut off becomes `Difficult`.
/// An Error gives the cause why the image cannot be read.
Scene compose_scene(const Dataset& dataset, std::int64_t index, const Geometry& geometry,
                    bool may_mosaic, Generator& generator);

}  // namespace linnet::data
