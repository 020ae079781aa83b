// One training step.
#include <linnet/arithmetic.h>
#include <linnet/mixed_precision.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/train/internal/scoring.h"
#include "vision/train/src/run.h"

namespace linnet::training {

// Mixed into the seed, so that a step's draws are independent of the loader's and of dropout's.
constexpr std::uint64_t kStepStream = 0x7374657000000000;

class Run::Step final : public TrainStep {
 public:
  Step(Run& run, const EpochPlan& plan, data::Batch loaded)
      : TrainStep(*plan.layers,
                  Generator(run.recipe().seed ^ kStepStream, run.step(), run.group_.rank())),
        run_(run),
        labels_(loaded.labels) {
    batch = std::move(loaded);
    for (const auto& [name, target] : batch.targets) {
      if (target.is_same(labels_)) first_target_ = name;
    }
    const std::int64_t accumulate = run.recipe().accumulate;
    const std::int64_t first = run.progress_.batches / accumulate * accumulate;
    batches_ = std::min(accumulate, run.epoch_steps() - first);
    place_ = run.progress_.batches - first;
    epoch = plan.epoch;
    updates = epoch * run.updates_per_epoch() + first / accumulate;
    lr = run.optimizer_->scheduled_lr(updates);
  }

  bool starts_update() const { return place_ == 0; }
  bool ends_update() const { return place_ + 1 == batches_; }
  /// Returns the loss of the first `backward`, if there has been one.
  std::optional<double> reported_loss() const { return reported_loss_; }

  /// A batch holds its first target twice: as `labels`, and under its name. When a program has
  /// replaced one of the two, this replaces the other.
  void match_labels_and_target() {
    if (first_target_.empty()) return;
    if (const auto named = batch.targets.find(first_target_);
        named != batch.targets.end() && !named->second.is_same(labels_)) {
      if (batch.labels.is_same(labels_)) batch.labels = named->second;
    } else if (!batch.labels.is_same(labels_)) {
      batch.targets[first_target_] = batch.labels;
    }
    labels_ = batch.labels;
  }

  std::vector<Tensor> forward() override { return model().outputs(batch.images); }

  using TrainStep::loss;
  Tensor loss(const std::vector<Tensor>& outputs) override {
    match_labels_and_target();
    const auto against = [&](const data::Batch& targets) {
      return loss_of(run_.task(), run_.own_.loss, outputs, targets, model());
    };
    if (mixed_share == 0) return against(batch);
    const Tensor own = against(batch);
    return (1 - mixed_share) * own + mixed_share * against(mixed_with);
  }

  void backward(const Tensor& loss) override {
    const auto count = static_cast<double>(batches_);
    const double value = count * run_.replica_->backward(batches_ == 1 ? loss : loss / count);
    if (!reported_loss_) reported_loss_ = value;
    if (std::isfinite(value)) return;
    run_.group_.fail_all(
        fmt::format("Trainer: the loss is {} at step {} of epoch {}, so training has diverged; try "
                    "a learning rate below {}",
                    std::isnan(value) ? "NaN" : "infinite", run_.progress_.batches + 1, epoch + 1,
                    run_.recipe().lr));
  }

  void zero_grad() override { run_.optimizer_->zero_grad(); }
  void update() override {
    if (ends_update()) run_.optimizer_->step(lr);
  }

 private:
  TaskModel model() const {
    return {.network = network,
            .info = run_.info_,
            .label_smoothing = run_.recipe().label_smoothing,
            .inputs = batch.inputs};
  }

  Run& run_;
  Tensor labels_;  // What `batch.labels` was when last looked at.
  std::string first_target_;
  std::int64_t batches_;  // How many make this update. An epoch's last update may have fewer.
  std::int64_t place_;    // The place of this batch among them.
  std::optional<double> reported_loss_;
};

bool Run::take_step(const EpochPlan& plan, data::Batch batch) {
  set_random_state(random_);
  Step step(*this, plan, std::move(batch));
  const TrainingMode mode(network(), plan);
  if (step.starts_update()) step.zero_grad();
  for (const auto& entry : hooks_) {
    entry.second->before_step(step);
    step.match_labels_and_target();
  }

  const MixedPrecision precision(parse_precision(recipe().precision));
  const ScopedBatchShare share(replica_->begin_batch(step.batch.images.size(0)));
  if (recipe().step) {
    recipe().step(step);
  } else {
    step.backward(step.loss(step.forward()));
    step.update();
  }
  const std::optional<double> loss = step.reported_loss();
  if (!loss) fail("Trainer: a step of your own has to call step.backward(loss)");
  // In reverse order, so that the weight average takes what the other hooks have made of the
  // update.
  for (auto entry = hooks_.rbegin(); entry != hooks_.rend() && step.ends_update(); ++entry)
    entry->second->after_update(step);

  random_ = random_state();
  ++progress_.batches;
  progress_.images += batch_share().total;
  progress_.loss_sum += *loss * static_cast<double>(batch_share().total);
  return step.ends_update();
}

StepReport Run::step_report() const {
  const auto images = static_cast<double>(progress_.images);
  const auto batches = static_cast<double>(progress_.batches);
  double scoring_seconds = 0;
  if (epoch() > 0) {
    const EpochReport& last = history_.epochs.back();
    const double epoch_images = static_cast<double>(epoch_steps()) * images / batches;
    scoring_seconds = std::max(last.seconds - epoch_images / last.images_per_s, 0.0);
  }
  return {.epoch = epoch() + 1,
          .step = step(),
          .steps = steps(),
          .loss = progress_.loss_sum / images,
          .images_per_s = images / progress_.seconds,
          .seconds_left = progress_.seconds / batches * static_cast<double>(steps() - step()) +
                          scoring_seconds * static_cast<double>(recipe().epochs - epoch())};
}

}  // namespace linnet::training
