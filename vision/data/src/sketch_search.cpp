#include "vision/data/src/sketch_search.h"

#include <linnet/random.h>

#include "core/internal/parallel.h"

namespace linnet::data {

// A bit of a hash compares two blocks of cells, after the mean of all sketches is taken off, so
// that a shared background does not decide it.
SketchSearch::SketchSearch(const std::vector<const Sketch*>& sketches) : hashes_(sketches.size()) {
  constexpr int kBlocks = Sketch::kCells / 4;
  const auto blocks_of = [](const Sketch& sketch) {
    std::array<float, kBlocks> blocks = {};
    for (int i = 0; i < Sketch::kCells; ++i) {
      const int block = i / Sketch::kSide / 2 * (Sketch::kSide / 2) + i % Sketch::kSide / 2;
      blocks[block] += sketch.step * static_cast<float>(sketch.cells[i]);
    }
    return blocks;
  };
  std::array<float, kBlocks> mean = {};
  for (const Sketch* sketch : sketches) {
    const auto blocks = blocks_of(*sketch);
    for (int i = 0; i < kBlocks; ++i) mean[i] += blocks[i] / static_cast<float>(sketches.size());
  }
  std::array<std::array<std::int64_t, 2>, kOrders * 32> pairs;
  Generator generator(0);
  for (auto& pair : pairs) pair = {generator.below(kBlocks), generator.below(kBlocks)};

  parallel_for(std::ssize(sketches), 256, [&](Range range) {
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      auto blocks = blocks_of(*sketches[i]);
      for (int block = 0; block < kBlocks; ++block) blocks[block] -= mean[block];
      for (std::size_t bit = 0; bit < pairs.size(); ++bit) {
        std::uint32_t& hash = hashes_[i][bit / 32];
        hash = 2 * hash + (blocks[pairs[bit][0]] > blocks[pairs[bit][1]] ? 1 : 0);
      }
    }
  });
}

std::vector<std::int32_t> SketchSearch::order(int hash) const {
  std::vector<std::pair<std::uint32_t, std::int32_t>> keyed(hashes_.size());
  for (std::int32_t i = 0; i < std::ssize(keyed); ++i) keyed[i] = {hashes_[i][hash], i};
  std::sort(keyed.begin(), keyed.end());
  std::vector<std::int32_t> indices(keyed.size());
  std::ranges::transform(keyed, indices.begin(), [](const auto& entry) { return entry.second; });
  return indices;
}

}  // namespace linnet::data
