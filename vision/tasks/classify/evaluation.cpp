#include <linnet/distributed.h>
#include <linnet/evaluation.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/internal/check.h"
#include "vision/tasks/classify/classify.h"
#include "vision/train/internal/distributed/replica.h"
#include "vision/train/internal/fingerprint.h"
#include "vision/train/internal/registry.h"
#include "vision/train/internal/scoring.h"

namespace linnet {
namespace {

double ratio(double part, std::int64_t whole) {
  return whole == 0 ? std::numeric_limits<double>::quiet_NaN() : part / static_cast<double>(whole);
}

std::size_t class_count(const Evaluation& evaluation) {
  return evaluation.confusion.empty() ? evaluation.tallies.size() : evaluation.confusion.size();
}

void check_class(std::string_view op, std::size_t label, const Evaluation& evaluation) {
  if (label >= class_count(evaluation)) {
    fail("Evaluation::{}: there is no class {} among {}", op, label, class_count(evaluation));
  }
}

Evaluation evaluate_in(const distributed::ProcessGroup& group, nn::Module& network,
                       const data::Dataset& dataset, const EvaluateOptions& options) {
  const std::shared_ptr task = make_classify_task();
  const ModelInfo info{.classes = dataset.classes()};
  training::Scoring scoring(*task, {network, info}, dataset);
  scoring.add_shard(group.shard(), options);
  return to_evaluation(scoring.finish(group), options.dense_confusion);
}

}  // namespace

// An Evaluation that a program made or edited has only `confusion` to go by.
std::int64_t Evaluation::count(std::size_t label, std::size_t predicted) const {
  check_class("count", std::max(label, predicted), *this);
  if (!confusion.empty()) return confusion[label][predicted];
  const auto found = tallies[label].predicted_as.find(static_cast<std::int64_t>(predicted));
  return found == tallies[label].predicted_as.end() ? 0 : found->second;
}

std::int64_t Evaluation::images() const {
  std::int64_t total = 0;
  for (std::size_t label = 0; label < class_count(*this); ++label) total += images(label);
  return total;
}

std::int64_t Evaluation::images(std::size_t label) const {
  check_class("images", label, *this);
  if (!confusion.empty()) return std::reduce(confusion[label].begin(), confusion[label].end());
  std::int64_t total = 0;
  for (const auto& cell : tallies[label].predicted_as) total += cell.second;
  return total;
}

double Evaluation::accuracy() const {
  std::int64_t correct = 0;
  for (std::size_t label = 0; label < class_count(*this); ++label) correct += count(label, label);
  return ratio(static_cast<double>(correct), images());
}

double Evaluation::balanced_accuracy() const {
  double total = 0;
  std::int64_t present = 0;
  for (std::size_t label = 0; label < class_count(*this); ++label) {
    if (images(label) == 0) continue;
    total += recall(label);
    ++present;
  }
  return ratio(total, present);
}

double Evaluation::precision(std::size_t label) const {
  check_class("precision", label, *this);
  std::int64_t predicted = confusion.empty() ? tallies[label].predictions : 0;
  for (const auto& row : confusion) predicted += row[label];
  return ratio(static_cast<double>(count(label, label)), predicted);
}

double Evaluation::recall(std::size_t label) const {
  check_class("recall", label, *this);
  return ratio(static_cast<double>(count(label, label)), images(label));
}

Evaluation to_evaluation(const TaskScores& scores, bool dense_confusion) {
  Evaluation result{.loss = scores.loss, .skipped = scores.skipped, .findings = scores.findings};
  for (const ClassScores& each : scores.per_class) result.classes.push_back(each.name);
  const auto classes = static_cast<double>(result.classes.size());
  result.tallies.resize(result.classes.size());
  for (const ImageScore& image : scores.images) {
    const std::vector<double>& values = image.values;
    if (values.size() != 3 ||
        !(std::min(values[0], values[1]) >= 0 && std::max(values[0], values[1]) < classes)) {
      fail("to_evaluation: these are not the scores of a classifier");
    }
    const Guess guess(image);
    ++result.tallies[guess.label].predicted_as[guess.predicted];
    ++result.tallies[guess.predicted].predictions;
  }
  for (const ImageScore& image : scores.mistakes()) {
    const Guess guess(image);
    result.mistakes.push_back({image.index, guess.predicted, guess.probability});
    result.mistaken_images.push_back({image.name, guess.label});
  }
  for (std::size_t label = 0; dense_confusion && label < result.classes.size(); ++label) {
    std::vector<std::int64_t>& row = result.confusion.emplace_back(result.classes.size());
    for (const auto& [predicted, count] : result.tallies[label].predicted_as)
      row[predicted] = count;
  }
  return result;
}

Evaluation evaluate(nn::Module& network, const data::Dataset& dataset,
                    const EvaluateOptions& options) {
  return evaluate_in({}, network, dataset, options);
}

Evaluation distributed::DataParallel::evaluate(const data::Dataset& dataset,
                                               const EvaluateOptions& options) {
  const ProcessGroup& group = replica_->group();
  group.check_same("DataParallel::evaluate",
                   {{"the dataset", training::fingerprint(dataset)},
                    {"preprocessing", training::describe(dataset.preprocessing())}});
  replica_->take_buffers_of_rank_0();
  return evaluate_in(group, replica_->model(), dataset, options);
}

}  // namespace linnet
