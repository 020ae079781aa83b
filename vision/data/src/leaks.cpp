#include "vision/data/src/leaks.h"

#include <algorithm>
#include <map>

#include "core/internal/check.h"

namespace linnet::data {
namespace {

/// Pairs of an image that is to be left out and an image of its group that stays.
using Leaks = std::vector<std::pair<std::int64_t, std::int64_t>>;

template <typename Stays, typename Goes>
Leaks find_leaks(const SampleTable& samples, const Stays& stays, const Goes& goes) {
  std::map<std::int64_t, std::int64_t> staying;
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    if (stays(samples.items[i])) staying.emplace(samples.items[i].group, i);
  }
  Leaks leaks;
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    const auto found = staying.find(samples.items[i].group);
    if (found != staying.end() && goes(samples.items[i])) leaks.emplace_back(i, found->second);
  }
  return leaks;
}

/// Returns whether the first pair shares a named group, such as a patient, and does not just look
/// alike.
bool is_by_name(const SampleTable& samples, const Leaks& leaks) {
  const std::string name = samples.all.group(leaks[0].first);
  return !name.empty() && name == samples.all.group(leaks[0].second);
}

std::string example_of(const SampleTable& samples, const Leaks& leaks) {
  const auto [gone, staying] = leaks[0];
  return fmt::format(
      "such as {} and {}{}", samples.all.name(gone), samples.all.name(staying),
      is_by_name(samples, leaks) ? fmt::format(" of the group '{}'", samples.all.group(gone)) : "");
}

Finding leave_out(SampleTable& samples, const Leaks& leaks, std::string message) {
  Finding finding{is_by_name(samples, leaks) ? "group_overlap" : "overlap", std::move(message)};
  for (const auto& [gone, staying] : leaks) {
    samples.items[gone].split = Split::Unused;
    finding.paths.push_back(samples.all.name(gone));
  }
  return finding;
}

}  // namespace

std::optional<Finding> drop_leaks_from_training(SampleTable& samples, bool only_test,
                                                const SplitRecord* fixed) {
  const auto is_held_out = [&](const Item& item) {
    return item.split == Split::Test || (item.split == Split::Validation && !only_test);
  };
  const auto may_train = [&](const Item& item) {
    return item.is_train_or_validation() && !is_held_out(item);
  };
  const Leaks leaks = find_leaks(samples, is_held_out, [&](const Item& item) {
    return may_train(item) && (fixed == nullptr || !fixed->may_list(item));
  });
  if (leaks.empty()) return {};
  const std::int64_t all = std::ranges::count_if(samples.items, may_train);
  const std::string found = fmt::format(
      "{} of the {} training images {} held-out images, {}", leaks.size(), all,
      is_by_name(samples, leaks) ? "share a group with" : "are copies or near copies of",
      example_of(samples, leaks));
  if (2 * std::ssize(leaks) > all) {
    fail(
        "{}. Without them too little is left to train on, and with them the score would mean "
        "nothing. {}",
        found,
        is_by_name(samples, leaks) ? "For a table, give --split-column none for a split by group, "
                                     "or --group none if the groups do not matter"
                                   : "Open the training images alone, and Linnet holds some out");
  }
  return leave_out(samples, leaks, found + ". They are left out of training");
}

std::optional<Finding> drop_copies_of_earlier_splits(SampleTable& samples, Split scored) {
  const Leaks leaks = find_leaks(
      samples, [&](const Item& item) { return item.split < scored; },
      [&](const Item& item) { return item.split == scored; });
  if (leaks.empty()) return {};
  return leave_out(
      samples, leaks,
      fmt::format(
          "{} of the {} {} images {} images that a run trains or validates on, {}. They "
          "are left out of the score",
          leaks.size(), samples.indices_in(scored).size(),
          scored == Split::Test ? "test" : "held-out",
          is_by_name(samples, leaks) ? "share a group with" : "are copies or near copies of",
          example_of(samples, leaks)));
}

std::optional<Finding> drop_trained_images(SampleTable& samples, Split scored,
                                           const SplitRecord& record, const SplitRecord* fixed) {
  const std::vector<std::int64_t> images = samples.indices_in(scored);
  std::vector<std::string> paths;
  for (const std::int64_t i : images) {
    Item& item = samples.items[i];
    if ((fixed != nullptr && fixed->may_list(item)) ||
        !(item.is_resaved || record.has_trained(item)))
      continue;
    item.split = Split::Unused;
    paths.push_back(samples.all.name(i));
  }
  if (paths.empty()) return {};
  const std::string found = fmt::format(
      "the weights were trained on {} of the {} held-out images, as they are or saved otherwise, "
      "such as {}",
      paths.size(), images.size(), paths[0]);
  // An abridged record lists only a sample of the training images, so scale the count up. Fewer
  // than three matches may be chance.
  const double all_told = static_cast<double>(paths.size()) / record.listed_share();
  if (!record.is_complete() && paths.size() >= 3 &&
      all_told > 0.02 * static_cast<double>(images.size())) {
    fail(
        "{}, and on about {:.0f} more that a model file has no room to list. Use the run's "
        "checkpoint.safetensors as --weights, which lists them all",
        found, all_told - static_cast<double>(paths.size()));
  }
  if (paths.size() == images.size())
    fail("{}, so none is left to score. `eval --split train` scores them all the same", found);
  return Finding{"trained_on", found + ". They are left out of the score", paths};
}

}  // namespace linnet::data
