#include "ops/src/kernels/tile.h"

namespace linnet::kernels {
namespace {

ChannelSums no_sums(std::int64_t channels) {
  return {0, std::vector<double>(channels), std::vector<double>(channels)};
}

}  // namespace

void Sink::expect_workers(int workers) {
  if (gather != Gather::Nothing) partials.assign(workers, no_sums(channels));
}

ChannelSums Sink::total() const {
  ChannelSums sums = no_sums(channels);
  for (const ChannelSums& part : partials) {
    if (part.count == 0) continue;
    const double share = part.count / (sums.count + part.count);
    for (std::int64_t c = 0; c < channels; ++c) {
      if (gather == Gather::Moments) {
        merge_moments(sums.first[c], sums.second[c], sums.count, share, part.first[c],
                      part.second[c]);
      } else {
        sums.first[c] += part.first[c];
        sums.second[c] += part.second[c];
      }
    }
    sums.count += part.count;
  }
  return sums;
}

}  // namespace linnet::kernels
