#include "vision/data/boxes/scene.h"

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "core/internal/overlap.h"
#include "core/internal/parallel.h"
#include "vision/data/internal/store.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// How an image is drawn into its part of a scene.
struct Placing {
  double least_zoom;
  double most_zoom;
  double shift;  ///< The most, as a share of the part.
};
constexpr Placing kAlone = {0.7, 1.35, 0.08};
constexpr Placing kInMosaic = {0.55, 1.25, 0};
constexpr double kMosaicShare = 0.5;
constexpr double kLeastVisible = 0.3;

/// One axis of an image in a scene.
struct Stretch {
  Stretch(std::int64_t side, double zoom, std::int64_t part_begin, std::int64_t part_length,
          double shift, Generator& generator)
      : length(std::max(1LL, std::llround(static_cast<double>(side) * zoom))) {
    const double slack = generator.uniform() * static_cast<double>(part_length - length);
    const double moved =
        generator.uniform(-1, 1) * shift * static_cast<double>(std::min(part_length, length));
    begin = part_begin + std::llround(slack + moved);
    visible = {std::max(begin, part_begin), std::min(begin + length, part_begin + part_length)};
  }

  Sampling from(std::int64_t source) const {
    const double step = static_cast<double>(source) / static_cast<double>(length);
    return {static_cast<double>(visible.begin - begin) * step, step, visible.size()};
  }

  std::int64_t length;
  std::int64_t begin = 0;
  Range visible;
};

class Composer {
 public:
  Composer(const Dataset& dataset, std::int64_t index, const Geometry& geometry,
           Generator& generator)
      : dataset_(dataset),
        geometry_(geometry),
        generator_(generator),
        first_(load(index)),
        canvas_(geometry.size == Size2d() ? first_.image->size() : geometry.size,
                first_.image->channels(), first_.image->bits()) {}

  Scene alone() {
    place(first_, {canvas_.size(), 0, 0}, kAlone);
    return finish();
  }

  Scene mosaic() {
    const auto [height, width] = canvas_.size();
    const auto cut = [&](std::int64_t side) { return side / 4 + generator_.below(side / 2 + 1); };
    const std::int64_t y = cut(height);
    const std::int64_t x = cut(width);
    std::array<Inset, kMosaicImages> parts = {{{{y, x}, 0, 0},
                                               {{y, width - x}, 0, x},
                                               {{height - y, x}, y, 0},
                                               {{height - y, width - x}, y, x}}};
    // The image whose turn it is gets the largest.
    std::ranges::stable_sort(parts, std::greater(),
                             [](const Inset& part) { return part.size.height * part.size.width; });
    for (const Inset& part : parts) place(&part == &parts[0] ? first_ : other(), part, kInMosaic);
    return finish();
  }

 private:
  struct Piece {
    std::int64_t index;
    std::shared_ptr<const Image> image;
  };

  Piece load(std::int64_t index) const {
    return {index, detail::DatasetAccess::prepared(dataset_, index, geometry_)};
  }

  /// Any image that can share a canvas with the first.
  Piece other() try {
    const Piece piece = load(generator_.below(dataset_.size()));
    const bool fits =
        piece.image->channels() == canvas_.channels() && piece.image->bits() == canvas_.bits();
    return fits ? piece : first_;
  } catch (const Error&) {
    return first_;  // It is reported when its own turn comes.
  }

  void place(const Piece& piece, const Inset& part, const Placing& placing) {
    const Size2d original = dataset_.image_size(piece.index);
    const Size2d fitted = inset_of(original, canvas_.size(), geometry_.resize).size;
    const double zoom =
        std::exp(generator_.uniform(std::log(placing.least_zoom), std::log(placing.most_zoom)));
    const Stretch rows(fitted.height, zoom, part.top, part.size.height, placing.shift, generator_);
    const Stretch columns(fitted.width, zoom, part.left, part.size.width, placing.shift,
                          generator_);
    if (rows.visible.size() <= 0 || columns.visible.size() <= 0) return;
    const Crop crop = {rows.from(piece.image->height()), columns.from(piece.image->width())};
    paste(crop.apply(*piece.image), rows.visible.begin, columns.visible.begin, canvas_);

    const Inset whole = {{rows.length, columns.length}, rows.begin, columns.begin};
    for (const BoundingBox& given : dataset_.boxes(piece.index)) {
      const BoundingBox moved = into_input(given, original, whole);
      BoundingBox box = clipped(moved, part);
      if (area_of(box) < kLeastVisible * area_of(moved)) box.kind = BoxKind::Difficult;
      if (area_of(box) > 0) boxes_.push_back(box);
    }
  }

  Scene finish() { return {std::make_shared<const Image>(std::move(canvas_)), std::move(boxes_)}; }

  const Dataset& dataset_;
  const Geometry& geometry_;
  Generator& generator_;
  Piece first_;
  Image canvas_;
  std::vector<BoundingBox> boxes_;
};

}  // namespace

Scene compose_scene(const Dataset& dataset, std::int64_t index, const Geometry& geometry,
                    bool may_mosaic, Generator& generator) {
  if (geometry.scenes) {
    Composer composer(dataset, index, geometry, generator);
    return may_mosaic && generator.uniform() < kMosaicShare ? composer.mosaic() : composer.alone();
  }
  Scene scene{detail::DatasetAccess::prepared(dataset, index, geometry), dataset.boxes(index)};
  const Size2d original = dataset.image_size(index);
  const Inset inset = inset_of(original, geometry.size, geometry.resize);
  for (BoundingBox& box : scene.boxes) box = into_input(box, original, inset);
  return scene;
}

}  // namespace linnet::data
