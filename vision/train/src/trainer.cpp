#include <linnet/trainer.h>

#include <mutex>

#include "vision/data/internal/split_record.h"
#include "vision/data/internal/store.h"
#include "vision/train/internal/pretrained.h"
#include "vision/train/src/run.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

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
  // The checkpoint's split prevails over one that Linnet has made since, and so does
  // another share of validation images that the caller asks for.
  const bool splits_again =
      is_as_split &&
      (open.split.size() > data::kUnrecordedSplit.size() ||
       open.validation_fraction.value_or(given.validation_fraction) != given.validation_fraction);
  data::Splits splits =
      splits_again
          ? data::split(Access::in_source_order(Access::join(given.train, given.validation)), open)
          : data::check(given.train, given.validation, open);
  if (is_as_split && !splits_again) {
    splits.split = given.split;
    splits.validation_fraction = given.validation_fraction;
  }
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

}  // namespace

class Trainer::Run : public training::Run {
 public:
  using training::Run::Run;

  std::once_flag has_classifier;
  std::optional<Classifier> classifier;
};

Trainer::Trainer(const fs::path& folder, const TrainOptions& options)
    : run_(std::make_unique<Run>(options, training::DataSource{folder, {}, data::open})) {}

Trainer::Trainer(const data::Dataset& dataset, const TrainOptions& options) {
  const auto split = [&](const fs::path&, const data::OpenOptions& open) {
    return data::split(dataset, for_dataset(open, dataset));
  };
  run_ = std::make_unique<Run>(options,
                               training::DataSource{{}, dataset.target_kind(), split, dataset});
}

Trainer::Trainer(const data::Dataset& train, const data::Dataset& validation,
                 const TrainOptions& options) {
  const auto check = [&](const fs::path&, const data::OpenOptions& open) {
    return data::check(train, validation, for_dataset(open, train));
  };
  run_ =
      std::make_unique<Run>(options, training::DataSource{{}, train.target_kind(), check, train});
}

Trainer::Trainer(const data::Splits& splits, const TrainOptions& options) {
  const auto again = [&](const fs::path&, const data::OpenOptions& open) {
    return reopen(splits, open);
  };
  run_ = std::make_unique<Run>(
      options, training::DataSource{{}, splits.train.target_kind(), again, splits.train});
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

TrainResult Trainer::run() { return run_->run(*this); }

const Classifier& Trainer::classifier() const {
  // A task that is not a classifier's throws here, outside call_once.
  const Classifier latest(predictor());
  std::call_once(run_->has_classifier, [&] { run_->classifier = latest; });
  return *run_->classifier;
}

void Trainer::request_stop() { run_->request_stop(); }
Predictor Trainer::predictor() const {
  return {run_->setup().network, run_->info(), options().task};
}
const data::Splits& Trainer::data() const { return run_->setup().splits; }
const Recipe& Trainer::options() const { return run_->setup().recipe; }
bool Trainer::resumed() const { return run_->resumed(); }

}  // namespace linnet
