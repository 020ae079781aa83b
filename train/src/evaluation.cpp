#include <linnet/evaluation.h>
#include <linnet/loader.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/src/check.h"
#include "core/src/parallel.h"
#include "train/src/distributed/shared_run.h"
#include "train/src/inference.h"
#include "train/src/scores.h"

namespace linnet {
namespace {

double ratio(double part, std::int64_t whole) {
  return whole == 0 ? std::numeric_limits<double>::quiet_NaN() : part / static_cast<double>(whole);
}

void check_class(std::string_view op, std::size_t label, std::size_t classes) {
  if (label >= classes) fail("Evaluation::{}: there is no class {} among {}", op, label, classes);
}

// Enough images to share among the threads, and few enough that their activations stay small.
std::int64_t evaluation_batch_size(Size2d size) {
  const std::int64_t pixels = size.height * size.width;
  return pixels == 0 ? 16 : std::clamp<std::int64_t>((1 << 19) / pixels, 2, 256);
}

}  // namespace

std::int64_t Evaluation::images() const {
  std::int64_t total = 0;
  for (std::size_t label = 0; label < confusion.size(); ++label) total += images(label);
  return total;
}

std::int64_t Evaluation::images(std::size_t label) const {
  check_class("images", label, confusion.size());
  return std::accumulate(confusion[label].begin(), confusion[label].end(), std::int64_t{0});
}

double Evaluation::accuracy() const {
  std::int64_t correct = 0;
  for (std::size_t label = 0; label < confusion.size(); ++label) correct += confusion[label][label];
  return ratio(static_cast<double>(correct), images());
}

double Evaluation::balanced_accuracy() const {
  double total = 0;
  std::int64_t present = 0;
  for (std::size_t label = 0; label < confusion.size(); ++label) {
    if (images(label) == 0) continue;
    total += recall(label);
    ++present;
  }
  return ratio(total, present);
}

double Evaluation::precision(std::size_t label) const {
  check_class("precision", label, confusion.size());
  std::int64_t predicted = 0;
  for (const auto& row : confusion) predicted += row[label];
  return ratio(static_cast<double>(confusion[label][label]), predicted);
}

double Evaluation::recall(std::size_t label) const {
  check_class("recall", label, confusion.size());
  return ratio(static_cast<double>(confusion[label][label]), images(label));
}

Evaluation evaluate(nn::Module& network, const data::Dataset& dataset,
                    const EvaluateOptions& options) {
  return training::tally({}, dataset, training::score(network, dataset, {}, options));
}

namespace training {

Scores score(nn::Module& network, const data::Dataset& dataset, data::Shard shard,
             const EvaluateOptions& options) {
  if (dataset.size() == 0) fail("evaluate: the dataset has no images");
  network.eval();
  const std::size_t classes = dataset.classes().size();
  const std::int64_t batch_size = evaluation_batch_size(dataset.preprocessing().size);
  data::Loader loader(dataset, {.batch_size = batch_size});
  const Range batches = share(loader.size(), shard.index, shard.count);
  if (batches.size() == 0) return {};
  const Range own = {batches.begin * batch_size,
                     batches.end == loader.size() ? dataset.size() : batches.end * batch_size};

  Scores scores;
  loader.seek(0, batches.begin);
  for (const data::Batch& batch : loader) {
    if (loader.indices().front() >= own.end) break;  // The shard ended in unreadable images.
    const std::vector<double> rows = log_probabilities("evaluate", network, batch.images, classes);
    const double* row = rows.data();
    for (const std::int64_t index : loader.indices()) {
      const std::int64_t predicted = std::max_element(row, row + classes) - row;
      scores.images.push_back(
          {index, predicted, std::exp(row[predicted]), -row[dataset.label(index)]});
      row += classes;
    }
    const std::int64_t done = loader.indices().back() + 1 - own.begin;
    if (options.on_progress) options.on_progress(done, own.size());
    if (done == own.size()) break;
  }
  scores.skipped = loader.skipped();
  return scores;
}

Evaluation tally(const distributed::Team& team, const data::Dataset& dataset, const Scores& mine) {
  const std::size_t classes = dataset.classes().size();
  Evaluation result{.classes = dataset.classes()};
  result.confusion.assign(classes, std::vector<std::int64_t>(classes));
  double total_loss = 0;
  for (const std::vector<ImageScore>& shard : team.gather_lists("evaluating", mine.images)) {
    for (const auto& [index, predicted, probability, loss] : shard) {
      const std::int64_t label = dataset.label(index);
      ++result.confusion[label][predicted];
      total_loss += loss;
      if (predicted != label) result.mistakes.push_back({index, predicted, probability});
    }
  }
  result.loss = ratio(total_loss, result.images());
  result.skipped = gather_skipped(team, mine.skipped);
  // A loader makes this check too, but sees only its own shard.
  if (2 * std::ssize(result.skipped) > dataset.size()) {
    team.fail_all(fmt::format("evaluate: {} of the {} images cannot be read, such as {}: {}",
                              result.skipped.size(), dataset.size(), result.skipped[0].name,
                              result.skipped[0].cause));
  }
  std::stable_sort(
      result.mistakes.begin(), result.mistakes.end(),
      [](const Mistake& a, const Mistake& b) { return a.probability > b.probability; });
  return result;
}

}  // namespace training
}  // namespace linnet
