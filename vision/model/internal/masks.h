#pragma once

#include <linnet/prediction.h>

// From a network's logits to a mask of the image's own size.
namespace linnet {

/// Throws unless the outputs are [N, classes, height, width].
void check_mask_logits(const Tensor& logits, const ModelInfo& info);

/// From the logits [classes, height, width] of a whole image.
data::Image mask_of(const Tensor& logits, Size2d size, const ModelInfo& info,
                    const PredictOptions& options = {});

/// Beside the image and the mask, it takes the memory of one tile.
data::Image predict_mask(const data::Image& image, const TaskModel& model,
                         const PredictOptions& options = {});

}  // namespace linnet
