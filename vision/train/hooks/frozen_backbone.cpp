#include <linnet/arithmetic.h>
#include <linnet/models.h>
#include <linnet/view.h>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "nn/internal/call_interceptor.h"
#include "vision/model/internal/inference.h"
#include "vision/train/hooks/feature_cache.h"
#include "vision/train/hooks/frozen_maps.h"
#include "vision/train/hooks/hooks.h"
#include "vision/train/internal/network.h"
#include "vision/train/src/recipe.h"

namespace linnet::training {
namespace {

/// Notes the input of each call of the classifier, and gives known values in place of its output.
class ClassifierStandIn final : public nn::CallInterceptor {
 public:
  explicit ClassifierStandIn(nn::Module& network) : classifier_(nn::find_classifier(network)) {}

  Tensor output_for(const Tensor& input) const {
    Shape shape = input.shape();
    shape.back() = classifier_.weight().size(0);
    return reshape(arange(element_count(shape), input.dtype()) + 1, shape);
  }

  std::vector<Tensor> inputs;

 private:
  Tensor call(nn::Module& layer, const Tensor& input) override {
    return &layer == &classifier_ ? output_for(inputs.emplace_back(input)) : layer.forward(input);
  }

  const nn::Linear& classifier_;
};

bool ends_in_classifier(nn::Module& network, const data::Batch& batch) {
  if (!batch.inputs.empty()) return false;
  const Tensor& images = batch.images;
  // Features that need a gradient then depend on the classifier's own weights.
  const TrainingMode frozen(network, {.trained_part = &nn::find_classifier(network)});
  ClassifierStandIn stand_in(network);
  const std::vector<Tensor> outputs = network(as_inputs_of(network, {images}));
  if (outputs.size() != 1 || stand_in.inputs.size() != 1) return false;
  const Tensor& logits = outputs[0];
  const Tensor& features = stand_in.inputs[0];
  const Tensor expected = stand_in.output_for(features);
  return features.dim() == 2 && features.size(0) == images.size(0) && !features.requires_grad() &&
         logits.shape() == expected.shape() &&
         logits.to_vector<double>() == expected.to_vector<double>();
}

/// Returns none unless the network's output is just its classifier's, of one row for each image.
std::optional<Cut> cut_at_classifier(const std::shared_ptr<nn::Module>& network,
                                     const data::Batch& example) {
  if (!ends_in_classifier(*network, example)) return {};
  const auto classifier_input = [network](const Tensor& images) {
    ClassifierStandIn stand_in(*network);
    (*network)(std::vector{images});
    return stand_in.inputs.at(0);
  };
  return Cut{*network, classifier_input, {network, &nn::find_classifier(*network)}};
}

class FrozenBackbone final : public TrainHook {
 public:
  FrozenBackbone(const RunSetup& run, data::Shard shard) : head_(run.head), epoch_(run.epoch) {
    const Recipe& recipe = run.recipe;
    // Each rank comes to need nearly all the features, which many ranks would not repay.
    const std::int64_t passes = epoch_.place(recipe.epochs, 0).pass;
    if (recipe.views == 0 || (recipe.views == 1 && recipe.time == 0 && shard.count >= passes))
      return;
    if (recipe.preprocessing.resize == data::Resize::Tile)
      fail("Trainer: views cannot be kept of images that each epoch cuts new tiles from");
    auto* const decodes = dynamic_cast<nn::EncoderDecoder*>(run.network.get());
    has_maps_ = decodes != nullptr && !recipe.network;
    const std::optional<Cut> exact =
        has_maps_ ? cut_at_decoder(*decodes, recipe.preprocessing, MapDetail::Exact)
                  : cut_at_classifier(run.network, example_batch(run.splits, 2));
    if (!exact) return;
    const Cut cut =
        has_maps_ ? cut_at_decoder(*decodes, recipe.preprocessing, MapDetail::Rounded) : *exact;
    data::LoaderOptions loading = loading_of(recipe, epoch_);
    loading.shard = shard;
    order_.emplace(run.splits.train, loading);
    for (std::int64_t view = 0; view < recipe.views; ++view)
      views_.push_back(FeatureCache::of_view(cut, run.splits.train, recipe, view));
    if (run.splits.validation.size() > 0) validation_.emplace(*exact, run.splits.validation);
  }

  void fill(const std::function<void(std::int64_t, std::int64_t)>& on_progress) {
    for (std::size_t view = 0; view < views_.size(); ++view) {
      const std::int64_t images = views_[view].size();
      for (std::int64_t i = 0; i < images; ++i) {
        views_[view].batch({i});
        if (on_progress)
          on_progress(static_cast<std::int64_t>(view) * images + i + 1,
                      std::ssize(views_) * images);
      }
    }
    for (std::int64_t i = 0; validation_ && i < validation_->size(); ++i) validation_->batch({i});
  }

  void plan_epoch(EpochPlan& plan) override {
    plan.trained_part = head_;
    if (views_.empty()) return;
    plan.layers = &views_[0].rest();
    plan.batches = [this, epoch = plan.epoch](std::int64_t step) {
      const auto [pass, batch] = epoch_.place(epoch, step);
      // Each pass of a decoder mixes the views, so that batch norm's averages are of them all.
      return views_[(pass + (has_maps_ ? batch : 0)) % views_.size()].batch(
          order_->planned_indices(pass, batch));
    };
    if (validation_) validation_->score_in(plan);
  }

 private:
  nn::Module* head_;
  const EpochLength& epoch_;
  // Whether the features are a backbone's maps, and not a classifier's input.
  bool has_maps_ = false;
  std::optional<data::Loader> order_;  // It loads nothing, but says which images a batch has.
  std::vector<FeatureCache> views_;
  std::optional<FeatureCache> validation_;
};

}  // namespace

std::shared_ptr<TrainHook> frozen_backbone(const RunSetup& run, data::Shard shard, bool fills_now) {
  const auto hook = std::make_shared<FrozenBackbone>(run, shard);
  if (fills_now) hook->fill(run.recipe.on_trial);
  return hook;
}

}  // namespace linnet::training
