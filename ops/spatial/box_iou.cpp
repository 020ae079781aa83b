// The overlap of boxes, and the losses built on it. They are made of other ops.
#include <linnet/arithmetic.h>
#include <linnet/boxes.h>
#include <linnet/view.h>

#include <numbers>

#include "core/internal/check.h"
#include "ops/loss/loss.h"

namespace linnet {
namespace {

constexpr double kBoxEpsilon = 1e-7;

struct Sides {
  Tensor left, top, right, bottom;

  static Sides of(const Tensor& boxes) {
    return {select(boxes, -1, 0), select(boxes, -1, 1), select(boxes, -1, 2), select(boxes, -1, 3)};
  }
  Tensor width() const { return right - left; }
  Tensor height() const { return bottom - top; }
  Tensor area() const { return width() * height(); }
};

struct BoxPair {
  BoxPair(const Tensor& first, const Tensor& second)
      : a(Sides::of(first)),
        b(Sides::of(second)),
        shared(clamp(minimum(a.right, b.right) - maximum(a.left, b.left), 0) *
               clamp(minimum(a.bottom, b.bottom) - maximum(a.top, b.top), 0)),
        covered(a.area() + b.area() - shared) {}

  Tensor iou_loss() const { return 1 - shared / (covered + kBoxEpsilon); }
  Sides hull() const {
    return {minimum(a.left, b.left), minimum(a.top, b.top), maximum(a.right, b.right),
            maximum(a.bottom, b.bottom)};
  }
  Tensor centre_distance() const {
    const Sides around = hull();
    return (pow(a.left + a.right - b.left - b.right, 2) +
            pow(a.top + a.bottom - b.top - b.bottom, 2)) /
           (4 * (pow(around.width(), 2) + pow(around.height(), 2) + kBoxEpsilon));
  }

  Sides a, b;
  Tensor shared;
  Tensor covered;
};

template <typename Loss>
Tensor box_loss(std::string_view op, const Tensor& boxes, const Tensor& targets,
                const LossOptions& options, const Loss& loss) {
  check_floating(op, "boxes", boxes);
  check_floating(op, "targets", targets);
  if (boxes.dim() == 0 || boxes.size(-1) != 4 || boxes.shape() != targets.shape()) {
    fail("{}: boxes {} and targets {} must have one shape, [..., 4]", op, boxes.shape(),
         targets.shape());
  }
  // As in torchvision, the mean of no losses is 0.
  const double count = std::max(1.0, static_cast<double>(boxes.numel()) / 4);
  return LossReduction{options.reduction, count}.apply(loss(BoxPair(boxes, targets)));
}

}  // namespace

Tensor box_iou(const Tensor& first, const Tensor& second) {
  check_defined("box_iou", "first", first);
  check_defined("box_iou", "second", second);
  if (first.dim() != 2 || second.dim() != 2 || first.size(1) != 4 || second.size(1) != 4) {
    fail("box_iou: the boxes {} and {} must be [N, 4] and [M, 4]", first.shape(), second.shape());
  }
  const BoxPair pair(unsqueeze(first, 1), second);
  return pair.shared / where(pair.covered > 0, pair.covered, 1);
}

Tensor box_iou_loss(const Tensor& boxes, const Tensor& targets, const LossOptions& options) {
  return box_loss("box_iou_loss", boxes, targets, options,
                  [](const BoxPair& pair) { return pair.iou_loss(); });
}

Tensor generalized_box_iou_loss(const Tensor& boxes, const Tensor& targets,
                                const LossOptions& options) {
  return box_loss("generalized_box_iou_loss", boxes, targets, options, [](const BoxPair& pair) {
    const Tensor around = pair.hull().area();
    return pair.iou_loss() + (around - pair.covered) / (around + kBoxEpsilon);
  });
}

Tensor distance_box_iou_loss(const Tensor& boxes, const Tensor& targets,
                             const LossOptions& options) {
  return box_loss("distance_box_iou_loss", boxes, targets, options,
                  [](const BoxPair& pair) { return pair.iou_loss() + pair.centre_distance(); });
}

Tensor complete_box_iou_loss(const Tensor& boxes, const Tensor& targets,
                             const LossOptions& options) {
  return box_loss("complete_box_iou_loss", boxes, targets, options, [](const BoxPair& pair) {
    const auto angle = [](const Sides& box) { return atan(box.width() / box.height()); };
    const Tensor unlike = pow((angle(pair.a) - angle(pair.b)) * (2 / std::numbers::pi), 2);
    const Tensor loss = pair.iou_loss();
    return loss + pair.centre_distance() + unlike * unlike / (loss + unlike + kBoxEpsilon);
  });
}

}  // namespace linnet
