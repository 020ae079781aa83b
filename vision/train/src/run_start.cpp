// From a run's options to the parts that its loop uses.
#include <linnet/mixed_precision.h>

#include "vision/image/internal/geometry.h"
#include "vision/model/internal/model_file.h"
#include "vision/train/distributed/shared_run.h"
#include "vision/train/hooks/hooks.h"
#include "vision/train/hooks/solved_head.h"
#include "vision/train/src/recipe.h"
#include "vision/train/src/resume.h"
#include "vision/train/src/run.h"

namespace linnet::training {
namespace {

/// Returns how to load the images on which batch norm's statistics are measured. Random crops show
/// things larger than the model will meet them, and a program's own transform may do anything, so
/// both would bias those statistics. On flower photos, leaving the crops out gained 0.4 to 2.4
/// points.
data::LoaderOptions for_statistics(data::LoaderOptions loading, const data::Dataset& images) {
  loading.transform = {};
  const data::Geometry geometry(images.preprocessing(), loading.augment, loading.shuffle,
                                images.target_kind());
  if (geometry.zooms && !images.has_spatial_targets()) loading.augment = data::Augment::None;
  return loading;
}

struct BatchEditor final : TrainHook {
  explicit BatchEditor(const Recipe& given) : recipe(given) {}
  void before_step(TrainStep& step) override { recipe.on_batch(step.batch, step.generator); }

  const Recipe& recipe;
};

}  // namespace

Run::Run(const TrainOptions& options, const DataSource& source)
    : group_(options.data_parallel ? distributed::ProcessGroup::world()
                                   : distributed::ProcessGroup()) {
  const TimeBudget budget(group_, options.time.value_or(0));
  std::filesystem::path checkpoint_file;
  group_.together("claiming the output folder", [&] {
    check_options(options);
    if (group_.rank() == 0) checkpoint_file = claim_output(options);
  });
  const std::optional<Checkpoint> checkpoint = read_shared_checkpoint(group_, checkpoint_file);
  // All ranks take one precision, which has to be no slower than float32 on any of them.
  const Precision mine = mixed_precision_enabled() ? current_precision() : fastest_precision();
  Precision automatic_precision = Precision::BFloat16AndInt16;
  for (const Precision other : {Precision::BFloat16, Precision::Int16, Precision::Float32}) {
    if (group_.any("choosing the precision", mine == other)) automatic_precision = other;
  }
  // All ranks need one recipe, though only rank 0's weights count.
  const bool is_loaded = options.network && !loaded_parameters(*options.network).empty();
  if (group_.any("comparing the networks", !is_loaded) && is_loaded)
    options.network->set_loaded(false);

  group_.together("preparing the run", [&] {
    setup_ = set_up(options, source, checkpoint, automatic_precision, budget);
    info_ = setup_.info;
    own_ = {.loss = recipe().loss, .metric = recipe().metric};
    random_ = random_state();
    frozen_ = frozen_layers(network());
    network().eval();
    // A hook may capture the weights that it finds.
    if (checkpoint) network().load_state(checkpoint->model);
    add_hooks(/*is_new=*/!checkpoint);
    make_loaders_and_optimizer();
    report_.emplace(info_, setup_.splits);
    if (checkpoint) restore(*checkpoint);
    history_.lower_is_better = recipe().metric.lower_is_better;
  });
  std::vector<distributed::Setting> settings;
  const std::map<std::string, std::string> texts = shared_settings(setup_);
  settings.reserve(texts.size());
  for (const auto& [name, text] : texts) settings.push_back({name, text});
  group_.check_same("Trainer", settings);
  replica_.emplace(group_, network(),
                   distributed::DataParallelOptions{.sync_batch_norm = recipe().sync_batch_norm});
  if (recipe().time > 0 && !checkpoint) plan_time(options, budget);
  review_length(setup_);
}

void Run::make_loaders_and_optimizer() {
  data::LoaderOptions loading = loading_of(recipe(), setup_.epoch);
  loading.shard = group_.shard();
  const data::Dataset images = epoch_images(setup_.splits);
  loader_.emplace(images, loading);
  measuring_loader_.emplace(images, for_statistics(loading, images));
  optimizer_.emplace(setup_, recipe().epochs * updates_per_epoch());
}

/// Returns the checkpoint to resume from, or an empty path.
std::filesystem::path Run::claim_output(const TrainOptions& options) {
  if (options.out.empty()) return {};
  output_.emplace(options.out);
  if (options.resume && output_->has(kCheckpointFile)) return output_->path(kCheckpointFile);
  if (!options.overwrite) output_->check_unused();
  return {};
}

// The average comes first, so that the others find the weights that they expect in the network.
void Run::add_hooks(bool is_new) {
  const Recipe& own = recipe();
  if (own.ema > 0) hooks_.emplace_back("ema.", weight_average(network(), own.ema));
  if (own.whiten) hooks_.emplace_back("whiten.", whitening(setup_, is_new));
  if (own.solve_head) {
    std::shared_ptr<SolvedHead>& head = setup_.solved_head;
    if (!head)
      head = std::make_shared<SolvedHead>(setup_.network, info_, own.task, setup_.splits.train,
                                          own.seed);
    head->follow(own, setup_.epoch, group_.shard());
    hooks_.emplace_back("solved_head.", head);
  } else if (own.freeze_backbone) {
    hooks_.emplace_back(
        "backbone.", frozen_backbone(setup_, group_.shard(), /*fills_now=*/is_new && own.time > 0));
  }
  if (own.freeze_early_stages) hooks_.emplace_back("early_stages.", frozen_early_stages(setup_));
  if (own.on_batch) hooks_.emplace_back("on_batch.", std::make_shared<BatchEditor>(own));
  for (std::size_t i = 0; i < own.hooks.size(); ++i)
    hooks_.emplace_back(fmt::format("hooks.{}.", i), own.hooks[i]);
  if (own.cutmix > 0 && setup_.splits.train.has_spatial_targets())
    fail(
        "Trainer: cutmix is for targets of the whole image, not for ones that move with the "
        "pixels");
  if (own.mixup == 0 && own.cutmix == 0) return;
  if (own.batch_size < std::int64_t{2} * group_.size()) {
    fail("Trainer: mixup and cutmix pair the images of one rank, so batch_size must be {} or more",
         2 * group_.size());
  }
  hooks_.emplace_back("mixing.", mixing(own.mixup, own.cutmix));
}

void Run::restore(const Checkpoint& checkpoint) {
  history_ = checkpoint.history;
  progress_ = checkpoint.progress;
  random_ = checkpoint.random;
  const bool has_best = history_.best_epoch >= 1 && !history_.best_state.empty();
  if (progress_.batches < 0 || progress_.batches > epoch_steps() || step() > steps() ||
      history_.best_epoch > epoch() || has_best != (epoch() > 0)) {
    fail("Trainer: the checkpoint in {} is damaged: it is at step {} of {}, with best epoch {}",
         recipe().out.string(), step(), steps(), history_.best_epoch);
  }
  optimizer_->load_state(checkpoint.optimizer);
  for (const auto& [prefix, hook] : hooks_)
    hook->load_state(tensors_under(prefix, checkpoint.extra));
  resumed_ = true;
}

}  // namespace linnet::training
