#include "vision/data/src/leaks.h"

#include <algorithm>
#include <map>

#include "core/internal/check.h"

namespace linnet::data {
namespace {

/// Images that are to be left out, each with one of its group that stays.
using Leaks = std::vector<std::pair<std::int64_t, std::int64_t>>;

template <typename Stays, typename Goes>
Leaks find_leaks(const Roster& roster, const Stays& stays, const Goes& goes) {
  std::map<std::int64_t, std::int64_t> staying;
  for (std::int64_t i = 0; i < roster.size(); ++i) {
    if (stays(roster.items[i])) staying.emplace(roster.items[i].group, i);
  }
  Leaks leaks;
  for (std::int64_t i = 0; i < roster.size(); ++i) {
    const auto found = staying.find(roster.items[i].group);
    if (found != staying.end() && goes(roster.items[i])) leaks.emplace_back(i, found->second);
  }
  return leaks;
}

/// Whether a column, and not their pixels, puts the first pair in one group.
bool is_by_name(const Roster& roster, const Leaks& leaks) {
  const std::string name = roster.all.group(leaks[0].first);
  return !name.empty() && name == roster.all.group(leaks[0].second);
}

std::string example_of(const Roster& roster, const Leaks& leaks) {
  const auto [gone, staying] = leaks[0];
  return fmt::format(
      "such as {} and {}{}", roster.all.name(gone), roster.all.name(staying),
      is_by_name(roster, leaks) ? fmt::format(" of the group '{}'", roster.all.group(gone)) : "");
}

Finding leave_out(Roster& roster, const Leaks& leaks, std::string message) {
  Finding finding{is_by_name(roster, leaks) ? "group_overlap" : "overlap", std::move(message)};
  for (const auto& [gone, staying] : leaks) {
    roster.items[gone].side = Side::Unused;
    finding.paths.push_back(roster.all.name(gone));
  }
  return finding;
}

}  // namespace

std::optional<Finding> clear_training_of_held_out(Roster& roster, bool only_test,
                                                  const SplitRecord* fixed) {
  const auto is_held_out = [&](const Item& item) {
    return item.side == Side::Test || (item.side == Side::Validation && !only_test);
  };
  const auto may_train = [&](const Item& item) { return item.is_in_split() && !is_held_out(item); };
  const Leaks leaks = find_leaks(roster, is_held_out, [&](const Item& item) {
    return may_train(item) && (fixed == nullptr || !fixed->may_list(item));
  });
  if (leaks.empty()) return {};
  const std::int64_t all = std::ranges::count_if(roster.items, may_train);
  const std::string found =
      fmt::format("{} of the {} training images {} held-out images, {}", leaks.size(), all,
                  is_by_name(roster, leaks) ? "share a group with" : "are copies or near copies of",
                  example_of(roster, leaks));
  if (2 * std::ssize(leaks) > all) {
    fail(
        "{}. Without them too little is left to train on, and with them the score would mean "
        "nothing. {}",
        found,
        is_by_name(roster, leaks) ? "For a table, give --split-column none for a split by group, "
                                    "or --group none if the groups do not matter"
                                  : "Open the training images alone, and Linnet holds some out");
  }
  return leave_out(roster, leaks, found + ". They are left out of training");
}

std::optional<Finding> clear_of_earlier_sides(Roster& roster, Side scored) {
  const Leaks leaks = find_leaks(
      roster, [&](const Item& item) { return item.side < scored; },
      [&](const Item& item) { return item.side == scored; });
  if (leaks.empty()) return {};
  return leave_out(
      roster, leaks,
      fmt::format("{} of the {} {} images {} images that a run trains or validates on, {}. They "
                  "are left out of the score",
                  leaks.size(), roster.on(scored).size(),
                  scored == Side::Test ? "test" : "held-out",
                  is_by_name(roster, leaks) ? "share a group with" : "are copies or near copies of",
                  example_of(roster, leaks)));
}

std::optional<Finding> clear_of_trained(Roster& roster, Side scored, const SplitRecord& record,
                                        const SplitRecord* fixed) {
  const std::vector<std::int64_t> images = roster.on(scored);
  std::vector<std::string> paths;
  for (const std::int64_t i : images) {
    Item& item = roster.items[i];
    if ((fixed != nullptr && fixed->may_list(item)) ||
        !(item.is_resaved || record.has_trained(item)))
      continue;
    item.side = Side::Unused;
    paths.push_back(roster.all.name(i));
  }
  if (paths.empty()) return {};
  const std::string found = fmt::format(
      "the weights were trained on {} of the {} held-out images, as they are or saved otherwise, "
      "such as {}",
      paths.size(), images.size(), paths[0]);
  // A sample shows only its share of them. Fewer than three may be alike by chance.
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
