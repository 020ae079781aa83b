// Finds near copies. Frames from a fixed camera differ less than a photo does from its own JPEG, so
// no fixed threshold tells copies from look-alikes. Instead, copies are recognised by being far
// nearer to each other than to the next image.
#include "vision/data/src/copies.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/internal/parallel.h"
#include "vision/data/src/disjoint_sets.h"
#include "vision/data/src/related.h"
#include "vision/data/src/sketch_search.h"

namespace linnet::data {
namespace {

constexpr int kNeighbours = 16;  ///< This limits an image to 15 near copies.
constexpr float kGap = 2.5;

using StatsList = std::vector<const ImageStats*>;

struct Neighbour {
  float distance = HUGE_VALF;
  std::int32_t index = -1;
};
/// An image's neighbours, the nearest first.
using Neighbours = std::array<Neighbour, kNeighbours>;

/// Returns each image's approximate nearest neighbours, from among the images that lie within a few
/// places of it in the order of any hash.
std::vector<Neighbours> nearest_neighbours(const StatsList& image_stats) {
  const std::int64_t count = std::ssize(image_stats);
  std::vector<const Sketch*> sketches;
  for (const ImageStats* stats : image_stats) sketches.push_back(&stats->sketch);
  const SketchSearch search(sketches);
  const std::int64_t window = search.window();
  std::vector<Neighbours> nearest(count);
  for (int hash = 0; hash < SketchSearch::kOrders; ++hash) {
    const std::vector<std::int32_t> order = search.order(hash);
    parallel_for(count, 256, [&](Range range) {
      for (std::int64_t at = range.begin; at < range.end; ++at) {
        Neighbours& own = nearest[order[at]];
        const std::int64_t end = std::min(count, at + window + 1);
        for (std::int64_t beside = std::max<std::int64_t>(0, at - window); beside < end; ++beside) {
          const std::int32_t other = order[beside];
          if (beside == at) continue;
          const float apart = distance(image_stats[order[at]]->sketch, image_stats[other]->sketch);
          if (apart >= own.back().distance || std::ranges::count(own, other, &Neighbour::index)) {
            continue;
          }
          own.back() = {apart, other};
          std::rotate(
              std::ranges::upper_bound(own.begin(), own.end() - 1, apart, {}, &Neighbour::distance),
              own.end() - 1, own.end());
        }
      }
    });
  }
  return nearest;
}

/// Returns how much a cell typically differs from the mean of its four neighbours. Resizing changes
/// this fine detail most.
float roughness(const Sketch& sketch) {
  constexpr int side = Sketch::kSide;
  float square = 0;
  for (int y = 1; y < side - 1; ++y) {
    for (int x = 1; x < side - 1; ++x) {
      const std::int16_t* cell = &sketch.cells[y * side + x];
      const auto bump =
          static_cast<float>(4 * *cell - cell[-1] - cell[1] - cell[-side] - cell[side]);
      square += bump * bump;
    }
  }
  return sketch.step * std::sqrt(square) / (4 * (side - 2));
}

/// Returns whether compression and resizing could account for the distance `apart` between two
/// images.
bool could_be_copies(const ImageStats& first, const ImageStats& second, float apart) {
  // Without resizing there is only JPEG's error, which shrinks as a cell covers more pixels.
  const auto side = static_cast<float>(std::min(first.size.height, first.size.width));
  if (first.size == second.size && apart > 1.F + 8 * Sketch::kSide / side) return false;
  const Sketch& a = first.sketch;
  const Sketch& b = second.sketch;
  for (std::size_t i = 0; i < a.tint.size() && !first.grey && !second.grey; ++i) {
    if (std::abs(a.tint[i] - b.tint[i]) > 3 + 0.15F * a.contrast + 4 * Sketch::kSide / side)
      return false;
  }
  return std::abs(a.mean - b.mean) <= 1.5F + 0.03F * a.contrast &&
         apart < 0.04F * a.contrast + std::max(roughness(a), roughness(b));
}

/// Returns how far apart neighbours are in the most crowded quarter of the set. For frames of one
/// scene, that is the sensor's noise.
float crowd_distance(const std::vector<Neighbours>& nearest) {
  std::vector<float> farthest;
  farthest.reserve(nearest.size());
  for (const Neighbours& own : nearest) farthest.push_back(own.back().distance);
  const auto quartile = farthest.begin() + std::ssize(farthest) / 4;
  std::nth_element(farthest.begin(), quartile, farthest.end());
  return *quartile;
}

/// Groups near copies, and returns for each image the index of the first in its group.
std::vector<std::int64_t> near_copies(const StatsList& image_stats) {
  DisjointSets groups(std::ssize(image_stats));
  const std::vector<Neighbours> nearest = nearest_neighbours(image_stats);
  const float limit = crowd_distance(nearest) / 2;
  for (std::int64_t i = 0; i < std::ssize(image_stats); ++i) {
    const Neighbours& own = nearest[i];
    int copies = 0;
    for (int n = 0; n + 1 < kNeighbours && own[n + 1].index >= 0; ++n) {
      const auto [apart, other] = own[n];
      if (apart > limit || !could_be_copies(*image_stats[i], *image_stats[other], apart)) break;
      if (own[n + 1].distance > kGap * apart) copies = n + 1;
    }
    for (int n = 0; n < copies; ++n) groups.join(i, own[n].index);
  }
  std::vector<std::int64_t> first(image_stats.size());
  for (std::int64_t i = 0; i < std::ssize(first); ++i) first[i] = groups.first_of(i);
  return first;
}

void find_originals(SampleTable& samples) {
  // Sort by sketch, so that file names change nothing and exact copies are adjacent.
  std::vector<std::int64_t> used;
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    if (samples.items[i].split != Split::Unused && samples.image_stats[i].readable())
      used.push_back(i);
  }
  if (used.empty()) return;
  const auto sketch = [&](std::int64_t i) -> const Sketch& {
    return samples.image_stats[i].sketch;
  };
  std::ranges::stable_sort(used, {}, sketch);
  StatsList distinct;
  std::vector<std::int64_t> images;  // The index of one image for each entry of `distinct`.
  for (const std::int64_t i : used) {
    if (distinct.empty() || distinct.back()->sketch != sketch(i)) {
      distinct.push_back(&samples.image_stats[i]);
      images.push_back(i);
    }
    samples.items[i].original = std::ssize(distinct) - 1;
  }

