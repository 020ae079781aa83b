#pragma once

#include <linnet/loss.h>

// A box is (left, top, right, bottom). Names and values are those of torchvision.ops.
namespace linnet {

/// Returns the intersection over union (IoU) of each pair of boxes: [N, 4] and [M, 4] -> [N, M]. A
/// box is (left, top, right, bottom). The IoU of two empty boxes is 0.
Tensor box_iou(const Tensor& first, const Tensor& second);

/// Returns the loss 1 - IoU between boxes [..., 4] and their targets [..., 4], by default as the
/// mean. A box is (left, top, right, bottom).
Tensor box_iou_loss(const Tensor& boxes, const Tensor& targets, const LossOptions& options = {});
/// Returns the GIoU loss between boxes [..., 4] and their targets [..., 4]: 1 - IoU, plus the share
/// of the box around both that neither covers. Unlike torchvision's, it gives the mean by default.
Tensor generalized_box_iou_loss(const Tensor& boxes, const Tensor& targets,
                                const LossOptions& options = {});
/// Returns the DIoU loss between boxes [..., 4] and their targets [..., 4]: 1 - IoU, plus the
/// squared distance of the centres over the squared diagonal of the box around both. Unlike
/// torchvision's, it gives the mean by default.
Tensor distance_box_iou_loss(const Tensor& boxes, const Tensor& targets,
                             const LossOptions& options = {});
/// Returns the CIoU loss between boxes [..., 4] and their targets [..., 4]: the DIoU loss, plus a
/// term for the aspect ratios. Unlike torchvision's, it gives the mean by default, and its gradient
/// does not take the weight of that term as fixed.
Tensor complete_box_iou_loss(const Tensor& boxes, const Tensor& targets,
                             const LossOptions& options = {});

/// Applies non-maximum suppression to boxes [N, 4] with scores [N]. It returns the int64 indices of
/// the boxes that no kept box of a higher score overlaps by more than the threshold, the highest
/// score first.
Tensor nms(const Tensor& boxes, const Tensor& scores, double iou_threshold);
/// Applies non-maximum suppression within each class, to boxes [N, 4] with scores [N] and int64
/// labels [N]. It returns the int64 indices of the kept boxes, the highest score first.
Tensor batched_nms(const Tensor& boxes, const Tensor& scores, const Tensor& labels,
                   double iou_threshold);

}  // namespace linnet
