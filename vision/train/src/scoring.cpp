#include "vision/train/internal/scoring.h"

#include <linnet/autograd.h>
#include <linnet/indexing.h>

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/model/internal/inference.h"
#include "vision/train/distributed/shared_run.h"

namespace linnet::training {
namespace {

/// Returns the batches of all ranks as one.
Tensor gather_batches(const distributed::ProcessGroup& group, const std::vector<Tensor>& batches) {
  constexpr std::string_view kStep = "gathering for the metric";
  Tensor mine = batches.empty() ? empty({0}) : join_batches(batches);
  if (group.alone()) return mine;
  const auto shapes = group.gather_lists(kStep, mine.shape());
  const auto dtypes = group.gather(kStep, mine.dtype());
  const auto values = group.gather_lists(kStep, mine.to_vector<double>());
  std::vector<Tensor> parts;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (shapes[rank][0] > 0)
      parts.push_back(from_vector(values[rank], shapes[rank]).to(dtypes[rank]));
  }
  return join_batches(parts);
}

/// A finding that lists the scored images which were too large to shrink without a word.
void add_large_images(TaskScores& scores, const Task& task, const data::Dataset& dataset,
                      const TaskModel& model) {
  data::Finding finding{"large_images"};
  for (const ImageScore& image : scores.images) {
    const std::vector warnings =
        task.warnings(dataset.image_size(image.index), model.info, {.tiles = model.tiles});
    if (warnings.empty()) continue;
    finding.message = warnings[0];
    finding.paths.push_back(image.name);
  }
  if (!finding.paths.empty()) scores.findings.push_back(finding);
}

}  // namespace

Tensor join_batches(std::vector<Tensor> batches) {
  if (batches[0].dim() < 2) return cat(batches);
  const std::int64_t rows =
      std::ranges::max(batches, {}, [](const Tensor& each) { return each.size(1); }).size(1);
  for (Tensor& batch : batches) {
    Shape missing = batch.shape();
    missing[1] = rows - missing[1];
    if (missing[1] > 0) batch = cat({batch, zeros(missing, batch.dtype())}, 1);
  }
  return cat(batches);
}

data::Loader scoring_loader(const data::Dataset& dataset) {
  return data::Loader(dataset, {.batch_size = evaluation_batch_size(dataset.preprocessing().size)});
}

Tensor loss_of(const Task& task, const LossFunction& own, const std::vector<Tensor>& outputs,
               const data::Batch& batch, const TaskModel& model) {
  return own ? own(outputs.at(0), batch.labels) : task.batch_loss(outputs, batch, model);
}

Scoring::Scoring(const Task& task, TaskModel model, const data::Dataset& dataset,
                 const ScoreOptions& options)
    : task_(task), model_(std::move(model)), dataset_(dataset), options_(options) {
  if (dataset.size() == 0) fail("evaluate: the dataset has no images");
  if (dataset.target_kind() != task.target_kind()) {
    fail("evaluate: the dataset's targets are not of the kind that the task {} takes", task.name());
  }
  model_.network.eval();
}

void Scoring::add(const data::Batch& batch) {
  const NoGrad no_grad;
  const std::vector<std::int64_t>& indices = batch.indices;
  model_.inputs = batch.inputs;
  const std::vector<Tensor> outputs = infer(model_, batch.images);
  const auto mean_loss = loss_of(task_, options_.loss, outputs, batch, model_).item<double>();
  const std::vector<std::vector<double>> rows =
      task_.measure_batch(outputs, batch, dataset_, model_);
  if (rows.size() != indices.size()) {
    fail("{}: measure gave {} rows for {} images", task_.name(), rows.size(), indices.size());
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    records_.insert(records_.end(), {static_cast<double>(indices[i]), mean_loss,
                                     static_cast<double>(rows[i].size())});
    records_.insert(records_.end(), rows[i].begin(), rows[i].end());
  }
  if (!options_.metric.function) return;
  if (!batch.labels.defined())
    fail("evaluate: the metric {} needs samples that have a target", options_.metric.name);
  outputs_.push_back(outputs[0]);
  targets_.push_back(batch.labels);
}

void Scoring::add_shard(data::Shard shard, const BatchFunction& batches) {
  data::Loader loader = scoring_loader(dataset_);
  const Range own = share(loader.size(), shard.index, shard.count);
  const auto images_before = [&](std::int64_t batch) {
    return batch == loader.size() ? dataset_.size() : loader.planned_indices(0, batch)[0];
  };
  const std::int64_t first = images_before(own.begin);
  for (std::int64_t number = own.begin; number < own.end; ++number) {
    const data::Batch batch = batches ? batches(number) : loader.load(0, number);
    skipped_.insert(skipped_.end(), batch.skipped.begin(), batch.skipped.end());
    if (batch.images.defined()) add(batch);
    if (options_.on_progress)
      options_.on_progress(images_before(number + 1) - first, images_before(own.end) - first);
  }
}

TaskScores Scoring::finish(const distributed::ProcessGroup& group) const {
  TaskScores scores;
  for (const std::vector<double>& records : group.gather_lists("evaluating", records_)) {
    for (auto at = records.begin(); at != records.end();) {
      const auto index = static_cast<std::int64_t>(at[0]);
      const auto end = at + 3 + static_cast<std::int64_t>(at[2]);
      scores.loss += at[1];
      scores.images.push_back({index, dataset_.name(index), {at + 3, end}});
      at = end;
    }
  }
  scores.loss /= static_cast<double>(scores.images.size());
  scores.skipped = gather_skipped(group, skipped_);
  // A loader makes this check too, but sees only its own shard.
  if (2 * std::ssize(scores.skipped) > dataset_.size()) {
    group.fail_all(fmt::format("evaluate: {} of the {} images cannot be read, such as {}: {}",
                               scores.skipped.size(), dataset_.size(), scores.skipped[0].name,
                               scores.skipped[0].cause));
  }
  task_.summarise(scores, dataset_, model_.info);
  if (options_.metric.function) {
    const Tensor outputs = gather_batches(group, outputs_);
    const double value = options_.metric.function(outputs, gather_batches(group, targets_));
    scores.metrics.insert(scores.metrics.begin(), {options_.metric.name, value});
  }
  if (scores.metrics.empty()) group.fail_all(task_.name() + ": summarise gave no metric");
  return scores;
}

}  // namespace linnet::training

namespace linnet {

TaskScores score(const Task& task, const TaskModel& model, const data::Dataset& dataset,
                 const ScoreOptions& options) {
  training::Scoring scoring(task, model, dataset, options);
  scoring.add_shard({});
  TaskScores scores = scoring.finish();
  training::add_large_images(scores, task, dataset, model);
  return scores;
}

}  // namespace linnet
