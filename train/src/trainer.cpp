#include <linnet/trainer.h>

#include "core/src/check.h"
#include "train/src/pretrained.h"
#include "train/src/run.h"

namespace linnet {
namespace {

/// Data that came already split, with the preprocessing and augmentation that the run asks for.
data::Splits prepared(data::Splits splits, const data::OpenOptions& open) {
  if (splits.train.classes() != splits.validation.classes()) {
    fail("Trainer: the training images have the classes {}, but the held-out ones {}",
         splits.train.classes(), splits.validation.classes());
  }
  const data::Preprocessing preprocessing = data::complete(
      training::merge(open.preprocessing, splits.train.preprocessing()), splits.train);
  splits.train = splits.train.with(preprocessing);
  splits.validation = splits.validation.with(preprocessing);
  splits.augment = open.augment.value_or(splits.augment);
  return splits;
}

}  // namespace

Trainer::Trainer(const std::filesystem::path& folder, const TrainOptions& options)
    : run_(std::make_unique<Run>(
          options, [&](const data::OpenOptions& open) { return data::open(folder, open); })) {}

Trainer::Trainer(const data::Dataset& dataset, const TrainOptions& options)
    : run_(std::make_unique<Run>(options, [&](data::OpenOptions open) {
        open.preprocessing = training::merge(open.preprocessing, dataset.preprocessing());
        return data::split(dataset, open);
      })) {}

Trainer::Trainer(const data::Dataset& train, const data::Dataset& validation,
                 const TrainOptions& options)
    : run_(std::make_unique<Run>(options, [&](const data::OpenOptions& open) {
        data::Splits splits = prepared({.train = train, .validation = validation}, open);
        if (!open.augment) splits.augment = data::suggest_augment(train);
        return splits;
      })) {}

Trainer::Trainer(const data::Splits& splits, const TrainOptions& options)
    : run_(std::make_unique<Run>(
          options, [&](const data::OpenOptions& open) { return prepared(splits, open); })) {}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

TrainResult Trainer::run(const std::stop_token& stop) { return run_->run(*this, stop); }
void Trainer::request_stop() { run_->stop_requested = true; }
const Classifier& Trainer::classifier() const { return *run_->classifier; }
const data::Splits& Trainer::data() const { return run_->splits; }
const TrainOptions& Trainer::options() const { return run_->options; }
bool Trainer::resumed() const { return run_->resumed; }

}  // namespace linnet
