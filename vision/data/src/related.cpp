// Finds images of one scene by single-linkage clustering of their sketches, with a distance that
// ignores brightness, contrast and mirroring. A cluster is one scene if its links are far shorter
// than the link to any other image.
#include "vision/data/src/related.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "core/internal/parallel.h"
#include "vision/data/src/sketch_search.h"

namespace linnet::data {
namespace {

// Distances are between sketches of contrast 1, so unrelated images lie about 1.4 apart.
constexpr float kFar = 0.75F;  ///< Longer links all count as this long.

/// The conditions under which a cluster counts as one scene. A few images may be alike by chance,
/// so small clusters have stricter ones.
struct Standing {
  float longest_link;
  float gap;  ///< The least ratio of the link to the outside to the longest one inside.
};
constexpr Standing kOfFew = {0.15F, 4};
constexpr Standing kOfMany = {0.3F, 2.5F};
constexpr std::size_t kMany = 5;
constexpr std::int64_t kLeastPixels = 64;  ///< Smaller images are alike by chance.

/// A sketch as the sum and the difference of each cell and the one across from it. Mirroring the
/// image only negates the differences.
struct FoldedSketch {
  static constexpr int kHalf = Sketch::kCells / 2;

  explicit FoldedSketch(const Sketch& sketch) {
    constexpr int side = Sketch::kSide;
    for (int i = 0; i < kHalf; ++i) {
      const std::int16_t* const row = &sketch.cells[i / (side / 2) * side];
      const int x = i % (side / 2);
      sums[i] = static_cast<std::int16_t>((row[x] + row[side - 1 - x]) / 2);
      differences[i] = static_cast<std::int16_t>((row[x] - row[side - 1 - x]) / 2);
    }
    int square = 0;
    for (int i = 0; i < kHalf; ++i) square += sums[i] * sums[i] + differences[i] * differences[i];
    scale = 1 / std::sqrt(static_cast<float>(std::max(square, 1)));
  }

  /// Returns the distance to the other sketch, or to its mirror image if that is nearer.
  float distance_to(const FoldedSketch& other) const {
    int even = 0;
    int odd = 0;
    for (int i = 0; i < kHalf; ++i) {
      even += sums[i] * other.sums[i];
      odd += differences[i] * other.differences[i];
    }
    const double correlation = static_cast<double>(even + std::abs(odd)) * scale * other.scale;
    return static_cast<float>(std::sqrt(std::max(0.0, 2 - 2 * correlation)));
  }

  /// Returns a sketch to search by, which is the same for the image's mirror image and for any
  /// contrast.
  Sketch symmetric_part() const {
    Sketch part{.step = scale};
    constexpr int side = Sketch::kSide;
    for (int i = 0; i < kHalf; ++i) {
      const int x = i % (side / 2);
      part.cells[i / (side / 2) * side + x] = sums[i];
      part.cells[i / (side / 2) * side + side / 2 + x] =
          static_cast<std::int16_t>(std::abs(differences[i]));
    }
    return part;
  }

  std::array<std::int16_t, kHalf> sums;
  std::array<std::int16_t, kHalf> differences;
  float scale;
};

struct Link {
  float length;
  std::int32_t first;
  std::int32_t second;
};

SketchSearch search_among(const std::vector<FoldedSketch>& sketches) {
  std::vector<Sketch> parts;
  std::vector<const Sketch*> pointers;
  parts.reserve(sketches.size());
  pointers.reserve(sketches.size());
  for (const FoldedSketch& sketch : sketches)
    pointers.push_back(&parts.emplace_back(sketch.symmetric_part()));
  return SketchSearch(pointers);
}

/// Returns a minimum spanning forest of the links between neighbours in any hash's order, with the
/// shortest links first.
std::vector<Link> shortest_links(const std::vector<FoldedSketch>& sketches) {
  const SketchSearch search = search_among(sketches);
  const std::int64_t count = std::ssize(sketches);
  const std::int64_t window = search.window();
  std::vector<std::vector<Link>> forests(SketchSearch::kOrders);
  const auto keep_forest = [count](std::vector<Link>& links) {
    std::ranges::sort(
        links, {}, [](const Link& link) { return std::tie(link.length, link.first, link.second); });
    DisjointSets joined(count);
    std::vector<Link> forest;
    std::ranges::copy_if(links, std::back_inserter(forest),
                         [&](const Link& link) { return joined.join(link.first, link.second); });
    links = std::move(forest);
  };
  parallel_for(SketchSearch::kOrders, 1, [&](Range hashes) {
    for (std::int64_t hash = hashes.begin; hash < hashes.end; ++hash) {
      const std::vector<std::int32_t> order = search.order(static_cast<int>(hash));
      for (std::int64_t at = 0; at < count; ++at) {
        for (std::int64_t next = at + 1; next < std::min(count, at + window + 1); ++next) {
          const float length = sketches[order[at]].distance_to(sketches[order[next]]);
          if (length < kFar) forests[hash].push_back({length, order[at], order[next]});
        }
      }
      keep_forest(forests[hash]);
    }
  });
  std::vector<Link> links;
  for (const std::vector<Link>& forest : forests)
    links.insert(links.end(), forest.begin(), forest.end());
  keep_forest(links);
  return links;
}

struct Cluster {
  std::vector<std::int64_t> images;  ///< Indices in the sample table.
  float longest_link = 0;
  float link_outside = 0;
};

/// Tells the frames of one clip from those of a fixed camera, which look as much alike but are
/// separate examples. The latter make up most of their class, or have targets that vary.
class SceneJudge {
 public:
  SceneJudge(const SampleTable& samples, const std::vector<std::int64_t>& images)
      : samples_(samples) {
    for (const std::int64_t i : images) ++in_class_[samples.items[i].label];
    spread_ = spread_of(images);
  }

