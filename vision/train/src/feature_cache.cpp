#include "vision/train/internal/feature_cache.h"

#include <linnet/arithmetic.h>
#include <linnet/autograd.h>
#include <linnet/mixed_precision.h>
#include <linnet/models.h>

#include <algorithm>

#include <linnet/indexing.h>
#include <linnet/view.h>
#include "core/internal/strides.h"
#include "nn/internal/call_interceptor.h"
#include "vision/model/internal/inference.h"
#include "vision/train/internal/network.h"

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
  options.even_batches = false;
  return options;
}

bool ends_in_classifier(nn::Module& network, const data::Dataset& dataset) {
  data::Loader loader(dataset, {.batch_size = 2});
  const Tensor images = loader.begin()->images;
  // Features that need a gradient then depend on the classifier's own weights.
  const TrainingMode frozen(network, &nn::find_classifier(network), {}, {.freeze_backbone = true});
  ClassifierStandIn stand_in(network);
  const Tensor logits = network(as_inputs_of(network, {images})[0]);
  if (stand_in.inputs.size() != 1) return false;
  const Tensor& features = stand_in.inputs[0];
  const Tensor expected = stand_in.output_for(features);
  return features.dim() == 2 && features.size(0) == images.size(0) && !features.requires_grad() &&
         logits.shape() == expected.shape() &&
         logits.to_vector<double>() == expected.to_vector<double>();
}

}  // namespace

std::optional<Cut> cut_at_classifier(const std::shared_ptr<nn::Module>& network,
                                     const data::Dataset& dataset) {
  if (!ends_in_classifier(*network, dataset)) return {};
  const auto classifier_input = [network](const Tensor& images) {
    ClassifierStandIn stand_in(*network);
    (*network)(images);
    return stand_in.inputs.at(0);
  };
  return Cut{*network, classifier_input, {network, &nn::find_classifier(*network)}};
}

FeatureCache::FeatureCache(Cut cut, const data::Dataset& dataset, data::LoaderOptions options,
                           std::int64_t epoch)
    : cut_(std::move(cut)),
      dataset_(dataset),
      chunk_size_(evaluation_batch_size(dataset.preprocessing().size)),
      loader_(dataset, with_batch_size(std::move(options), chunk_size_)),
      epoch_(epoch),
      features_(dataset.size()) {}

bool FeatureCache::is_readable(std::int64_t index) {
  if (features_[index]) return features_[index]->defined();
  const NoGrad no_grad;
  const std::int64_t chunk = std::min(index / chunk_size_, chunks() - 1);
  loader_.seek(epoch_, chunk);
  // Where nothing in the chunk can be read, the loader goes on to another.
  if (const auto loaded = loader_.begin(); loaded != loader_.end()) {
    const MixedPrecision as_in_scoring(false);
    cut_.network.eval();
    // A copy, since they may be a view of something larger.
    const Tensor rows = cut_.features(as_inputs_of(cut_.network, {loaded->images})[0]).clone();
    for (std::int64_t row = 0; row < rows.size(0); ++row) {
      features_[loader_.indices()[row]] = slice(rows, 0, row, row + 1);
    }
  }
  for (const std::int64_t each : loader_.planned_indices(epoch_, chunk)) {
    if (!features_[each]) features_[each].emplace();
  }
  return features_[index]->defined();
}

data::Batch FeatureCache::batch(std::vector<std::int64_t> indices) {
  // A rank's shard may be empty, and still needs the features' shape.
  if (indices.empty()) return {slice(batch({0}).images, 0, 0, 0), dataset_.targets(indices)};
  std::vector<Tensor> rows;
  for (std::int64_t& index : indices) {
    while (!is_readable(index)) index = (index + 1) % dataset_.size();
    rows.push_back(*features_[index]);
  }
  return {cat(rows), dataset_.targets(indices)};
}

std::vector<std::int64_t> FeatureCache::readable_in(std::int64_t chunk) {
  std::vector<std::int64_t> indices = loader_.planned_indices(epoch_, chunk);
  std::erase_if(indices, [&](std::int64_t index) { return !is_readable(index); });
  return indices;
}

}  // namespace linnet::training
