#pragma once

#include <linnet/inference_task.h>

namespace linnet::segment {

class Inference : public virtual InferenceTask {
 public:
  std::string name() const override { return "segment"; }
  std::unique_ptr<nn::Module> network(const ModelInfo& info) const override;
  Prediction predict(const data::Image& image, const TaskModel& model,
                     const PredictOptions& options) const override;
  void check_options(const PredictOptions& options, const ModelInfo& info) const override;
  std::vector<std::string> warnings(Size2d image, const ModelInfo& info,
                                    const PredictOptions& options) const override;
};

/// Throws unless the outputs are [N, classes, height, width].
void check_mask_logits(const Tensor& logits, const ModelInfo& info);

/// Returns the mask for an image of this size, from the logits [classes, height, width] of the
/// whole image.
data::Image mask_of(const Tensor& logits, Size2d size, const ModelInfo& info,
                    const PredictOptions& options = {});

/// Predicts an image's mask, whole or in tiles. Besides the image and the mask, it needs the memory
/// of only one tile.
data::Image predict_mask(const data::Image& image, const TaskModel& model,
                         const PredictOptions& options = {});

}  // namespace linnet::segment
