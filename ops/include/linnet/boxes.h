#pragma once

#include <linnet/loss.h>

// A box is (left, top, right, bottom). Names and values are those of torchvision.ops.
namespace linnet {

/// [N, 4] and [M, 4] -> [N, M]: the intersection over union of each pair. It is 0 for two empty
/// boxes.
Tensor box_iou(const Tensor& first, const Tensor& second);

// Each box [..., 4] against its target. Unlike torchvision's, they give the mean by default.

/// 1 - IoU
Tensor box_iou_loss(const Tensor& boxes, const Tensor& targets, const LossOptions& options = {});
/// That, plus the share of the box around both which neither covers.
Tensor generalized_box_iou_loss(const Tensor& boxes, const Tensor& targets,
                                const LossOptions& options = {});
/// 1 - IoU, plus the squared distance of the centres over the squared diagonal of the box around
/// both.
Tensor distance_box_iou_loss(const Tensor& boxes, const Tensor& targets,
                             const LossOptions& options = {});
/// That, plus a term for the aspect ratios. Its gradient is exact, where torchvision's takes the
/// weight of that term as fixed.
Tensor complete_box_iou_loss(const Tensor& boxes, const Tensor& targets,
                             const LossOptions& options = {});

/// Non-maximum suppression of boxes [N, 4] with scores [N]: the int64 indices of those that no kept
/// box of a higher score overlaps by more than the threshold, the highest first.
Tensor nms(const Tensor& boxes, const Tensor& scores, double iou_threshold);
/// The same, where only boxes with equal int64 labels [N] suppress each other.
Tensor batched_nms(const Tensor& boxes, const Tensor& scores, const Tensor& labels,
                   double iou_threshold);

}  // namespace linnet
