// Each image of a sample is classified by its nearest neighbour, as it is and then flipped.
#include "data/src/mirrors.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <map>
#include <numbers>
#include <set>

#include "core/internal/check.h"
#include "data/src/each_image.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kMirrorSample = 1200;
constexpr std::int64_t kFewestOfAClass = 6;
constexpr std::int64_t kMostOfAClass = 150;

using ClassPair = std::pair<std::int64_t, std::int64_t>;

/// Where an object is may give its class, or else its shape, wherever it is.
enum class View { InPlace, Centred };

Sketch view_of(const Sketch& sketch, View view, bool flip) {
  constexpr int side = Sketch::kSide;
  constexpr float turn = 2 * std::numbers::pi_v<float> / side;
  const auto cell = [&](int y, int x) {
    x = (x + side) % side;
    return static_cast<float>(sketch.cells[(y + side) % side * side + (flip ? side - 1 - x : x)]);
  };
  // The centre of the cells' energy, on a torus, where even noise cancels.
  std::complex<float> down;
  std::complex<float> across;
  for (int y = 0; y < side && view == View::Centred; ++y) {
    for (int x = 0; x < side; ++x) {
      down += std::polar(cell(y, x) * cell(y, x), turn * static_cast<float>(y));
      across += std::polar(cell(y, x) * cell(y, x), turn * static_cast<float>(x));
    }
  }
  const float top = std::arg(down) / turn + side;
  const float left = std::arg(across) / turn + side;
  const float lower = top - std::floor(top);
  const float right = left - std::floor(left);
  SketchLevels levels;
  for (int i = 0; i < Sketch::kCells; ++i) {
    const int y = i / side + static_cast<int>(top);
    const int x = i % side + static_cast<int>(left);
    levels[i] =
        sketch.step * std::lerp(std::lerp(cell(y, x), cell(y, x + 1), right),
                                std::lerp(cell(y + 1, x), cell(y + 1, x + 1), right), lower);
  }
  return sketch_of(levels);
}

struct Votes {
  std::int64_t turned = 0;    ///< Images that pass for their own class, and flipped for the other.
  std::int64_t mistaken = 0;  ///< The other way about, which chance makes as common.
};

std::set<ClassPair> mirrored_in(const Roster& roster, const std::vector<std::int64_t>& sample,
                                View view) {
  const std::int64_t count = std::ssize(sample);
  const auto item = [&](std::int64_t n) -> const Item& { return roster.items[sample[n]]; };
  std::vector<Sketch> plain(count);
  for_each_image(count, [&](std::int64_t n, int) {
    plain[n] = view_of(roster.glances[sample[n]].sketch, view, false);
  });
  // The distance to the nearest other image and its class, without a flip and with one.
  std::vector<std::array<std::pair<float, std::int64_t>, 2>> nearest(count);
  for_each_image(count, [&](std::int64_t n, int) {
    const Sketch flipped = view_of(roster.glances[sample[n]].sketch, view, true);
    nearest[n].fill({HUGE_VALF, item(n).label});
    for (std::int64_t other = 0; other < count; ++other) {
      if (other == n) continue;
      for (const int flip : {0, 1}) {
        const float apart = distance(flip == 1 ? flipped : plain[n], plain[other]);
        if (apart < nearest[n][flip].first) nearest[n][flip] = {apart, item(other).label};
      }
    }
  });

  std::map<ClassPair, Votes> votes;
  std::map<std::int64_t, std::int64_t> images;
  for (std::int64_t n = 0; n < count; ++n) {
    const auto [as_is, flipped] = nearest[n];
    const std::int64_t own = item(n).label;
    ++images[own];
    // A flipped shoe resembles nothing, and is nearest to some other class all the same.
    const bool fits_in = flipped.first <= 1.25F * as_is.first;
    if (as_is.second == own && flipped.second != own && fits_in)
      ++votes[{own, flipped.second}].turned;
    if (as_is.second != own && flipped.second == own) ++votes[{own, as_is.second}].mistaken;
  }
  std::set<ClassPair> mirrored;
  for (const auto& [pair, forth] : votes) {
    const auto found = votes.find({pair.second, pair.first});
    if (pair.first > pair.second || found == votes.end()) continue;
    const Votes& back = found->second;
    // McNemar's test, at three standard deviations.
    const std::int64_t lead = forth.turned + back.turned - forth.mistaken - back.mistaken;
    const std::int64_t changed = forth.turned + back.turned + forth.mistaken + back.mistaken;
    if (lead * lead > 9 * changed && 5 * (forth.turned - forth.mistaken) > images[pair.first] &&
        5 * (back.turned - back.mistaken) > images[pair.second]) {
      mirrored.insert(pair);
    }
  }
  return mirrored;
}

}  // namespace

std::vector<std::string> mirrored_classes(const Roster& roster) {
  const std::vector<std::string>& classes = roster.all.classes();
  const std::int64_t each = std::min(kMirrorSample / std::ssize(classes), kMostOfAClass);
  if (each < kFewestOfAClass) return {};
  std::vector<std::vector<std::int64_t>> members(classes.size());
  std::vector<bool> taken(roster.size());
  for (const std::int64_t i : roster.on(Side::Train)) {
    const Item& item = roster.items[i];
    if (roster.glances[i].readable() && !taken[item.group]) members[item.label].push_back(i);
    taken[item.group] = true;
  }
  std::vector<std::int64_t> sample;
  for (const std::vector<std::int64_t>& all : members) {
    const std::int64_t count = std::min(each, std::ssize(all));
    for (std::int64_t n = 0; n < count; ++n) sample.push_back(all[n * std::ssize(all) / count]);
  }

  std::set<ClassPair> pairs = mirrored_in(roster, sample, View::InPlace);
  pairs.merge(mirrored_in(roster, sample, View::Centred));
  std::vector<std::string> names;
  names.reserve(pairs.size());
  for (const auto& [a, b] : pairs)
    names.push_back(fmt::format("'{}' and '{}'", classes[a], classes[b]));
  return names;
}

}  // namespace linnet::data
