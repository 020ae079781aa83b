#include <map>

#include "ops/kernels/tile/tile.h"

namespace linnet::kernels {

void Epilogue::expect_workers(int workers) {
  if (gather != Gather::Nothing) partials.assign(workers, {});
}

ChannelSums Epilogue::total() const {
  ChannelSums sums = {0, std::vector<double>(channels), std::vector<double>(channels)};
  std::map<std::int64_t, double> counts;  // So far, by first channel.
  for (const ChannelSums& part : partials) {
    if (part.count == 0) continue;
    const double before = counts[part.first_channel];
    counts[part.first_channel] += part.count;
    const double share = part.count / (before + part.count);
    double* const first = sums.first.data() + part.first_channel;
    double* const second = sums.second.data() + part.first_channel;
    for (std::size_t c = 0; c < part.first.size(); ++c) {
      if (gather == Gather::Moments) {
        merge_moments(first[c], second[c], before, share, part.first[c], part.second[c]);
      } else {
        first[c] += part.first[c];
        second[c] += part.second[c];
      }
    }
  }
  sums.count = counts[0];
  return sums;
}

}  // namespace linnet::kernels
