#pragma once

#include "vision/tasks/detect/predict.h"

namespace linnet::detect {

/// Outputs [N, cells, 4 + classes] against a batch's boxes: the mean of each image's own loss, so
/// that ranks change nothing.
Tensor detection_loss(const Tensor& outputs, const Tensor& targets, const Cells& cells);

}  // namespace linnet::detect