  bool is_one_scene(const std::vector<std::int64_t>& images) const {
    if (images.size() <= 3) return true;
    std::map<std::int64_t, std::size_t> labels;
    for (const std::int64_t i : images) ++labels[samples_.items[i].label];
    const auto [label, count] =
        *std::ranges::max_element(labels, {}, [](const auto& entry) { return entry.second; });
    if (2 * count > in_class_.at(label) || 10 * count < 9 * images.size()) return false;
    const std::vector<double> spread = spread_of(images);
    for (std::size_t c = 0; c < spread.size(); ++c) {
      if (10 * spread[c] > spread_[c]) return false;
    }
    return true;
  }

 private:
  /// Returns the variance of each regression target over these images. For other kinds of target
  /// the list is empty.
  std::vector<double> spread_of(const std::vector<std::int64_t>& images) const {
    if (samples_.all.target_kind() != TargetKind::Values) return {};
    std::vector<double> variances;
    const auto count = static_cast<double>(images.size());
    for (std::size_t c = 0; c < samples_.all.classes().size(); ++c) {
      double sum = 0;
      double squares = 0;
      for (const std::int64_t i : images) {
        const double value = samples_.all.values(i)[c] - samples_.all.values(images[0])[c];
        sum += value;
        squares += value * value;
      }
      variances.push_back((squares - sum * sum / count) / count);
    }
    return variances;
  }

  const SampleTable& samples_;
  std::map<std::int64_t, std::size_t> in_class_;
  std::vector<double> spread_;
};

struct Clustering {
  /// The clusters that are scenes, each before any larger one that contains it.
  std::vector<Cluster> scenes;
  /// For each image of the table, the distance to its nearest neighbour.
  std::vector<float> nearest_link;
};

Clustering find_scenes(const SampleTable& samples, const std::vector<std::int64_t>& images) {
  std::vector<FoldedSketch> sketches;
  std::vector<Cluster> clusters;
  sketches.reserve(images.size());
  clusters.reserve(images.size());
  for (const std::int64_t i : images) {
    sketches.emplace_back(samples.image_stats[i].sketch);
    clusters.push_back({{i}});
  }
  Clustering found{{}, std::vector<float>(samples.size())};
  const SceneJudge judge(samples, images);
  const auto close = [&](const Cluster& cluster, float link_outside) {
    if (cluster.images.size() == 1) found.nearest_link[cluster.images[0]] = link_outside;
    const Standing& needed = cluster.images.size() < kMany ? kOfFew : kOfMany;
    if (cluster.images.size() > 1 && cluster.longest_link <= needed.longest_link &&
        link_outside > needed.gap * cluster.longest_link && judge.is_one_scene(cluster.images)) {
      found.scenes.push_back({cluster.images, cluster.longest_link, link_outside});
    }
  };
  DisjointSets linked(std::ssize(images));
  for (const Link& link : shortest_links(sketches)) {
    Cluster first = std::exchange(clusters[linked.first_of(link.first)], {});
    Cluster second = std::exchange(clusters[linked.first_of(link.second)], {});
    close(first, link.length);
    close(second, link.length);
    if (first.images.size() < second.images.size()) std::swap(first, second);
    first.images.insert(first.images.end(), second.images.begin(), second.images.end());
    linked.join(link.first, link.second);
    clusters[linked.first_of(link.first)] = {std::move(first.images), link.length};
  }
  for (const Cluster& cluster : clusters) close(cluster, kFar);
  return found;
}

/// Estimates the sensor's noise in levels, as the distance within which a quarter of the images
/// have a neighbour without being in any scene. Under a fixed camera, even two frames with a defect
/// in the same place are no nearer than that.
float noise_level(const SampleTable& samples, const std::vector<std::int64_t>& images,
                  const Clustering& found) {
  std::vector<bool> is_in_scene(samples.size());
  for (const Cluster& scene : found.scenes) {
    for (const std::int64_t i : scene.images) is_in_scene[i] = true;
  }
  std::vector<float> levels;
  levels.reserve(images.size());
  for (const std::int64_t i : images) {
    levels.push_back(is_in_scene[i]
                         ? HUGE_VALF
                         : found.nearest_link[i] * samples.image_stats[i].sketch.contrast);
  }
  const auto quartile = levels.begin() + std::ssize(levels) / 4;
  std::ranges::nth_element(levels, quartile);
  return *quartile;
}

}  // namespace

void join_related(SampleTable& samples, DisjointSets& groups) {
  std::vector<std::int64_t> images;
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    const ImageStats& stats = samples.image_stats[i];
    const bool has_shape =
        stats.sketch.contrast > 0 && stats.size.height * stats.size.width >= kLeastPixels;
    if (samples.items[i].split != Split::Unused && has_shape) images.push_back(i);
  }
  if (images.empty()) return;
  // Sort by sketch, so that file names change nothing.
  std::ranges::stable_sort(
      images, {}, [&](std::int64_t i) -> const Sketch& { return samples.image_stats[i].sketch; });
  const Clustering found = find_scenes(samples, images);
  const float noise = noise_level(samples, images, found);
  for (const std::int64_t i : images) samples.items[i].clearance = found.nearest_link[i];
  for (const auto& [members, longest_link, link_outside] : found.scenes) {
    if (2 * longest_link * samples.image_stats[members[0]].sketch.contrast > noise) continue;
    for (const std::int64_t i : members) {
      groups.join(i, members[0]);
      samples.items[i].clearance = link_outside;
    }
  }
}

}  // namespace linnet::data
