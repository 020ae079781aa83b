#include "vision/train/internal/scoring.h"

#include <linnet/autograd.h>
#include <linnet/indexing.h>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/image/internal/geometry.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/tiles.h"
#include "vision/train/distributed/shared_run.h"

namespace linnet::training {
namespace {

/// The batches of all ranks as one.
Tensor gather_batches(const distributed::ProcessGroup& group, const std::vector<Tensor>& batches) {
  constexpr std::string_view kStep = "gathering for the metric";
  Tensor mine = batches.empty() ? empty({0}) : cat(batches);
  if (group.alone()) return mine;
  const auto shapes = group.gather_lists(kStep, mine.shape());
  const auto dtypes = group.gather(kStep, mine.dtype());
  const auto values = group.gather_lists(kStep, mine.to_vector<double>());
  std::vector<Tensor> parts;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (shapes[rank][0] > 0)
      parts.push_back(from_vector(values[rank], shapes[rank]).to(dtypes[rank]));
  }
  return cat(parts);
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

Scoring::Scoring(const Task& task, TaskModel model, const data::Dataset& dataset,
                 const TrainOptions* own)
    : task_(task),
      model_(model),
      dataset_(dataset),
      loss_(own != nullptr && own->loss ? &own->loss : nullptr),
      metric_(own != nullptr && own->metric.function ? &own->metric : nullptr) {
  if (dataset.size() == 0) fail("evaluate: the dataset has no images");
  if (dataset.target_kind() != task.target_kind()) {
    fail("evaluate: the dataset's targets are not of the kind that the task {} takes", task.name());
  }
  model.network.eval();
}

void Scoring::add(const data::Batch& batch, const std::vector<std::int64_t>& indices) {
  const NoGrad no_grad;
  const Tensor outputs = infer(model_, batch.images)[0];
  const Tensor loss = loss_ != nullptr ? (*loss_)(outputs, batch.labels)
                                       : task_.loss(outputs, batch.labels, model_);
  const auto mean_loss = loss.item<double>();
  const std::vector<std::vector<double>> rows = task_.measure(outputs, dataset_, indices, model_);
  if (rows.size() != indices.size()) {
    fail("{}: measure gave {} rows for {} images", task_.name(), rows.size(), indices.size());
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    records_.insert(records_.end(), {static_cast<double>(indices[i]), mean_loss,
                                     static_cast<double>(rows[i].size())});
    records_.insert(records_.end(), rows[i].begin(), rows[i].end());
  }
  if (metric_ == nullptr) return;
  outputs_.push_back(outputs);
  targets_.push_back(batch.labels);
}

void Scoring::add_shard(data::Shard shard, const EvaluateOptions& options) {
  const std::int64_t batch_size = evaluation_batch_size(dataset_.preprocessing().size);
  data::Loader loader(dataset_, {.batch_size = batch_size});
  const Range batches = share(loader.size(), shard.index, shard.count);
  if (batches.size() == 0) return;
  const Range own = {batches.begin * batch_size,
                     batches.end == loader.size() ? dataset_.size() : batches.end * batch_size};

  loader.seek(0, batches.begin);
  for (const data::Batch& batch : loader) {
    if (loader.indices().front() >= own.end) break;  // The shard ended in unreadable images.
    add(batch, loader.indices());
    const std::int64_t done = loader.indices().back() + 1 - own.begin;
    if (options.on_progress) options.on_progress(done, own.size());
    if (done == own.size()) break;
  }
  skipped_ = loader.skipped();
}

void Scoring::add_shard(data::Shard shard, const EvaluateOptions& options, FeatureCache& features) {
  const Range chunks = share(features.chunks(), shard.index, shard.count);
  for (std::int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
    const std::vector<std::int64_t> indices = features.readable_in(chunk);
    if (!indices.empty()) add(features.batch(indices), indices);
    if (options.on_progress) options.on_progress(chunk + 1 - chunks.begin, chunks.size());
  }
  skipped_ = features.skipped();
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
  if (metric_ != nullptr) {
    const Tensor outputs = gather_batches(group, outputs_);
    const double value = metric_->function(outputs, gather_batches(group, targets_));
    scores.metrics.insert(scores.metrics.begin(), {metric_->name, value});
  }
  if (scores.metrics.empty()) group.fail_all(task_.name() + ": summarise gave no metric");
  return scores;
}

TaskScores score(const Task& task, TaskModel model, const data::Dataset& dataset,
                 const EvaluateOptions& options) {
  model.tiles = options.tiles;
  Scoring scoring(task, model, dataset);
  scoring.add_shard({}, options);
  TaskScores scores = scoring.finish();
  add_large_images(scores, task, dataset, model);
  return scores;
}

}  // namespace linnet::training
