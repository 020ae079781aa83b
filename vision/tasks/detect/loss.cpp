// Task-aligned assignment (TOOD, Feng et al., 2021) among the cells near each object's centre
// (FCOS, Tian et al., 2019), and the losses on it.
#include "vision/tasks/detect/loss.h"

#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/boxes.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/internal/check.h"
#include "core/internal/overlap.h"
#include "core/internal/parallel.h"

namespace linnet::detect {
namespace {

/// How far from an object's centre its candidate cells may lie, in cells.
constexpr float kReach = 2.5;
constexpr std::size_t kCellsForAnObject = 10;
constexpr double kBoxWeight = 1.5;
constexpr double kLabelWeight = 0.3;
/// An image's loss is divided by the total weight of its positives plus this, so that an image
/// without objects counts no more than others.
constexpr double kEmptyWeight = 4;

/// One row of a batch's targets, as `data::Boxes` lays it out.
struct Target {
  Corners<float> box;
  float label;
  float role;
};

struct Positive {
  std::int64_t cell;
  std::int64_t object;
  float iou;
  /// The task alignment of the cell's score and box with the object. `assign` scales it so that
  /// each object's best cell has 1.
  float weight;
};

/// Assigns cells to the objects of one image, given its output and decoded boxes.
struct Assigner {
  /// Returns the cells along one axis whose centres lie in [low, high].
  static Range between(float low, float high, float stride, std::int64_t count) {
    const auto place = [&](float at) {
      return static_cast<std::int64_t>(std::clamp(at, 0.F, static_cast<float>(count)));
    };
    return {place(std::ceil(low / stride - 0.5F)), place(std::floor(high / stride + 0.5F))};
  }

  template <typename Visit>
  static void for_each_cell(const Grid& grid, const Corners<float>& area, const Visit& visit) {
    const Range rows = between(area.top, area.bottom, grid.stride, grid.size.height);
    const Range columns = between(area.left, area.right, grid.stride, grid.size.width);
    for (std::int64_t y = rows.begin; y < rows.end; ++y) {
      for (std::int64_t x = columns.begin; x < columns.end; ++x)
        visit(grid.first + y * grid.size.width + x);
    }
  }

  void add_best_cells(std::int64_t object, std::vector<Positive>& all) const {
    const Corners<float>& box = targets[object].box;
    const float x = (box.left + box.right) / 2, y = (box.top + box.bottom) / 2;
    const std::size_t first = all.size();
    for (const Grid& grid : cells.grids) {
      // In the finest grid, even the smallest object has a cell.
      const float least = grid.first == 0 ? grid.stride / 2 : 0;
      const float across = std::clamp(x - box.left, least, kReach * grid.stride);
      const float down = std::clamp(y - box.top, least, kReach * grid.stride);
      for_each_cell(grid, {x - across, y - down, x + across, y + down}, [&](std::int64_t cell) {
        const float logit =
            output[cell * (4 + classes) + 4 + static_cast<std::int64_t>(targets[object].label)];
        const float iou = iou_of(boxes[cell], box);
        const float cube = iou * iou * iou;
        const float weight = cube * cube / std::sqrt(1 + std::exp(-logit));
        // The comparison also replaces a NaN, so that a diverged output shows in the loss and not
        // here.
        all.push_back({cell, object, iou, weight > 1e-30F ? weight : 1e-30F});
      });
    }
    const std::span own = std::span(all).subspan(first);
    const auto count = static_cast<std::ptrdiff_t>(std::min(own.size(), kCellsForAnObject));
    std::ranges::nth_element(own, own.begin() + count, std::greater(), &Positive::weight);
    all.resize(first + count);
  }

