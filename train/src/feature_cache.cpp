#include "train/internal/feature_cache.h"

#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/mixed_precision.h>
#include <linnet/models.h>

#include <algorithm>

#include <linnet/indexing.h>
#include <linnet/view.h>
#include "core/internal/strides.h"
#include "inference/internal/inference.h"
#include "nn/internal/call_interceptor.h"
#include "train/internal/network.h"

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

data::LoaderOptions with_batch_size(data::LoaderOptions options, std::int64_t batch_size) {
  options.batch_size = batch_size;
  return options;
}

}  // namespace

bool FeatureCache::suits(nn::Module& network, const data::Dataset& dataset) {
  data::Loader loader(dataset, {.batch_size = 2});
  const Tensor images = loader.begin()->images;
  // Features that need a gradient then depend on the classifier's own weights.
  const TrainingMode frozen(network, &nn::find_classifier(network), {}, {.freeze_backbone = true});
  ClassifierStandIn stand_in(network);
  const Tensor logits = network(as_input_of(network, images));
  if (stand_in.inputs.size() != 1) return false;
  const Tensor& features = stand_in.inputs[0];
  const Tensor expected = stand_in.output_for(features);
  return features.dim() == 2 && features.size(0) == images.size(0) && !features.requires_grad() &&
         logits.shape() == expected.shape() &&
         logits.to_vector<double>() == expected.to_vector<double>();
}

FeatureCache::FeatureCache(nn::Module& network, const data::Dataset& dataset,
                           data::LoaderOptions options, std::int64_t epoch)
    : network_(network),
      dataset_(dataset),
      chunk_size_(evaluation_batch_size(dataset.preprocessing().size)),
      loader_(dataset, with_batch_size(std::move(options), chunk_size_)),
      epoch_(epoch),
      states_(dataset.size()) {
  const Tensor& weight = nn::find_classifier(network).weight();
  features_ = empty({dataset.size(), weight.size(1)}, weight.dtype());
}

bool FeatureCache::is_readable(std::int64_t index) {
  if (states_[index] != State::Unknown) return states_[index] == State::Kept;
  const NoGrad no_grad;
  const std::int64_t chunk = std::min(index / chunk_size_, chunks() - 1);
  loader_.seek(epoch_, chunk);
  // Where nothing in the chunk can be read, the loader goes on to another.
  if (const auto loaded = loader_.begin(); loaded != loader_.end()) {
    const MixedPrecision as_in_scoring(false);
    ClassifierStandIn stand_in(network_);
    network_.eval();
    network_(as_input_of(network_, loaded->images));
    const Tensor& rows = stand_in.inputs.at(0);
    for (std::int64_t row = 0; row < rows.size(0); ++row) {
      features_[loader_.indices()[row]].copy_(rows[row]);
      states_[loader_.indices()[row]] = State::Kept;
    }
  }
  for (const std::int64_t each : loader_.planned_indices(epoch_, chunk)) {
    if (states_[each] == State::Unknown) states_[each] = State::Unreadable;
  }
  return states_[index] == State::Kept;
}

data::Batch FeatureCache::batch(std::vector<std::int64_t> indices) {
  for (std::int64_t& index : indices) {
    while (!is_readable(index)) index = (index + 1) % dataset_.size();
  }
  return {index_select(features_, 0, from_vector(indices)), dataset_.targets(indices)};
}

std::vector<std::int64_t> FeatureCache::readable_in(std::int64_t chunk) {
  std::vector<std::int64_t> indices = loader_.planned_indices(epoch_, chunk);
  std::erase_if(indices, [&](std::int64_t index) { return !is_readable(index); });
  return indices;
}

}  // namespace linnet::training
