#include <linnet/arithmetic.h>
#include <linnet/boxes.h>
#include <linnet/indexing.h>

#include "tests/support/tensors.h"

namespace linnet::test {
namespace {

using Boxes = OpTest;

Tensor random_boxes(std::int64_t count) {
  const Tensor corner = 4 * rand({count, 2}, DType::Float64);
  return cat({corner, corner + 0.5 + 3 * rand({count, 2}, DType::Float64)}, 1);
}

// torchvision 0.25 gave the expected values.
TEST_F(Boxes, OverlapsAndLossesAreTorchvisions) {
  const Tensor a = doubles({0, 0, 4, 2, 1, 1, 3, 6, 5, 5, 6, 7}, {3, 4});
  const Tensor b = doubles({1, 1, 5, 4, 0, 2, 4, 4, 0, 0, 2, 1}, {3, 4});
  const LossOptions each = {Reduction::None};
  EXPECT_TRUE(all_match(
      {box_iou(a, b), box_iou_loss(a, b, each), generalized_box_iou_loss(a, b, each),
       distance_box_iou_loss(a, b, each), complete_box_iou_loss(a, b, each), box_iou_loss(a, b)},
      {doubles({0.176470588, 0, 0.25, 0.375, 0.285714286, 0, 0, 0, 0}, {3, 3}),
       doubles({0.823529412, 0.714285714, 1}, {3}),
       doubles({0.973529412, 1.014285715, 1.904761903}, {3}),
       doubles({0.902797705, 0.720383277, 1.594117646}, {3}),
       doubles({0.903003132, 0.769714783, 1.618235551}, {3}), doubles({0.845938375}, {})},
      1e-8));
  EXPECT_TRUE(matches(box_iou(ones({1, 4}), ones({1, 4})), zeros({1, 1})));
  EXPECT_TRUE(matches(generalized_box_iou_loss(ones({0, 4}), ones({0, 4})), zeros({})));
  EXPECT_REFUSED(box_iou(ones({2, 5}), b), "box_iou", "[2, 5]");
  EXPECT_REFUSED(box_iou_loss(a, b[0]), "box_iou_loss", "one shape");
}

TEST_F(Boxes, GradientsHold) {
  const Tensors pair = {random_boxes(12), random_boxes(12)};
  EXPECT_TRUE(gradients_hold([](auto& in) { return box_iou(in[0], in[1]); }, pair));
  for (const auto loss :
       {box_iou_loss, generalized_box_iou_loss, distance_box_iou_loss, complete_box_iou_loss}) {
    EXPECT_TRUE(gradients_hold([&](auto& in) { return loss(in[0], in[1], {}); }, pair));
  }
}

TEST_F(Boxes, NmsKeepsWhatOnlyASuppressedBoxOverlaps) {
  const Tensor boxes = floats({2, 0, 12, 1, 0, 0, 10, 1, 4, 0, 14, 1, 0, 0, 5, 1}, {4, 4});
  const Tensor scores = floats({0.8, 0.9, 0.7, 0.75});
  EXPECT_TRUE(matches(nms(boxes, scores, 0.5), labels({1, 3, 2})));  // An IoU of just 0.5 stays.
  EXPECT_TRUE(matches(batched_nms(boxes, scores, labels({7, 0, 7, 0}), 0.49), labels({1, 0})));
  EXPECT_EQ(nms(ones({0, 4}), ones({0}), 0.5).numel(), 0);
  EXPECT_REFUSED(nms(boxes, ones({3}), 0.5), "nms", "[N, 4] and [N]");
}

TEST_F(Boxes, NmsOfScatteredBoxesFollowsTheirIous) {
  const Tensor corners = 40 * rand({200, 2}, DType::Float64);
  const Tensor boxes = cat({corners, corners + 1 + 20 * rand({200, 2}, DType::Float64)}, 1);
  const std::vector ious = box_iou(boxes, boxes).to_vector<double>();
  for (const double threshold : {0.0, 0.1, 0.5, 1.0}) {
    std::vector<std::int64_t> kept;
    for (std::int64_t i = 0; i < 200; ++i) {
      if (std::ranges::none_of(kept, [&](auto rival) { return ious[200 * i + rival] > threshold; }))
        kept.push_back(i);
    }
    EXPECT_EQ(nms(boxes, -arange(200, DType::Float64), threshold).to_vector<std::int64_t>(), kept);
  }
}

TEST_F(Boxes, QualityFocalLossMatchesItsDefinition) {
  const Tensor logits = 4 * normal({5, 9});
  const Tensor quality = rand({5, 9}, DType::Float64);
  const Tensor targets = where(quality < 0.2, -1, quality);
  const Tensor plain =
      binary_cross_entropy_with_logits(logits, quality, {.reduction = Reduction::None});
  EXPECT_TRUE(matches(quality_focal_loss(logits, targets, {Reduction::None}),
                      where(quality < 0.2, 0, plain * pow(sigmoid(logits) - quality, 2)), 1e-12));
  EXPECT_TRUE(
      gradients_hold([&](auto& in) { return quality_focal_loss(in[0], targets); }, {logits}));
}

}  // namespace
}  // namespace linnet::test
