#pragma once

#include <linnet/encoder_decoder.h>
#include <linnet/task.h>

#include "vision/train/hooks/feature_cache.h"

// The feature maps of a built-in network's frozen backbone, on which only its decoder trains.
namespace linnet::training {

/// How precisely maps are computed and kept.
enum class MapDetail {
  Exact,    ///< In float32, as the saved model will give them.
  Rounded,  ///< With integer products, and in a byte for each value. A decoder trains as well on
            ///< those.
};

/// Returns the cut between the backbone, which runs in a session, and the decoder. An image's
/// features are the maps that the decoder reads, in one row.
Cut cut_at_decoder(nn::EncoderDecoder& network, const data::Preprocessing& input, MapDetail detail);
/// Returns the length of that row.
std::int64_t values_in_maps(nn::EncoderDecoder& network, const data::Preprocessing& input);

/// Fits a linear map from each cell of the backbone's coarse maps to the task's `coverage` on some
/// of the images, and returns the share of its variance that is left unexplained on others.
double try_maps_on_sample(nn::Backbone& backbone, const Task& task, const ModelInfo& info,
                          const data::Dataset& images, std::uint64_t seed,
                          const std::function<void(std::int64_t, std::int64_t)>& on_progress);

}  // namespace linnet::training
