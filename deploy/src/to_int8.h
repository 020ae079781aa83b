#pragma once

#include <set>

#include "deploy/src/calibrate.h"

namespace linnet::deploy {

/// The graph with the `chosen` layers in int8. Any other chosen node is in int8 if it lies between
/// two of those.
Graph to_int8(const Nodes& nodes, const std::set<int>& chosen, const std::vector<Observation>& seen,
              Calibration calibration);

}  // namespace linnet::deploy
