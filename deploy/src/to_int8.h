#pragma once

#include <set>

#include "deploy/src/calibrate.h"

namespace linnet::deploy {

/// The graph with `layers` in int8, and with them the pools, sums and gates that lie between.
Graph to_int8(const Nodes& nodes, const std::set<int>& layers,
              const std::vector<ValueRange>& ranges, const std::vector<Tensor>& channel_means);

}  // namespace linnet::deploy
