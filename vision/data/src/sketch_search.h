#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "vision/data/src/image_stats.h"

// Finds similar images without comparing all pairs: similar sketches get similar hashes, and so lie
// near each other in the order of some hash.
namespace linnet::data {

class SketchSearch {
 public:
  static constexpr int kOrders = 12;

  explicit SketchSearch(const std::vector<const Sketch*>& sketches);

  /// Returns the indices of the sketches, sorted by one of the hashes.
  std::vector<std::int32_t> order(int hash) const;
  /// Returns how many places to look in each direction of an order. Small sets can afford more.
  std::int64_t window() const {
    return std::clamp<std::int64_t>(100'000 / std::ssize(hashes_), 5, 24);
  }

 private:
  std::vector<std::array<std::uint32_t, kOrders>> hashes_;
};

}  // namespace linnet::data
