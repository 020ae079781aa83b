#include "vision/data/src/review.h"

#include <algorithm>
#include <map>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kStrongImbalance = 10;

/// Collects groups of similar images for a finding: their number, their paths and two examples.
struct Groups {
  void add(const SampleTable& samples, const std::vector<std::int64_t>& members,
           std::int64_t unlike) {
    ++count;
    for (const std::int64_t i : members) paths.push_back(samples.all.name(i));
    if (count > 2) return;
    examples += fmt::format("{}{} and {}", count == 1 ? "such as " : "; ",
                            samples.all.name(members[0]), samples.all.name(unlike));
  }

  std::int64_t count = 0;
  std::vector<std::string> paths;
  std::string examples;
};

void review_copies(const SampleTable& samples, std::vector<Finding>& findings) {
  const std::vector<Item>& items = samples.items;
  std::map<std::int64_t, std::vector<std::int64_t>> groups;
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    if (items[i].is_train_or_validation()) groups[items[i].original].push_back(i);
  }
  Groups together;
  Groups conflicting;
  for (const auto& entry : groups) {
    const std::vector<std::int64_t>& members = entry.second;
    if (members.size() == 1) continue;
    together.add(samples, members, members[1]);
    const auto other = std::ranges::find_if(
        members, [&](std::int64_t i) { return items[i].label != items[members[0]].label; });
    if (other != members.end() && samples.has_labels()) {
      conflicting.add(samples, members, *other);
    }
  }
  if (together.count > 0) {
    findings.push_back({"copies",
                        fmt::format("{} images are copies or near copies of another, and sit on "
                                    "the same side of the split as it, {}",
                                    std::ssize(together.paths) - together.count, together.examples),
                        together.paths});
  }
  if (conflicting.count > 0) {
    findings.push_back({"conflicting_labels",
                        fmt::format("{} images have a copy under another class, {}",
                                    conflicting.paths.size(), conflicting.examples),
                        conflicting.paths});
  }
}

/// Reports the images that stay in one split because they look alike, though they are not copies.
void review_scenes(const SampleTable& samples, std::vector<Finding>& findings) {
  std::map<std::int64_t, std::vector<std::int64_t>> groups;
  for (std::int64_t i = 0; i < samples.size(); ++i) {
    if (samples.items[i].is_train_or_validation() && samples.all.group(i).empty())
      groups[samples.items[i].group].push_back(i);
  }
  Groups scenes;
  for (const auto& entry : groups) {
    const std::vector<std::int64_t>& members = entry.second;
    const auto other = std::ranges::find_if(members, [&](std::int64_t i) {
      return samples.items[i].original != samples.items[members[0]].original;
    });
    if (other != members.end()) scenes.add(samples, members, *other);
  }
  if (scenes.count == 0) return;
  findings.push_back({"scenes",
                      fmt::format("{} images show only {} scenes, as frames of a clip or edited "
                                  "copies do, and each scene stays on one side of the split, {}",
                                  scenes.paths.size(), scenes.count, scenes.examples),
                      scenes.paths});
}

void review_classes(const SampleTable& samples, std::vector<Finding>& findings) {
  const std::vector<std::string>& classes = samples.all.classes();
  const auto trained = samples.all.subset(samples.indices_in(Split::Train)).class_counts();
  const auto scored = samples.all.subset(samples.indices_in(Split::Validation)).class_counts();
  std::vector<std::string> untrained;
  std::vector<std::string> unscored;
  const std::size_t most = std::ranges::max_element(trained) - trained.begin();
  std::size_t fewest = most;
  for (std::size_t label = 0; label < classes.size(); ++label) {
    if (trained[label] == 0 && scored[label] > 0) untrained.push_back(classes[label]);
    if (trained[label] > 0 && scored[label] == 0) unscored.push_back(classes[label]);
    if (trained[label] > 0 && trained[label] < trained[fewest]) fewest = label;
  }
  if (!untrained.empty()) {
    findings.push_back(
        {"lost_class", "these classes have no training image: " + list_of(untrained)});
  }
  if (!unscored.empty() && std::ranges::max(scored) > 0) {
    findings.push_back({"unscored_class",
                        "the score says nothing of these classes, which have no held-out image: " +
                            list_of(unscored)});
  }
  if (samples.has_labels() && trained[most] >= kStrongImbalance * trained[fewest]) {
    findings.push_back(
        {"imbalance", fmt::format("the classes are imbalanced: '{}' has {} training images and "
                                  "'{}' only {}. Go by the balanced accuracy, and try --balance",
                                  classes[most], trained[most], classes[fewest], trained[fewest])});
  }
}

}  // namespace

std::vector<Finding> review(const SampleTable& samples) {
  std::vector<Finding> findings;
  review_copies(samples, findings);
  review_scenes(samples, findings);
  review_classes(samples, findings);
  return findings;
}

}  // namespace linnet::data
