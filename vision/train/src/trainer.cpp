#include <linnet/trainer.h>

#include "core/internal/check.h"
#include "vision/data/internal/split_record.h"
#include "vision/data/internal/store.h"
#include "vision/tasks/registry.h"
#include "vision/train/internal/pretrained.h"
#include "vision/train/internal/run.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

data::Splits open_folder(const fs::path& folder, const data::OpenOptions& open) {
  if (folder.empty()) fail("Trainer: no data folder is given, and no checkpoint records one");
  return data::open(folder, open);
}

data::OpenOptions for_dataset(data::OpenOptions open, const data::Dataset& dataset) {
  open.preprocessing = training::merge(open.preprocessing, dataset.preprocessing());
  return open;
}

/// Data that has been opened, checked again for what this run asks of it.
data::Splits reopen(const data::Splits& given, data::OpenOptions open) {
  using Access = data::detail::DatasetAccess;
  open = for_dataset(open, given.train);
  if (!open.augment) open.augment = given.augment;
  open.targets = given.targets;
  const bool is_as_split = !given.has_validation_set && !given.split.empty() &&
                           std::ssize(data::SplitRecord(given.split).entries()) ==
                               given.train.size() + given.validation.size();
  // The checkpoint's split prevails over one that Linnet has made since.
  const bool replays = is_as_split && open.split.size() > data::kUnrecordedSplit.size();
  data::Splits splits =
      replays
          ? data::split(Access::in_source_order(Access::join(given.train, given.validation)), open)
          : data::check(given.train, given.validation, open);
  if (is_as_split && !replays) splits.split = given.split;
  splits.has_validation_set = given.has_validation_set;
  splits.test = given.test.with(splits.train.preprocessing());
  splits.scored_part = given.scored_part;
  splits.has_test_set = given.has_test_set;
  splits.unused_files = given.unused_files;
  splits.notes = given.notes;
  splits.skipped.insert(splits.skipped.begin(), given.skipped.begin(), given.skipped.end());
  for (const data::Finding& finding : given.findings) {
    const bool is_of_files = finding.kind == "lost_class" || finding.kind == "unreadable" ||
                             finding.kind.ends_with("overlap");
    if (is_of_files && !finding.paths.empty()) splits.findings.push_back(finding);
  }
  return splits;
}

/// `kind` is that of a dataset, and none for a path.
training::ChooseTask task_by_data(std::optional<data::TargetKind> kind = {}) {
  return [kind](const std::string& name, const fs::path& path, const data::OpenOptions& open) {
    if (!name.empty()) return find_task(name);
    const data::TargetKind found = kind ? *kind : data::find_target_kind(path, open);
    for (const auto& task : built_in_tasks<Task>()) {
      if (task->target_kind() == found) return task;
    }
    fail("Trainer: no built-in task takes these targets; give a task of your own");
  };
}

}  // namespace

class Trainer::Run : public training::Run {
 public:
  using training::Run::Run;

  Predictor predictor() const { return {model, model_info, options.task}; }
  const std::optional<Classifier> classifier =
      model_info.task == "classify" ? std::optional(Classifier(predictor())) : std::nullopt;
};

Trainer::Trainer(const fs::path& folder, const TrainOptions& options)
    : run_(std::make_unique<Run>(options, folder, open_folder, task_by_data())) {}

Trainer::Trainer(const data::Dataset& dataset, const TrainOptions& options) {
  const auto split = [&](const fs::path&, const data::OpenOptions& open) {
    return data::split(dataset, for_dataset(open, dataset));
  };
  run_ = std::make_unique<Run>(options, "", split, task_by_data(dataset.target_kind()));
}

Trainer::Trainer(const data::Dataset& train, const data::Dataset& validation,
                 const TrainOptions& options) {
  const auto check = [&](const fs::path&, const data::OpenOptions& open) {
    return data::check(train, validation, for_dataset(open, train));
  };
  run_ = std::make_unique<Run>(options, "", check, task_by_data(train.target_kind()));
}

Trainer::Trainer(const data::Splits& splits, const TrainOptions& options) {
  const auto again = [&](const fs::path&, const data::OpenOptions& open) {
    return reopen(splits, open);
  };
  run_ = std::make_unique<Run>(options, "", again, task_by_data(splits.train.target_kind()));
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

TrainResult Trainer::run(const std::stop_token& stop) { return run_->run(*this, stop); }

const Classifier& Trainer::classifier() const {
  if (!run_->classifier)
    fail("Trainer::classifier: the task is {}, so use predictor()", run_->model_info.task);
  return *run_->classifier;
}

void Trainer::request_stop() { run_->stop_requested = true; }
Predictor Trainer::predictor() const { return run_->predictor(); }
const data::Splits& Trainer::data() const { return run_->splits; }
const TrainOptions& Trainer::options() const { return run_->options; }
bool Trainer::resumed() const { return run_->resumed; }

}  // namespace linnet
