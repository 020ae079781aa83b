#pragma once

#include <linnet/encoder_decoder.h>
#include <linnet/session.h>
#include <linnet/task.h>

#include <array>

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

/// Scores a frozen backbone by a linear map from each cell of its coarse maps to the task's
/// `coverage` of that cell. The task, the info and the images must outlive it.
class LinearProbe {
 public:
  LinearProbe(nn::Backbone& backbone, const Task& task, const ModelInfo& info,
              const data::Dataset& images, std::uint64_t seed);

  /// Fits the map on each half of this many images, and returns the share of the coverage's
  /// variance that is left unexplained on the other half. Images of an earlier call are not run
  /// again.
  double error_on(std::int64_t images,
                  const std::function<void(std::int64_t, std::int64_t)>& on_progress);

 private:
  const Task& task_;
  const ModelInfo& info_;
  deploy::Session session_;
  data::Loader loader_;
  std::int64_t batches_run_ = 0;
  // Each tensor is a batch's [cells, channels] or [cells, classes]. Batches alternate between
  // halves.
  std::array<std::vector<Tensor>, 2> features_, targets_;
};

}  // namespace linnet::training
