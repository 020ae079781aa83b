// Plans a run that has a `time`, from a rehearsal of its parts.
#include <numeric>

#include "vision/model/internal/inference.h"
#include "vision/train/hooks/solved_head.h"
#include "vision/train/internal/intervals.h"
#include "vision/train/internal/scoring.h"
#include "vision/train/internal/stored.h"
#include "vision/train/src/recipe.h"
#include "vision/train/src/resume.h"
#include "vision/train/src/run.h"

namespace linnet::training {
namespace {

// The share of the time that goes to timing the steps, and a limit in seconds.
constexpr double kShareOfRehearsal = 0.03;
constexpr double kLongestRehearsal = 20;
// Timings are off by a few percent, and a run had better be early than late.
constexpr double kShareOfMargin = 0.05;
// A run that misses its time by more than this share says so.
constexpr double kTolerance = 0.1;
constexpr std::int64_t kImagesToTimeScoring = 32;
// Measuring batch norm is a forward pass, which takes about this share of a step.
constexpr double kShareOfForward = 0.4;
// An epoch writes two models, and a checkpoint with two more and the optimizer's state.
constexpr double kModelsInAnEpoch = 5;
// Solving a head takes about this share of the time that its features took.
constexpr double kShareOfSolving = 0.04;

template <typename Work>
double seconds_of(const Work& work) {
  const Stopwatch watch;
  work();
  return watch.seconds();
}

}  // namespace

void Run::plan_time(const TrainOptions& asked, const TimeBudget& budget) {
  const auto seconds_left = [&] { return budget.seconds_left() - kShareOfMargin * recipe().time; };
  TimeCosts costs = time_scoring();
  costs = {0, budget.slowest(costs.epoch_end), budget.slowest(costs.run_end)};
  TimePlan plan;
  if (recipe().solve_head) {
    // Its steps only gather features, which it keeps, so they can be taken now and counted.
    const Stopwatch watch;
    SolvedHead& head = *setup_.solved_head;
    const auto has_time = [&] {
      return seconds_left() >
             costs.epoch_end + costs.run_end + kShareOfSolving * budget.slowest(watch.seconds());
    };
    for (; plan.steps_per_epoch < head.most_steps() && has_time(); ++plan.steps_per_epoch) {
      group_.together("gathering features", [&] { head.gather(plan.steps_per_epoch); });
      if (recipe().on_trial)
        recipe().on_trial(std::llround(watch.seconds()), std::llround(recipe().time));
    }
    setup_.recipe.views = 1 + setup_.epoch.place(0, plan.steps_per_epoch - 1).pass;
  } else {
    costs.step = time_steps(budget);
    const auto measuring = [&](std::int64_t epoch) {
      const std::int64_t batches = std::min(plan_epoch(epoch).batch_norm_batches, loader_->size());
      return kShareOfForward * costs.step * static_cast<double>(batches);
    };
    costs.epoch_end += measuring(0);
    costs.run_end += measuring(recipe().epochs - 1) - measuring(0);
    plan = plan_for(seconds_left(), costs, loader_->size());
  }

  const double needed =
      costs.run_end +
      static_cast<double>(plan.epochs) *
          (costs.epoch_end + static_cast<double>(plan.steps_per_epoch) * costs.step);
  const double spare = budget.seconds_left() - needed;
  if (spare < -kTolerance * recipe().time) {
    setup_.splits.findings.push_back(
        {"time",
         fmt::format("even a single step, with reading and scoring the images, takes {:.0f} s",
                     recipe().time - spare)});
  } else if (spare > kTolerance * recipe().time && recipe().solve_head) {
    setup_.splits.notes.emplace_back(
        recipe().augment == data::Augment::None
            ? "Ending early, since without --augment the head has seen all that there is"
            : "Ending early, since the features of more views would exceed --cache-mib");
  }

  set_length(setup_.recipe, asked, plan);
  setup_.epoch.steps = plan.steps_per_epoch;
  record_recipe(setup_);
  make_loaders_and_optimizer();
}

double Run::time_steps(const TimeBudget& budget) {
  const nn::TensorMap weights = snapshot(network());
  const RandomState random = random_;
  std::vector<nn::TensorMap> states;
  for (const auto& entry : hooks_) {
    for (auto& [name, tensor] : states.emplace_back(entry.second->state())) tensor = tensor.clone();
  }

  const EpochPlan plan = plan_epoch(0);
  const auto step = [&] {
    take_step(plan, plan.batches(progress_.batches));
    progress_.batches %= epoch_steps();
  };
  step();  // The first also allocates memory and plans the kernels.
  const Stopwatch watch;
  const double wanted = std::min(kShareOfRehearsal * recipe().time, kLongestRehearsal);
  double steps = 0, seconds = 0;
  while (steps < 2 || seconds < wanted) {
    step();
    steps += 1;
    seconds = budget.slowest(watch.seconds());
  }

  progress_ = {};
  random_ = random;
  put_back(network(), weights);
  for (std::size_t i = 0; i < hooks_.size(); ++i) hooks_[i].second->load_state(states[i]);
  return seconds / steps;
}

TimeCosts Run::time_scoring() {
  TimeCosts costs;
  write_output([&](const OutputFolder& output) {
    const std::filesystem::path file = output.path("timing.tmp");
    costs.epoch_end = kModelsInAnEpoch * seconds_of([&] {
                        write_model(file, {info_, network().state()});
                      });
    std::filesystem::remove(file);
  });
  const data::Splits& splits = setup_.splits;
  const data::Dataset& all = holds_out() ? splits.validation : splits.test;
  if (all.size() == 0) return costs;

  group_.together("timing the scoring", [&] {
    // Whole batches from the start, so that a hook's kept features stand for the same images.
    const std::int64_t batch = evaluation_batch_size(info_.preprocessing.size);
    std::vector<std::int64_t> first(
        std::min(all.size(), std::max(batch, kImagesToTimeScoring / batch * batch)));
    std::iota(first.begin(), first.end(), 0);
    const data::Dataset sample = all.subset(first);
    const auto share = [&](const data::Dataset& set) {
      return static_cast<double>(set.size()) / static_cast<double>(sample.size());
    };

    const EpochPlan plan = plan_epoch(0);
    const ScoreOptions options{.loss = recipe().loss};
    std::shared_ptr<nn::Module> layers;
    TaskScores scores;
    const auto score = [&] {
      Scoring scoring(task(), {*layers, info_}, sample, options);
      scoring.add_shard({}, plan.validation_batches);
      scores = scoring.finish();
    };
    costs.epoch_end += seconds_of([&] { layers = scored_form(*plan.validation_layers); });
    // The first scoring also plans the session, which each epoch does anew.
    const double cold = seconds_of(score);
    const double warm = seconds_of(score);
    costs.epoch_end += std::max(0.0, cold - warm) + warm * share(splits.validation) / group_.size();
    if (splits.scored_part == data::Part::Test)
      costs.run_end += warm * share(splits.test) / group_.size();
    if (!holds_out()) return;
    if (output_)
      costs.epoch_end += seconds_of([&] { report_->set_best(task(), {network(), info_}, scores); });
    // The last epoch and the best one each get an interval.
    costs.run_end +=
        2 * share(all) * seconds_of([&] { add_bootstrap_interval(scores, task(), sample, info_); });
  });
  return costs;
}

}  // namespace linnet::training
