#pragma once

#include <vector>

#include "deploy/src/step.h"

// The steps of convolutions and linear layers. A depthwise convolution and its neighbours form a
// chain, which runs a band of lines at a time, so that the wide values between them stay in cache.
namespace linnet::deploy {

/// Layer `first`, and those after it that are best run with it.
std::vector<int> chain_from(const Nodes& nodes, int first, const std::vector<int>& readers,
                            int threads);

Step layers_step(const Nodes& nodes, const std::vector<int>& chain, Slot input, Slot output);

}  // namespace linnet::deploy