  // A group of look-alikes that makes up most of its class is just how that class looks, and not
  // copies of one picture.
  const std::vector<std::int64_t> first = near_copies(distinct);
  std::vector<std::int64_t> in_group(distinct.size());
  std::vector<std::int64_t> in_class(samples.strata().size());
  for (std::size_t n = 0; n < distinct.size(); ++n) {
    ++in_group[first[n]];
    ++in_class[samples.items[images[n]].label];
  }
  for (const std::int64_t i : used) {
    std::int64_t& group = samples.items[i].original;
    const std::int64_t size = in_group[first[group]];
    const bool is_class =
        size > 3 && 2 * size > in_class[samples.items[images[first[group]]].label];
    group = images[is_class ? group : first[group]];
  }
}

}  // namespace

void group_copies(SampleTable& samples, bool with_related) {
  for (std::int64_t i = 0; i < samples.size(); ++i) samples.items[i].original = i;
  DisjointSets groups(samples.size());
  if (!samples.image_stats.empty()) find_originals(samples);
  if (!samples.image_stats.empty() && with_related) join_related(samples, groups);

  std::map<std::string, std::int64_t> first_named;
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    const std::string name = samples.all.group(i);
    // Every scan may have a blank slice, which shows nothing of its patient and so links no two.
    Item& item = samples.items[i];
    if (!name.empty() && with_related && item.content != samples.items[item.original].content &&
        samples.image_stats[i].sketch.contrast == 0) {
      item.original = i;
    }
    groups.join(i, item.original);
    if (!name.empty()) groups.join(i, first_named.emplace(name, i).first->second);
  }
  for (std::int64_t i = 0; i < samples.size(); ++i) samples.items[i].group = groups.first_of(i);
}

}  // namespace linnet::data
