#pragma once

#include <linnet/history.h>

#include <string>
#include <vector>

namespace linnet::training {

/// The bytes of a TensorBoard event file, with the scalars of each epoch. Those of more epochs
/// start with those of fewer. `start_time` is in seconds since 1970.
std::string tensorboard_events(const std::vector<EpochReport>& epochs, double start_time);

}  // namespace linnet::training
