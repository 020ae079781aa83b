#pragma once

#include <linnet/loader.h>

namespace linnet::data {

/// Returns the indices that these options load in one epoch, checked to be within the dataset.
std::vector<std::int64_t> epoch_order(const Dataset& dataset, const LoaderOptions& options,
                                      std::int64_t epoch);

}  // namespace linnet::data
