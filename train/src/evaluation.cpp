#include <linnet/evaluation.h>
#include <linnet/loader.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/src/check.h"
#include "train/src/inference.h"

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
  if (dataset.size() == 0) fail("evaluate: the dataset has no images");
  const std::size_t classes = dataset.classes().size();
  Evaluation result{.classes = dataset.classes()};
  result.confusion.assign(classes, std::vector<std::int64_t>(classes));

  network.eval();
  data::Loader loader(dataset, {.batch_size = evaluation_batch_size(dataset.preprocessing().size)});
  double total_loss = 0;
  for (const data::Batch& batch : loader) {
    const std::vector<double> scores =
        training::log_probabilities("evaluate", network, batch.images, classes);
    const double* row = scores.data();
    for (const std::int64_t index : loader.indices()) {
      const std::int64_t label = dataset.label(index);
      const std::int64_t predicted = std::max_element(row, row + classes) - row;
      ++result.confusion[label][predicted];
      total_loss -= row[label];
      if (predicted != label)
        result.mistakes.push_back({index, predicted, std::exp(row[predicted])});
      row += classes;
    }
    if (options.on_progress) options.on_progress(loader.indices().back() + 1, dataset.size());
  }

  result.loss = ratio(total_loss, result.images());
  result.skipped = loader.skipped();
  std::stable_sort(
      result.mistakes.begin(), result.mistakes.end(),
      [](const Mistake& a, const Mistake& b) { return a.probability > b.probability; });
  return result;
}

}  // namespace linnet
