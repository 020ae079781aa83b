#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace linnet::data {

/// Union-find over the numbers from 0. Each set is known by its lowest member.
class DisjointSets {
 public:
  explicit DisjointSets(std::int64_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::int64_t first_of(std::int64_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  /// Joins the sets of `a` and `b`, and returns whether they were separate.
  bool join(std::int64_t a, std::int64_t b) {
    const auto [low, high] = std::minmax({first_of(a), first_of(b)});
    parents_[high] = low;
    return low != high;
  }

 private:
  std::vector<std::int64_t> parents_;
};

}  // namespace linnet::data
