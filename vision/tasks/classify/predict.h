#pragma once

#include <linnet/inference_task.h>

namespace linnet::classify {

class Inference : public virtual InferenceTask {
 public:
  std::string name() const override { return "classify"; }
  Prediction predict(const data::Image& image, const TaskModel& model,
                     const PredictOptions& options) const override;
  void check_options(const PredictOptions& options, const ModelInfo& info) const override;
};

/// Returns the softmax of each row of logits [N, classes].
std::vector<std::vector<double>> probabilities(const Tensor& logits, const ModelInfo& info);

}  // namespace linnet::classify
