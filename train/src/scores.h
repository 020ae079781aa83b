#pragma once

#include <linnet/evaluation.h>
#include <linnet/loader.h>

#include <cstdint>
#include <vector>

#include "train/src/distributed/team.h"

// The two halves of `evaluate`, between which the ranks pool their results.
namespace linnet::training {

struct ImageScore {
  std::int64_t index = 0;  ///< In the dataset.
  std::int64_t predicted = 0;
  double probability = 0;  ///< Of the predicted class.
  double loss = 0;
};

struct Scores {
  std::vector<ImageScore> images = {};
  std::vector<data::Skipped> skipped = {};
};

/// Scores one shard of the dataset. Shards are made of whole batches, so they change no result.
Scores score(nn::Module& network, const data::Dataset& dataset, data::Shard shard,
             const EvaluateOptions& options);

/// Sums up the scores of all ranks.
Evaluation tally(const distributed::Team& team, const data::Dataset& dataset, const Scores& mine);

}  // namespace linnet::training
