#pragma once

#include <linnet/inference_task.h>

namespace linnet::multilabel {

class Inference : public virtual InferenceTask {
 public:
  std::string name() const override { return "multilabel"; }
  Prediction predict(const data::Image& image, const TaskModel& model,
                     const PredictOptions& options) const override;
  void check_options(const PredictOptions& options, const ModelInfo& info) const override;
};

/// The probability at which a class is predicted, unless training has chosen a better threshold.
inline constexpr double kPlainThreshold = 0.5;

/// Returns the sigmoid of each row of logits [N, classes].
std::vector<std::vector<double>> probabilities(const Tensor& logits, const ModelInfo& info);
std::vector<std::int64_t> tags_above(const std::vector<double>& probabilities,
                                     const std::vector<double>& thresholds);

}  // namespace linnet::multilabel
