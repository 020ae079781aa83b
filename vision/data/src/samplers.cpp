#include "vision/data/src/samplers.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"

namespace linnet::data {
namespace {

// This is mixed into the seed, so that the order is independent of the loader's other draws and of
// dropout's.
constexpr std::uint64_t kOrderStream = 0x6F72646572000000;

void shuffle_indices(std::vector<std::int64_t>& indices, Generator& generator) {
  for (std::int64_t i = std::ssize(indices) - 1; i > 0; --i) {
    std::swap(indices[i], indices[generator.below(i + 1)]);
  }
}

/// Returns one epoch's indices with the classes taking turns. Each class goes through all of its
/// images before it repeats one.
std::vector<std::int64_t> balanced_indices(const Dataset& dataset, Generator& generator) {
  if (dataset.target_kind() != TargetKind::Label) {
    fail("Loader: --balance needs one class for each image, not tags, numbers, masks or boxes");
  }
  if (dataset.size() == 0) return {};
  std::vector<std::vector<std::int64_t>> members(dataset.classes().size());
  for (std::int64_t i = 0; i < dataset.size(); ++i) members[dataset.label(i)].push_back(i);
  std::erase_if(members, [](const auto& indices) { return indices.empty(); });
  for (std::vector<std::int64_t>& indices : members) shuffle_indices(indices, generator);

  const std::int64_t classes = std::ssize(members);
  const std::int64_t first = generator.below(classes);
  std::vector<std::int64_t> order(dataset.size());
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const std::vector<std::int64_t>& indices = members[(first + i) % classes];
    order[i] = indices[i / classes % std::ssize(indices)];
  }
  shuffle_indices(order, generator);
  return order;
}

}  // namespace

Sampler balanced_sampler() { return balanced_indices; }

Sampler weighted_sampler(std::vector<double> weights, std::optional<std::int64_t> count) {
  if (count && *count < 1) fail("weighted_sampler: count must be positive, not {}", *count);
  double total = 0;
  for (double& weight : weights) {
    if (!(weight >= 0)) fail("weighted_sampler: a weight is {}, but must be 0 or more", weight);
    weight = total += weight;
  }
  if (!std::isnormal(total)) {
    fail("weighted_sampler: the weights sum to {}, which must be positive and finite", total);
  }
  return [sums = std::move(weights), count](const Dataset& dataset, Generator& generator) {
    if (std::ssize(sums) != dataset.size()) {
      fail("weighted_sampler: {} weights, but {} samples", sums.size(), dataset.size());
    }
    std::vector<std::int64_t> order(count.value_or(dataset.size()));
    for (std::int64_t& index : order) {
      // The draw is above 0 and at most the total, so it never meets a weight of zero.
      index =
          std::ranges::lower_bound(sums, (1 - generator.uniform()) * sums.back()) - sums.begin();
    }
    return order;
  };
}

std::vector<std::int64_t> epoch_order(const Dataset& dataset, const LoaderOptions& options,
                                      std::int64_t epoch) {
  Generator generator(options.seed.value_or(0) ^ kOrderStream, epoch);
  if (!options.sampler) {
    std::vector<std::int64_t> order(dataset.size());
    std::iota(order.begin(), order.end(), 0);
    if (options.shuffle) shuffle_indices(order, generator);
    return order;
  }
  std::vector<std::int64_t> order = options.sampler(dataset, generator);
  if (order.empty() && dataset.size() > 0) fail("Loader: the sampler gave no index");
  for (const std::int64_t index : order) {
    if (index >= 0 && index < dataset.size()) continue;
    fail("Loader: the sampler gave index {}, which is outside a dataset of {} images", index,
         dataset.size());
  }
  return order;
}

}  // namespace linnet::data
