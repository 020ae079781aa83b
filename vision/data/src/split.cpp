#include "vision/data/src/split.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"

namespace linnet::data {
namespace {

/// The images of one group within one class, which go to a split together.
struct Unit {
  std::uint64_t rank = UINT64_MAX;
  std::int64_t images = 0;
};

using Identity = std::pair<std::uint64_t, std::uint32_t>;

}  // namespace

void choose_validation(SampleTable& samples, double fraction,
                       const std::function<std::uint64_t(std::int64_t)>& rank) {
  // Stratify by class, with two exceptions. If named groups span several classes, each class would
  // choose some, and validation would get too many. And if nearly every image has a class of its
  // own, as multi-label or detection data may, no class could spare one.
  std::set<std::int64_t> labels;
  for (const Item& item : samples.items) {
    if (item.is_train_or_validation()) labels.insert(item.label);
  }
  bool by_class =
      samples.has_labels() ||
      2 * std::ssize(labels) <= std::ranges::count_if(samples.items, &Item::is_train_or_validation);
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    const Item& item = samples.items[i];
    by_class =
        by_class && (item.label == samples.items[item.group].label || samples.all.group(i).empty());
  }
  std::vector<std::map<std::int64_t, Unit>> classes(samples.strata().size());
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    const Item& item = samples.items[i];
    if (!item.is_train_or_validation()) continue;
    Unit& unit = classes[by_class ? item.label : 0][item.group];
    unit = {std::min(unit.rank, rank(i)), unit.images + 1};
  }
  const auto trained = samples.groups_with([](const Item& i) { return i.seen >= Seen::Trained; });
  auto in_validation = samples.groups_with([](const Item& i) { return i.seen == Seen::Validated; });
  const std::vector<bool> validated_before = in_validation;

  for (const std::map<std::int64_t, Unit>& units : classes) {
    std::int64_t count = 0;
    std::int64_t taken = 0;
    // The rank and group of each unassigned unit.
    std::vector<std::pair<std::uint64_t, std::int64_t>> free;
    for (const auto& [group, unit] : units) {
      count += unit.images;
      taken += validated_before[group] ? unit.images : 0;
      if (!validated_before[group] && !trained[group]) free.emplace_back(unit.rank, group);
    }
    if (count < 2 || fraction == 0) continue;
    const std::int64_t share =
        std::clamp<std::int64_t>(std::llround(fraction * static_cast<double>(count)), 1, count - 1);
    std::sort(free.begin(), free.end());
    for (const auto& entry : free) {
      const std::int64_t images = units.at(entry.second).images;
      if (2 * images > count) continue;
      if (taken + images == count || (taken > 0 && 2 * taken + images > 2 * share)) break;
      in_validation[entry.second] = true;
      taken += images;
    }
  }
  for (Item& item : samples.items) {
    if (item.is_train_or_validation())
      item.split = in_validation[item.group] ? Split::Validation : Split::Train;
  }
}

void replay(SampleTable& samples, const SplitRecord& record) {
  std::map<Identity, Split> splits;
  for (const auto& [content, key, split] : record.entries()) splits[{content, key}] = split;
  if (splits.empty()) record.recall(samples);
  for (Item& item : samples.items) {
    if (!item.is_train_or_validation()) continue;
    if (splits.empty()) {
      item.split = item.seen == Seen::Never       ? Split::Unused
                   : item.seen == Seen::Validated ? Split::Validation
                                                  : Split::Train;
    } else {
      const auto found = splits.find({record.content_of(item), item.key});
      item.split = found == splits.end() ? Split::Unused : found->second;
    }
  }
}

std::optional<Finding> changes_since(const SampleTable& samples, const SplitRecord& record,
                                     bool has_own_validation) {
  if (record.entries().empty()) return {};
  std::multiset<std::pair<Identity, Split>> missing;
  for (const auto& [content, key, split] : record.entries())
    missing.insert({{content, key}, split});
  std::vector<std::int64_t> strangers;
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    const Item& item = samples.items[i];
    if (item.split == Split::Test) continue;
    const auto found = missing.find({{record.content_of(item), item.key}, item.split});
    if (found == missing.end()) {
      strangers.push_back(i);
    } else {
      missing.erase(found);
    }
  }

  std::set<std::uint64_t> lost_contents;
  std::set<std::uint32_t> lost_keys;
  for (const auto& [identity, split] : missing) {
    lost_contents.insert(identity.first);
    lost_keys.insert(identity.second);
  }
  std::vector<std::string> paths;
  for (const std::int64_t i : strangers) {
    const Item& item = samples.items[i];
    if ((has_own_validation && item.is_train_or_validation()) ||
        lost_contents.contains(record.content_of(item)) || lost_keys.contains(item.key)) {
      paths.push_back(samples.all.name(i));
    }
  }
  if (missing.empty() && paths.empty()) return {};
  std::string message = fmt::format("the data has changed: {} of the {} recorded images are gone",
                                    missing.size(), record.entries().size());
  if (!paths.empty()) {
    message = fmt::format("the data has changed: {} images are new, edited or moved: {}",
                          paths.size(), list_of(paths, 3));
  }
  return Finding{"changed", message, paths};
}

std::optional<Finding> keep_unseen(SampleTable& samples, const SplitRecord& record) {
  std::map<Seen, std::int64_t> counts;
  for (const Item& item : samples.items) counts[item.seen] += item.is_train_or_validation() ? 1 : 0;
  // If this is the training run's own folder, score exactly its validation images, and no new ones.
  const bool is_same_folder = 2 * counts[Seen::Validated] > record.validation_images();
  for (Item& item : samples.items) {
    const bool scored =
        item.seen == Seen::Validated || (item.seen == Seen::Never && !is_same_folder);
    if (!item.is_train_or_validation()) continue;
    item.split = scored                     ? Split::Validation
                 : item.seen == Seen::Never ? Split::Unused
                                            : Split::Train;
  }
  const std::int64_t left_out = counts[Seen::Trained] + counts[Seen::Perhaps];
  if (left_out == 0) return {};
  if (record.finds_whole_validation_set(samples)) {
    if (counts[Seen::Never] == 0) return {};
    return Finding{"changed", fmt::format("{} images that the training run did not use are not "
                                          "scored; put them in a folder of their own for that",
                                          counts[Seen::Never])};
  }
  return Finding{
      "changed",
      fmt::format(
          "the unseen images here are not just the {} that training held out. {} are scored, and "
          "{} are left out since the model may have trained on them or on a copy",
          record.validation_images(), samples.indices_in(Split::Validation).size(), left_out)};
}

}  // namespace linnet::data
