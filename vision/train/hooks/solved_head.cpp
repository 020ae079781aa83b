#include "vision/train/hooks/solved_head.h"

#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/indexing.h>
#include <linnet/mixed_precision.h>
#include <linnet/models.h>
#include <linnet/optimizer.h>
#include <linnet/session.h>
#include <linnet/view.h>

#include <algorithm>
#include <numeric>

#include "nn/internal/call_interceptor.h"
#include "nn/internal/model_traits.h"

namespace linnet::training {
namespace {

// On 100 images, a trial already gave the ratio of two backbones' errors that 500 gave, to within
// a tenth. Many classes need a few images each.
constexpr std::int64_t kLeastTrialImages = 192;
constexpr std::int64_t kTrialImagesForAClass = 4;
// The penalty is chosen on at most so many images, which takes about a second.
constexpr std::int64_t kMostImagesLeftOut = 768;

/// While it lives, a layer passes its input on.
class PassedOver final : public nn::CallInterceptor {
 public:
  explicit PassedOver(const nn::Module& layer) : layer_(layer) {}

 private:
  Tensor call(nn::Module& layer, const Tensor& input) override {
    return &layer == &layer_ ? input : layer.forward(input);
  }

  const nn::Module& layer_;
};

Cut cut_in_session(const std::shared_ptr<nn::Module>& network, const data::Preprocessing& input) {
  nn::Linear& head = nn::find_classifier(*network);
  const deploy::Graph graph =
      deploy::capture(*network, {blank_image(input)}, [&](const std::vector<Tensor>& images) {
        const PassedOver passed_over(head);
        return std::vector{(*network)(images[0])};
      });
  const deploy::Session session(graph, {.layout = Layout::ChannelsLast,
                                        .dynamic_quantization = deploy::DynamicQuantization::Int8});
  return {*network, session, {network, &head}};
}

std::vector<std::int64_t> first_indices(std::int64_t count) {
  std::vector<std::int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

data::Dataset in_random_order(const data::Dataset& dataset, std::uint64_t seed) {
  data::Loader all(dataset, {.batch_size = dataset.size(), .shuffle = true, .seed = seed});
  return dataset.subset(all.planned_indices(0, 0));
}

/// Returns what the head should give for a batch's labels, as [N, classes]: one-hot rows for class
/// numbers, and other targets without the model's own scale and shift.
Tensor head_targets(const Tensor& labels, const ModelInfo& info) {
  if (!is_floating(labels.dtype())) {
    const Tensor classes = arange(std::ssize(info.classes), labels.dtype());
    return (reshape(labels, {-1, 1}) == classes).to(DType::Float32);
  }
  if (info.output_scale.empty()) return labels;
  return ((labels.to(DType::Float64) - from_vector(info.output_shift)) /
          from_vector(info.output_scale))
      .to(DType::Float32);
}

/// Least squares gives values near 0 and 1, where a loss may want logits. This maps the one to the
/// other, with a gain and an offset that all outputs share.
struct Link : nn::Module {
  Tensor forward(const Tensor& x) override { return exp(log_gain) * (x - offset); }

  void fit(const Tensor& predictions, const Tensor& labels, const Task& task,
           const ModelInfo& info) {
    constexpr int kSteps = 200;
    // The smoothing keeps the gain finite where every prediction is right.
    const TaskModel model{*this, info, 1 / static_cast<double>(labels.size(0))};
    nn::AdamW optimizer(parameters(), {.weight_decay = 0});
    for (int step = 0; step < kSteps; ++step) {
      optimizer.set_lr(0.1 * (kSteps - step) / kSteps);
      optimizer.zero_grad();
      task.loss(model(predictions), labels, model).backward();
      optimizer.step();
    }
  }

  Tensor log_gain = parameter("log_gain", zeros({}));
  Tensor offset = parameter("offset", zeros({}));
};

}  // namespace

SolvedHead::SolvedHead(const std::shared_ptr<nn::Module>& network, ModelInfo info,
                       std::shared_ptr<const Task> task, const data::Dataset& train,
                       std::uint64_t seed)
    : info_(std::move(info)),
      task_(std::move(task)),
      head_(nn::find_classifier(*network)),
      shuffled_(in_random_order(train, seed)) {
  views_.emplace_back(cut_in_session(network, info_.preprocessing), shuffled_);
}

double SolvedHead::try_on_sample(
    const std::function<void(std::int64_t, std::int64_t)>& on_progress) {
  const std::int64_t images =
      std::min(shuffled_.size(), std::clamp(kTrialImagesForAClass * std::ssize(info_.classes),
                                            kLeastTrialImages, kMostImagesLeftOut));
  for (std::int64_t i = 0; i < images; ++i) {
    views_[0].batch({i});
    if (on_progress) on_progress(i + 1, images);
  }
  const data::Batch sample = views_[0].batch(first_indices(images));
  return solve(sample.images, sample.labels);
}

void SolvedHead::follow(const Recipe& recipe, const EpochLength& epoch, data::Shard shard) {
  recipe_ = &recipe;
  epoch_ = &epoch;
  data::LoaderOptions batching{.batch_size = recipe.batch_size,
                               .even_batches = recipe.even_batches};
  whole_batches_.emplace(shuffled_, batching);
  batching.shard = shard;
  own_shards_.emplace(shuffled_, batching);
}

std::int64_t SolvedHead::most_steps() const {
  if (recipe_->augment == data::Augment::None) return epoch_->pass_steps;
  const std::int64_t row_bytes =
      kCopiesOfFeatures * head_.weight().size(1) * std::int64_t{sizeof(float)};
  return std::max(epoch_->pass_steps, recipe_->cache_bytes / (row_bytes * recipe_->batch_size));
}

data::Batch SolvedHead::features_of(std::int64_t step, data::Loader& order) {
  const auto [view, batch] = epoch_->place(0, step);
  while (std::ssize(views_) <= view)
    views_.push_back(
        FeatureCache::of_view(views_[0].cut(), shuffled_, *recipe_, std::ssize(views_)));
  return views_[view].batch(order.planned_indices(0, batch));
}

void SolvedHead::plan_epoch(EpochPlan& plan) {
  plan.layers = plan.trained_part = &head_;
  plan.batches = [this](std::int64_t step) { return features_of(step, *own_shards_); };
}

void SolvedHead::before_scoring(nn::Module& /*network*/) {
  std::vector<Tensor> features, labels;
  for (std::int64_t step = 0; step < epoch_->steps; ++step) {
    const data::Batch batch = features_of(step, *whole_batches_);
    features.push_back(batch.images);
    labels.push_back(batch.labels);
  }
  const Tensor rows = cat(std::exchange(features, {}));
  solve(rows, cat(labels));
}

double SolvedHead::solve(const Tensor& features, const Tensor& labels) {
  const MixedPrecision in_float32(false);
  const Tensor targets = head_targets(labels, info_);
  // Leaving a row out says nothing while another view of its image stays in.
  const std::int64_t images = std::min(features.size(0), shuffled_.size());
  const auto sample = [&](const Tensor& rows) {
    return slice(rows, 0, 0, std::min(images, kMostImagesLeftOut));
  };
  const std::int64_t width = features.size(1);
  const auto from = [&](std::int64_t first, const Tensor& rows) {
    return slice(rows, 1, first, width);
  };

  // Photos are often told apart better by the late features alone.
  std::int64_t first = 0;
  LeaveOneOut best = leave_one_out(sample(features), sample(targets));
  if (const std::int64_t late = nn::model_traits(info_.architecture).late_features; late > 0) {
    const LeaveOneOut other = leave_one_out(from(width - late, sample(features)), sample(targets));
    if (other.unexplained < best.unexplained) {
      best = other;
      first = width - late;
    }
  }
  Link link;
  link.fit(best.predictions, sample(labels), *task_, info_);

  const NoGrad no_grad;
  // The views of an image together weigh as much as one would.
  const double views = static_cast<double>(features.size(0)) / static_cast<double>(images);
  const LinearFit fit = fit_ridge(from(first, features), targets, views * best.penalty);
  head_.weight().zero_();
  from(first, head_.weight()).copy_(exp(link.log_gain) * fit.weight);
  head_.bias().copy_(link(fit.bias));
  return best.unexplained;
}

}  // namespace linnet::training
