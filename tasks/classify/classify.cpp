#include "tasks/classify/classify.h"

#include <linnet/autograd.h>
#include <linnet/loss.h>
#include <linnet/reduction.h>

#include <algorithm>
#include <set>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "inference/internal/inference.h"
#include "inference/internal/tasks.h"
#include "tasks/src/registry.h"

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

  std::vector<data::Finding> review(const TaskScores& scores,
                                    data::Augment augment) const override {
    const std::optional finding =
        confused_by_flips(to_evaluation(scores, /*dense_confusion=*/false));
    return finding && augment != data::Augment::None ? std::vector{*finding}
                                                     : std::vector<data::Finding>();
  }

  std::string panels(const ReportInput& input) const override { return classifier_panels(input); }
};

}  // namespace

std::shared_ptr<const Task> make_classify_task() { return std::make_shared<Classify>(); }

std::optional<data::Finding> confused_by_flips(const Evaluation& evaluation) {
  constexpr std::int64_t kFewestImages = 10;
  const auto share = [&](std::size_t label, std::size_t predicted) {
    return static_cast<double>(evaluation.count(label, predicted)) /
           static_cast<double>(evaluation.images(label));
  };
  std::set<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t a = 0; a < evaluation.tallies.size(); ++a) {
    for (const auto& cell : evaluation.tallies[a].predicted_as) {
      const std::size_t b = cell.first;
      if (a == b || std::min(evaluation.images(a), evaluation.images(b)) < kFewestImages) continue;
      const bool stand_apart =
          std::min(share(a, a) + share(a, b), share(b, a) + share(b, b)) > 0.85;
      if (stand_apart && share(a, a) + share(b, b) < 1.3) pairs.insert(std::minmax(a, b));
    }
  }
  // With nothing else to get right, a model that has learned nothing looks the same.
  if (pairs.empty() || evaluation.classes.size() < 3 || evaluation.balanced_accuracy() < 0.45) {
    return {};
  }
  std::vector<std::string> names;
  names.reserve(pairs.size());
  for (const auto& [a, b] : pairs) {
    names.push_back(fmt::format("'{}' and '{}'", evaluation.classes[a], evaluation.classes[b]));
  }
  return data::Finding{"flips", fmt::format("the model cannot tell {} apart. If they are mirror "
                                            "images, flips confuse them: use --augment none",
                                            data::list_of(names, 5))};
}

}  // namespace linnet
