// A detector's boxes for a large image, from overlapping tiles.
#include <algorithm>
#include <cmath>
#include <set>

#include "core/internal/overlap.h"
#include "vision/image/internal/geometry.h"
#include "vision/model/internal/tiles.h"
#include "vision/tasks/detect/predict.h"

namespace linnet::detect {
namespace {

/// With this overlap, any object of up to half a tile lies whole in some tile.
constexpr double kBoxTileOverlap = 0.5;
/// A tile keeps the boxes whose centre is among the pixels that it decides, or within this share of
/// a tile from them, since two tiles never place an object exactly alike.
constexpr double kSeamLeeway = 1.0 / 16;
/// A piece of an object extends a box only if it has at least this share of the box's score.
constexpr double kLeastPieceShare = 0.5;

/// A box that one tile found, and the region that the tile covered, both in the image's pixels.
struct Sighting {
  data::BoundingBox box;
  data::BoundingBox view;
  std::int64_t row;  ///< The tile's row among the tiles.
  std::int64_t column;
};

data::BoundingBox cut_to(data::BoundingBox box, const data::BoundingBox& view) {
  for (double* x : {&box.left, &box.right}) *x = std::clamp(*x, view.left, view.right);
  for (double* y : {&box.top, &box.bottom}) *y = std::clamp(*y, view.top, view.bottom);
  return box;
}

/// Returns whether two boxes agree within the region that both of their tiles covered.
bool are_one_object(const Sighting& a, const Sighting& b) {
  return a.box.label == b.box.label && shared_area(a.box, b.box) > 0 &&
         iou_of(cut_to(a.box, b.view), cut_to(b.box, a.view)) > kNmsIou;
}

/// Moves each side of `object` out to that of `piece`, where that lies beyond what `object` had in
/// view. Returns whether any side moved.
bool lengthen(Sighting& object, const Sighting& piece) {
  using Box = data::BoundingBox;
  if (piece.box.score < kLeastPieceShare * object.box.score) return false;
  bool has_grown = false;
  for (const auto& [side, outward] :
       {std::pair{&Box::left, -1}, {&Box::top, -1}, {&Box::right, 1}, {&Box::bottom, 1}}) {
    if (outward * (piece.box.*side - object.view.*side) <= 0) continue;
    object.box.*side = piece.box.*side;
    object.view.*side = piece.view.*side;
    has_grown = true;
  }
  return has_grown;
}

bool decides(const Span& tile, double centre) {
  const double leeway = kSeamLeeway * tile.length;
  return centre >= static_cast<double>(tile.decided.begin) - leeway &&
         centre <= static_cast<double>(tile.decided.end) + leeway;
}

/// Merges the boxes that belong to one object. Only boxes of neighbouring tiles are compared, so
/// the time grows with the image's area.
std::vector<data::BoundingBox> merge_sightings(std::vector<Sighting> all, std::int64_t rows,
                                               std::int64_t columns) {
  std::ranges::stable_sort(all, std::greater(),
                           [](const Sighting& each) { return each.box.score; });
  // This is a union-find: each box points at a higher-scoring one of its object, and the highest at
  // itself.
  std::vector<std::size_t> stronger(all.size());
  const auto strongest = [&](std::size_t i) {
    while (stronger[i] != i) i = stronger[i] = stronger[stronger[i]];
    return i;
  };
  std::vector<std::vector<std::size_t>> seen_in(rows * columns);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Sighting& piece = all[i];
    std::set<std::size_t> matches;
    for (std::int64_t row = piece.row - 1; row <= piece.row + 1; ++row) {
      for (std::int64_t column = piece.column - 1; column <= piece.column + 1; ++column) {
        if (row < 0 || row == rows || column < 0 || column == columns) continue;
        for (const std::size_t other : seen_in[row * columns + column]) {
          if (are_one_object(all[strongest(other)], piece)) matches.insert(strongest(other));
        }
      }
    }
    seen_in[piece.row * columns + piece.column].push_back(i);
    const std::size_t object = stronger[i] = matches.empty() ? i : *matches.begin();
    if (object == i || !lengthen(all[object], piece)) continue;
    // The piece may be the middle of a long object, whose two ends were apart until now.
    for (const std::size_t other : matches) {
      if (other == object || !are_one_object(all[object], all[other])) continue;
      lengthen(all[object], all[other]);
      stronger[other] = object;
    }
  }
  std::vector<data::BoundingBox> boxes;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (stronger[i] == i) boxes.push_back(all[i].box);
  }
  return boxes;
}

}  // namespace

std::vector<data::BoundingBox> predict_tiled_boxes(const data::Image& image, const TaskModel& model,
                                                   double threshold) {
  const data::Preprocessing& input = model.info.preprocessing;
  const auto [height, width] = tile_extent(model.info);
  const std::vector<Span> rows = tiles_along(image.height(), height, kBoxTileOverlap);
  const std::vector<Span> columns = tiles_along(image.width(), width, kBoxTileOverlap);
  if (rows.size() * columns.size() == 1) return predict_boxes(image, model, threshold);

  // Where the image is narrower than a tile, the tile keeps its scale and is padded.
  const auto sampling = [](const Span& tile, double extent, std::int64_t side) {
    const std::int64_t count = std::llround(static_cast<double>(side) * tile.length / extent);
    return data::Sampling::over(tile.begin, tile.length, std::max<std::int64_t>(count, 1));
  };
  const double least = std::max(kLeastPieceShare * threshold, kLeastScore);
  std::vector<Sighting> sightings;
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
    for (std::int64_t column = 0; column < std::ssize(columns); ++column) {
      const data::Sampling down = sampling(rows[row], height, input.size.height);
      const data::Sampling across = sampling(columns[column], width, input.size.width);
      const data::BoundingBox view = {across.begin, down.begin,
                                      across.begin + columns[column].length,
                                      down.begin + rows[row].length};
      const data::Image tile = data::resample(image, down, across, input.filter());
      for (data::BoundingBox box : predict_boxes(tile, model, least)) {
        for (double* x : {&box.left, &box.right}) *x = across.begin + *x * across.step;
        for (double* y : {&box.top, &box.bottom}) *y = down.begin + *y * down.step;
        if (decides(rows[row], (box.top + box.bottom) / 2) &&
            decides(columns[column], (box.left + box.right) / 2)) {
          sightings.push_back({cut_to(box, view), view, row, column});
        }
      }
    }
  }
  std::vector boxes = merge_sightings(std::move(sightings), std::ssize(rows), std::ssize(columns));
  std::erase_if(boxes, [&](const data::BoundingBox& box) { return box.score < threshold; });
  return boxes;
}

}  // namespace linnet::detect
