#pragma once

#include <linnet/prediction.h>

#include <memory>
#include <string_view>
#include <vector>

// The part of each built-in task that a shipped model needs.
namespace linnet {

struct TaskInference {
  std::unique_ptr<nn::Module> (*network)(const ModelInfo& info);
  TaskPrediction (*predict)(const data::Image& image, const TaskModel& model,
                            const PredictOptions& options);
};

/// Any other task has an output for each class, and gives them as values.
TaskInference inference_for(std::string_view task);

/// Checks the options, and that the model would see a 16-bit image neither nearly blank nor
/// clamped.
void check_prediction(const data::Image& image, const ModelInfo& info,
                      const PredictOptions& options);

// From logits [N, classes].
std::vector<std::vector<double>> class_probabilities(const Tensor& logits, const ModelInfo& info);
std::vector<std::vector<double>> tag_probabilities(const Tensor& logits, const ModelInfo& info);

inline constexpr double kPlainThreshold = 0.5;
std::vector<std::int64_t> tags_above(const std::vector<double>& probabilities,
                                     const std::vector<double>& thresholds);

}  // namespace linnet
