#include "vision/tasks/classify/classify.h"

#include <linnet/autograd.h>
#include <linnet/loss.h>
#include <linnet/reduction.h>

#include <algorithm>

#include "core/internal/check.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/tasks.h"
#include "vision/train/internal/registry.h"

namespace linnet {
namespace {

class Classify final : public Task {
  std::string name() const override { return "classify"; }
  data::TargetKind target_kind() const override { return data::TargetKind::Label; }

  Tensor loss(const Tensor& outputs, const Tensor& targets, const TaskModel& model) const override {
    check_rows(outputs, model.info);
    return cross_entropy(grad_enabled() ? outputs : outputs.to(DType::Float64), targets,
                         {.label_smoothing = model.label_smoothing});
  }

  std::vector<std::vector<double>> measure(const Tensor& outputs, const data::Dataset& dataset,
                                           const std::vector<std::int64_t>& indices,
                                           const TaskModel& model) const override {
    std::vector<std::vector<double>> guesses;
    for (const std::vector<double>& row : class_probabilities(outputs, model.info)) {
      const auto best = std::ranges::max_element(row);
      guesses.push_back({static_cast<double>(dataset.label(indices[guesses.size()])),
                         static_cast<double>(best - row.begin()), *best});
    }
    return guesses;
  }

  void summarise(TaskScores& scores, const data::Dataset& dataset,
                 const ModelInfo& /*info*/) const override {
    for (const std::string& name : dataset.classes()) scores.per_class.push_back({name});
    const Evaluation tally = to_evaluation(scores, /*dense_confusion=*/false);
    for (std::size_t label = 0; label < scores.per_class.size(); ++label) {
      scores.per_class[label].images = tally.images(label);
      scores.per_class[label].metrics = {{"recall", tally.recall(label), true},
                                         {"precision", tally.precision(label), true}};
    }
    for (ImageScore& image : scores.images) {
      const Guess guess(image);
      image.error = guess.predicted == guess.label ? 0 : guess.probability;
    }
    scores.metrics = {{"balanced_accuracy", tally.balanced_accuracy(), true},
                      {"accuracy", tally.accuracy(), true}};
  }

  std::string panels(const ReportInput& input) const override { return classifier_panels(input); }
};

}  // namespace

std::shared_ptr<const Task> make_classify_task() { return std::make_shared<Classify>(); }

}  // namespace linnet
