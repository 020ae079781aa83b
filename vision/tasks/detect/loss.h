#pragma once

#include "vision/tasks/detect/predict.h"

namespace linnet::detect {

/// Returns the detection loss of outputs [N, cells, 4 + classes] against boxes [N, K, 6]. It is the
/// mean of each image's own loss, so that sharding a batch over ranks does not change it.
Tensor detection_loss(const Tensor& outputs, const Tensor& targets, const Cells& cells);

}  // namespace linnet::detect
