#include <linnet/boxes.h>
#include <linnet/reduction.h>

#include <map>

#include "core/internal/check.h"
#include "core/internal/overlap.h"

namespace linnet {
namespace {

/// Without labels, all boxes have one.
Tensor suppress(std::string_view op, const Tensor& boxes, const Tensor& scores,
                const Tensor& labels, double iou_threshold) {
  check_floating(op, "boxes", boxes);
  check_floating(op, "scores", scores);
  if (scores.dim() != 1 || boxes.shape() != Shape{scores.size(0), 4}) {
    fail("{}: boxes {} and scores {} must be [N, 4] and [N]", op, boxes.shape(), scores.shape());
  }
  check_optional(op, "labels", labels, scores.shape(), DType::Int64);
  if (!(iou_threshold >= 0 && iou_threshold <= 1)) {
    fail("{}: iou_threshold is {}, but must be from 0 to 1", op, iou_threshold);
  }
  Op call(op, {boxes, scores}, {{"iou_threshold", iou_threshold}});
  using Box = Corners<double>;
  const std::vector<double> sides = boxes.to_vector<double>();
  const Shape classes = labels.defined() ? labels.to_vector<std::int64_t>() : Shape(scores.size(0));
  std::map<std::int64_t, std::vector<Box>> kept_of_class;
  Shape kept;
  for (const std::int64_t i : argsort(scores, 0, /*descending=*/true).to_vector<std::int64_t>()) {
    const Box box = {sides[4 * i], sides[4 * i + 1], sides[4 * i + 2], sides[4 * i + 3]};
    std::vector<Box>& rivals = kept_of_class[classes[i]];
    // A union is at least as large as the box, so most rivals share too little to need dividing.
    // The half leaves room for rounding.
    const double least_shared = iou_threshold * area_of(box) / 2;
    const auto hides = [&](const Box& rival) {
      return shared_area(rival, box) > least_shared && iou_of(rival, box) > iou_threshold;
    };
    if (std::ranges::any_of(rivals, hides)) continue;
    rivals.push_back(box);
    kept.push_back(i);
  }
  return call.finish(from_vector(kept));
}

}  // namespace

Tensor nms(const Tensor& boxes, const Tensor& scores, double iou_threshold) {
  return suppress("nms", boxes, scores, {}, iou_threshold);
}

Tensor batched_nms(const Tensor& boxes, const Tensor& scores, const Tensor& labels,
                   double iou_threshold) {
  check_defined("batched_nms", "labels", labels);
  return suppress("batched_nms", boxes, scores, labels, iou_threshold);
}

}  // namespace linnet
