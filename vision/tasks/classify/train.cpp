#include <linnet/autograd.h>
#include <linnet/loss.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <utility>

#include "core/internal/check.h"
#include "vision/model/internal/inference.h"
#include "vision/tasks/classify/calibration.h"
#include "vision/tasks/classify/classify.h"
#include "vision/tasks/classify/predict.h"
#include "vision/tasks/common.h"
#include "vision/tasks/registry.h"
#include "vision/train/internal/intervals.h"

namespace linnet::classify {
namespace {

class Classify final : public Task, public Inference {
  data::TargetKind target_kind() const override { return data::TargetKind::Label; }

  TaskRecipe recipe(const data::Dataset& /*train*/) const override {
    return {.freezes_early_stages = true, .smooths_labels = true};
  }

  Tensor loss(const Tensor& outputs, const Tensor& targets, const TaskModel& model) const override {
    check_rows(outputs, model.info);
    return cross_entropy(grad_enabled() ? outputs : outputs.to(DType::Float64), targets,
                         {.label_smoothing = model.label_smoothing});
  }

  std::vector<std::vector<double>> measure(const Tensor& outputs, const data::Dataset& dataset,
                                           const std::vector<std::int64_t>& indices,
                                           const TaskModel& model) const override {
    std::vector<std::vector<double>> guesses;
    for (const std::vector<double>& row : probabilities(outputs, model.info)) {
      const auto best = std::ranges::max_element(row);
      guesses.push_back({static_cast<double>(dataset.label(indices[guesses.size()])),
                         static_cast<double>(best - row.begin()), *best});
    }
    if (model.info.confidence.temperature == 0)
      add_calibration_terms(outputs, dataset.size(), guesses);
    return guesses;
  }

  void summarise(TaskScores& scores, const data::Dataset& dataset,
                 const ModelInfo& info) const override {
    scores.confidence =
        info.confidence.temperature == 0 ? calibrate(scores.images) : info.confidence;
    const std::size_t classes = dataset.classes().size();
    scores.confusion.assign(classes, {classes});
    std::vector<double> truths(classes), guesses(classes);
    for (ImageScore& image : scores.images) {
      const Guess guess(image);
      ++scores.confusion[guess.label].counts[guess.predicted];
      ++truths[guess.label];
      ++guesses[guess.predicted];
      image.error = guess.predicted == guess.label ? 0 : guess.probability;
    }
    double correct = 0;
    for (std::size_t label = 0; label < classes; ++label) {
      const auto hits = static_cast<double>(scores.count(label, label));
      correct += hits;
      scores.per_class.push_back(
          {dataset.classes()[label],
           static_cast<std::int64_t>(truths[label]),
           {{"recall", hits / truths[label], true}, {"precision", hits / guesses[label], true}}});
    }
    const auto images = static_cast<double>(scores.images.size());
    scores.metrics = {mean_over_classes(scores, "recall", "balanced_accuracy"),
                      {"accuracy", correct / images, true, wilson_interval(correct, images)}};
  }

  double class_gain(const ImageScore& before, const ImageScore& after, std::size_t label,
                    const std::vector<double>& /*thresholds*/) const override {
    const auto is_recalled = [&](const Guess& guess) {
      return std::cmp_equal(guess.label, label) && guess.predicted == guess.label ? 1 : 0;
    };
    return is_recalled(Guess(after)) - is_recalled(Guess(before));
  }

  std::string panels(const ReportInput& input) const override { return classifier_panels(input); }
  const Presenter& presenter() const override { return classifier_presenter(); }
  deploy::OutputKind output_kind() const override { return deploy::OutputKind::Classes; }

  Tensor random_targets(const ModelInfo& info, std::int64_t batch,
                        std::int64_t /*objects*/) const override {
    return randint(0, std::ssize(info.classes), {batch});
  }
};

}  // namespace

void add_to(TaskList<Task>& tasks) { tasks.push_back(std::make_shared<Classify>()); }

}  // namespace linnet::classify
