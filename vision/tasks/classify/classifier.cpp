// The parts of the public interface that are for classifiers alone.
#include <linnet/classifier.h>
#include <linnet/distributed.h>

#include "core/internal/check.h"
#include "vision/data/internal/text.h"
#include "vision/train/internal/distributed/replica.h"
#include "vision/train/internal/fingerprint.h"
#include "vision/train/internal/scoring.h"

namespace linnet {
namespace {

TaskScores evaluate_in(const distributed::ProcessGroup& group, nn::Module& network,
                       const data::Dataset& dataset, const EvaluateOptions& options) {
  const std::shared_ptr task = find_task("classify");
  const ModelInfo info{.classes = dataset.classes()};
  const ScoreOptions watching = {options.on_progress};
  training::Scoring scoring(*task, {network, info}, dataset, watching);
  scoring.add_shard(group.shard());
  return scoring.finish(group);
}

}  // namespace

Classifier::Classifier(Predictor predictor) : Predictor(std::move(predictor)) {
  if (info().task != "classify") {
    fail("Classifier: the model's task is {}, so it takes a Predictor", info().task);
  }
}

TaskScores evaluate(nn::Module& network, const data::Dataset& dataset,
                    const EvaluateOptions& options) {
  return evaluate_in({}, network, dataset, options);
}

TaskScores distributed::DataParallel::evaluate(const data::Dataset& dataset,
                                               const EvaluateOptions& options) {
  const ProcessGroup& group = replica_->group();
  group.check_same("DataParallel::evaluate",
                   {{"the dataset", training::fingerprint(dataset)},
                    {"preprocessing", training::describe(dataset.preprocessing())}});
  replica_->take_buffers_of_rank_0();
  return evaluate_in(group, replica_->model(), dataset, options);
}

std::vector<std::string> read_labels(const std::filesystem::path& path) try {
  std::vector<std::string> labels = data::lines_of(data::read_text(path));
  std::erase(labels, "");
  if (labels.empty()) fail("it holds no names");
  return labels;
} catch (const Error& error) {
  fail("read_labels: {}: {}", path.string(), error.what());
}

}  // namespace linnet