  /// Fills the image's class targets `quality` [cells, classes], and returns its positive cells.
  std::vector<Positive> assign(float* quality) const {
    const auto quality_at = [&](std::int64_t cell, const Target& target) -> float& {
      return quality[cell * classes + static_cast<std::int64_t>(target.label)];
    };
    std::vector<Positive> all;
    for (std::int64_t object = 0; object < std::ssize(targets); ++object) {
      const Target& target = targets[object];
      if (target.role > 0) add_best_cells(object, all);
      if (target.role >= 0) continue;
      for (const Grid& grid : cells.grids) {
        for_each_cell(grid, target.box, [&](std::int64_t cell) { quality_at(cell, target) = -1; });
      }
    }
    // A cell that several objects select goes to the one with which its box has the highest IoU.
    std::ranges::stable_sort(all, {},
                             [](const Positive& each) { return std::pair(each.cell, -each.iou); });
    const auto share_cell = [](const Positive& a, const Positive& b) { return a.cell == b.cell; };
    all.erase(std::unique(all.begin(), all.end(), share_cell), all.end());

    std::vector<Positive> best(targets.size());
    for (const Positive& each : all) {
      best[each.object].iou = std::max(best[each.object].iou, each.iou);
      best[each.object].weight = std::max(best[each.object].weight, each.weight);
    }
    for (Positive& each : all) {
      each.weight /= best[each.object].weight;
      quality_at(each.cell, targets[each.object]) = each.weight * best[each.object].iou;
    }
    return all;
  }

  const Cells& cells;
  std::int64_t classes;
  const float* output;
  const Corners<float>* boxes;
  std::span<const Target> targets;
};

}  // namespace

Tensor detection_loss(const Tensor& outputs, const Tensor& targets, const Cells& cells) {
  const std::int64_t images = outputs.size(0), count = outputs.size(1),
                     classes = outputs.size(2) - 4;
  if (targets.dim() != 3 || targets.size(0) != images || targets.size(2) != 6) {
    fail("detect: the targets are {}, but must be [{}, boxes, 6]", targets.shape(), images);
  }
  const Tensor values = outputs.detach().to(DType::Float32).contiguous();
  const Tensor given = targets.to(DType::Float32).contiguous();
  const std::span all(reinterpret_cast<const Target*>(given.data<float>()), given.numel() / 6);
  for (const Target& target : all) {
    if (!(target.label >= 0 && target.label < static_cast<float>(classes))) {
      fail("detect: a box has the class {}, but there are {}", target.label, classes);
    }
  }
  std::vector<Tensor> decoded(images);
  for (std::int64_t i = 0; i < images; ++i)
    decoded[i] = decode_boxes(values[i], cells.anchors).contiguous();

  const Tensor quality = zeros({images, count, classes});
  auto* const qualities = quality.mutable_data<float>();
  std::vector<std::vector<Positive>> positives(images);
  parallel_for(images, 1, [&](Range range) {
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      const Assigner image = {cells, classes, values.data<float>() + i * count * (4 + classes),
                              reinterpret_cast<const Corners<float>*>(decoded[i].data<float>()),
                              all.subspan(i * given.size(1), given.size(1))};
      positives[i] = image.assign(qualities + i * count * classes);
    }
  });

  Shape rows, places, objects;
  std::vector<double> weights, shares;
  for (std::int64_t i = 0; i < images; ++i) {
    double total = kEmptyWeight;
    for (const Positive& each : positives[i]) total += each.weight;
    shares.push_back(1 / (total * static_cast<double>(images)));
    for (const Positive& each : positives[i]) {
      rows.push_back(i * count + each.cell);
      places.push_back(each.cell);
      objects.push_back(i * given.size(1) + each.object);
      weights.push_back(each.weight * shares[i]);
    }
  }
  const DType dtype = outputs.dtype();
  const Tensor chosen = flatten(outputs, 0, 1)[from_vector(rows)];
  const Tensor truth = flatten(given, 0, 1)[from_vector(objects)].to(dtype);
  const Tensor box_losses =
      generalized_box_iou_loss(decode_boxes(chosen, cells.anchors[from_vector(places)]),
                               slice(truth, 1, 0, 4), {Reduction::None});
  // The focal loss is slow to tell classes apart, since it goes easy on middling scores.
  const Tensor label_losses =
      cross_entropy(slice(chosen, 1, 4, 4 + classes), select(truth, 1, 4).to(DType::Int64),
                    {.reduction = Reduction::None});
  const Tensor logits = slice(outputs, 2, 4, 4 + classes).contiguous();
  const Tensor score_losses = quality_focal_loss(logits, quality, {Reduction::None});
  return sum((kBoxWeight * box_losses + kLabelWeight * label_losses) *
             from_vector(weights).to(dtype)) +
         sum(sum(score_losses, {1, 2}) * from_vector(shares).to(dtype));
}

}  // namespace linnet::detect
