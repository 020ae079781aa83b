#include "data/src/target_cues.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/internal/check.h"
#include "data/internal/names.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kMostSidedImages = 2000;
constexpr std::int64_t kMostSidedMasks = 64;
constexpr double kFewestSided = 12;  ///< Fewer boxes may keep to one side by chance.

std::vector<std::int64_t> spread_over_training(const Roster& roster, std::int64_t most) {
  const std::vector<std::int64_t> all = roster.on(Side::Train);
  std::vector<std::int64_t> chosen(std::min(most, std::ssize(all)));
  for (std::size_t n = 0; n < chosen.size(); ++n) chosen[n] = all[n * all.size() / chosen.size()];
  return chosen;
}

/// Measures that change sign under a flip: how much lighter the left is in each quarter, and the
/// centre's and the slant's leaning.
std::vector<double> asymmetries(const Glance& glance) {
  const Sketch& sketch = glance.sketch;
  constexpr int kSide = Sketch::kSide;
  std::vector<double> sums(10);
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide / 2; ++x) {
      const int lead = sketch.cells[y * kSide + x] - sketch.cells[y * kSide + kSide - 1 - x];
      sums[y / 4 * 2 + x / 4] += lead;
      sums[8] += lead * (kSide - 1 - 2 * x);
      sums[9] += lead * (kSide - 1 - 2 * x) * (kSide - 1 - 2 * y);
    }
  }
  return sums;
}

std::vector<double> colours(const Glance& glance) {
  const auto& [red, green, blue, grey] = glance.moments;
  return {grey[0], std::sqrt(std::max(0.0, grey[1] - grey[0] * grey[0])), red[0] - grey[0],
          green[0] - grey[0], blue[0] - grey[0]};
}

double correlation(const std::vector<double>& a, const std::vector<double>& b) {
  const auto covariance = [](const std::vector<double>& x, const std::vector<double>& y) {
    double sum_x = 0, sum_y = 0, sum_xy = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      sum_x += x[i] - x[0];
      sum_y += y[i] - y[0];
      sum_xy += (x[i] - x[0]) * (y[i] - y[0]);
    }
    return sum_xy - sum_x * sum_y / static_cast<double>(x.size());
  };
  const double scale = std::sqrt(covariance(a, a) * covariance(b, b));
  return scale > 0 ? covariance(a, b) / scale : 0;
}

/// For each target, whether it correlates with any of the measures by `least`, and by four standard
/// errors.
std::vector<bool> correlated_with(const Roster& roster,
                                  std::vector<double> (*measure_of)(const Glance&), double least) {
  const std::vector<std::int64_t> images = spread_over_training(roster, kMostSidedImages);
  std::vector<std::vector<double>> measures;
  for (const std::int64_t i : images) {
    const std::vector<double> own = measure_of(roster.glances[i]);
    measures.resize(own.size());
    for (std::size_t m = 0; m < own.size(); ++m) measures[m].push_back(own[m]);
  }
  least = std::max(least, 4 / std::sqrt(static_cast<double>(images.size())));
  std::vector<bool> found(roster.all.classes().size());
  std::vector<double> target(images.size());
  for (std::size_t c = 0; c < found.size(); ++c) {
    for (std::size_t n = 0; n < images.size(); ++n) target[n] = roster.all.values(images[n])[c];
    found[c] = std::ranges::any_of(measures, [&](const std::vector<double>& measure) {
      return std::abs(correlation(measure, target)) > least;
    });
  }
  return found;
}

/// Such as the two lungs: a class that keeps to the left, and one of like size to the right.
std::vector<bool> sided_classes(const Roster& roster) {
  const std::size_t classes = roster.all.classes().size();
  const bool has_masks = roster.all.target_kind() == TargetKind::Mask;
  // Pixels or boxes, left and right.
  std::vector<std::array<double, 2>> halves(has_masks ? kIgnoredPixel + 1 : classes);
  const std::vector<std::int64_t> images =
      spread_over_training(roster, has_masks ? kMostSidedMasks : kMostSidedImages);
  const Geometry coarse = Geometry({.size = 64, .resize = Resize::Squash}).of_mask();
  for (const std::int64_t i : images) {
    for (const BoundingBox& box : roster.all.boxes(i)) {
      const auto width = static_cast<double>(roster.glances[i].size.width);
      ++halves[box.label][box.left + box.right < width ? 0 : 1];
    }
    if (!has_masks) continue;
    const Image mask = prepare(roster.all.mask(i), coarse);
    for (std::int64_t at = 0; at < std::ssize(mask.values()); ++at) {
      ++halves[mask.values()[at]][2 * (at % mask.width()) / mask.width()];
    }
  }
  std::vector<bool> sided(classes);
  const std::size_t first = has_masks ? 1 : 0;  // After the background.
  for (std::size_t a = first; a < classes && images.size() >= 8; ++a) {
    for (std::size_t b = first; b < classes; ++b) {
      const double left = halves[a][0];
      const double right = halves[b][1];
      if (std::min(left, right) >= kFewestSided && left > 9 * halves[a][1] &&
          right > 9 * halves[b][0] && std::max(left, right) < 2 * std::min(left, right)) {
        sided[a] = sided[b] = true;
      }
    }
  }
  return sided;
}

/// Such as "turn left" beside "turn right".
bool has_mirrored_name(const std::string& name, const ClassIndex& classes) {
  for (const auto& [own, other] : {std::pair{"left", "right"}, {"right", "left"}}) {
    std::string text = lower_case(name);
    const std::size_t at = text.find(own);
    if (at != text.npos && classes.find(text.replace(at, std::strlen(own), other))) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> sided_targets(const Roster& roster) {
  const ClassIndex classes(roster.all.classes());
  const std::vector<bool> sided = is_spatial(roster.all.target_kind())
                                      ? sided_classes(roster)
                                      : correlated_with(roster, asymmetries, 0.4);
  std::vector<std::string> names;
  for (std::size_t c = 0; c < sided.size(); ++c) {
    if (sided[c] || has_mirrored_name(roster.all.classes()[c], classes))
      names.push_back(fmt::format("'{}'", roster.all.classes()[c]));
  }
  return names;
}

bool targets_follow_colour(const Roster& roster) {
  if (roster.has_labels() || is_spatial(roster.all.target_kind())) return false;
  return std::ranges::count(correlated_with(roster, colours, 0.6), true) > 0;
}

}  // namespace linnet::data
