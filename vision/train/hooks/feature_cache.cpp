#include "vision/train/hooks/feature_cache.h"

#include <linnet/autograd.h>
#include <linnet/indexing.h>
#include <linnet/mixed_precision.h>
#include <linnet/view.h>

#include <algorithm>

#include "vision/model/internal/inference.h"
#include "vision/train/internal/scoring.h"

namespace linnet::training {
namespace {

data::LoaderOptions for_chunks(data::LoaderOptions options, std::int64_t chunk_size) {
  options.batch_size = chunk_size;
  options.background_threads = 0;  // Chunks are asked for in any order.
  return options;
}

}  // namespace

FeatureCache::FeatureCache(Cut cut, const data::Dataset& dataset, data::LoaderOptions options,
                           std::int64_t epoch)
    : cut_(std::move(cut)),
      images_(dataset.size()),
      chunk_size_(evaluation_batch_size(dataset.preprocessing().size)),
      loader_(dataset, for_chunks(std::move(options), chunk_size_)),
      epoch_(epoch),
      chunks_(loader_.size()) {}

FeatureCache FeatureCache::of_view(Cut cut, const data::Dataset& dataset, const Recipe& recipe,
                                   std::int64_t view) {
  return {std::move(cut),
          dataset,
          {.augment = view == 0 ? data::Augment::None : recipe.augment,
           .seed = recipe.seed,
           .alternate_flips = recipe.alternate_flips,
           .shifts = recipe.shifts},
          view};
}

const data::Batch& FeatureCache::chunk(std::int64_t number) {
  std::optional<data::Batch>& kept = chunks_.at(number);
  if (kept) return *kept;
  data::Batch batch = loader_.load(epoch_, number);
  if (batch.images.defined()) {
    const NoGrad no_grad;
    const MixedPrecision as_in_scoring(false);
    cut_.network.eval();
    // A copy, since they may be a view of something larger.
    batch.images = cut_.features(as_inputs_of(cut_.network, {batch.images})[0]).clone();
  }
  return kept.emplace(std::move(batch));
}

data::Batch FeatureCache::batch(const std::vector<std::int64_t>& indices) {
  data::Batch result;
  std::vector<std::pair<const data::Batch*, std::int64_t>> rows;
  // A rank's shard may be empty, and still needs the shapes of a row.
  for (std::int64_t index : indices.empty() ? std::vector<std::int64_t>{0} : indices) {
    for (;; index = (index + 1) % images_) {
      const data::Batch& from = chunk(std::min(index / chunk_size_, loader_.size() - 1));
      const auto found = std::ranges::lower_bound(from.indices, index);
      if (found != from.indices.end() && *found == index) {
        rows.emplace_back(&from, found - from.indices.begin());
        break;
      }
      result.skipped.insert(result.skipped.end(), from.skipped.begin(), from.skipped.end());
    }
    if (!indices.empty()) result.indices.push_back(index);
  }
  const auto gathered = [&](const auto& tensor_of) {
    std::vector<Tensor> parts;
    parts.reserve(rows.size());
    for (const auto& [from, row] : rows) parts.push_back(slice(tensor_of(*from), 0, row, row + 1));
    return slice(join_batches(parts), 0, 0, std::ssize(indices));
  };
  result.images = gathered([](const data::Batch& from) { return from.images; });
  const data::Batch& first = *rows[0].first;
  for (const auto& entry : first.targets) {
    result.targets[entry.first] =
        gathered([&](const data::Batch& from) { return from.targets.at(entry.first); });
    if (entry.second.is_same(first.labels)) result.labels = result.targets[entry.first];
  }
  return result;
}

void FeatureCache::score_in(EpochPlan& plan) {
  plan.validation_layers = &rest();
  plan.validation_batches = [this](std::int64_t number) { return chunk(number); };
}

}  // namespace linnet::training
