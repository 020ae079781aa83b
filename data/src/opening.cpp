#include "data/src/opening.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/copies.h"
#include "data/src/each_image.h"
#include "data/src/mirrors.h"
#include "data/src/review.h"
#include "data/src/split.h"
#include "data/src/survey.h"
#include "data/src/target_cues.h"
#include "pixels/internal/pixels.h"

namespace linnet::data {
namespace {

using Access = detail::DatasetAccess;

std::uint64_t digest_of_pixels(const Image& image) {
  return with_value_type(image, [&]<typename T>(T) {
    const std::span<const T> values = image.values<T>();
    return digest_of({reinterpret_cast<const std::uint8_t*>(values.data()), values.size_bytes()});
  });
}

/// The class that an image counts for in a split: of several, the rarest, and of none, the
/// commonest.
std::int64_t stratum_of(const std::vector<std::int64_t>& own,
                        const std::vector<std::int64_t>& counts) {
  if (own.empty()) return std::ranges::max_element(counts) - counts.begin();
  return std::ranges::min(own, {}, [&](std::int64_t label) { return counts[label]; });
}

}  // namespace

Opening::Opening(std::string_view op, Dataset all, const std::vector<Side>& sides,
                 const OpenOptions& options)
    : op_(op),
      options_(options),
      roster_{std::move(all)},
      own_sides_(!sides.empty()),
      from_files_(roster_.all.size() > 0 && Access::store(roster_.all).origin.bytes),
      seed_(options.seed) {
  const std::vector<std::int64_t> counts = roster_.all.class_counts();
  for (std::int64_t i = 0; i < roster_.all.size(); ++i) {
    roster_.items.push_back({.label = stratum_of(roster_.all.classes_in(i), counts),
                             .side = own_sides_ ? sides[i] : Side::Train,
                             .group = i});
  }
  group_copies(roster_);
  try {
    if (!options.split.empty()) recorded_.emplace(options.split);
    if (!options.earlier_split.empty()) earlier_.emplace(options.earlier_split);
  } catch (const Error& error) {
    fail("{}: {}", op, error.what());
  }
}

// The sides and the defaults are settled twice: first roughly, so that each image can be cached in
// the form that it will be used in, and then with all that decoding has shown.
Splits Opening::for_training(bool keep_unreadable) {
  identify();
  settle_sides();
  if (!keep_unreadable && roster_.has_labels()) require_two_classes();
  survey_sample(Side::Train);
  decode(keep_unreadable);
  if (options_.split != kUnrecordedSplit) group_copies(roster_);
  settle_sides();
  if (recorded_) add(changes_since(roster_, *recorded_, own_sides_));
  if (roster_.on(Side::Validation).empty() && !recorded_ && !keep_unreadable &&
      (own_sides_ || options_.validation_fraction > 0)) {
    fail("{}: no image is left to validate on; {}", op_,
         roster_.all.group(0).empty() ? "a class needs at least two readable images"
                                      : "that takes a group with at most half of the images");
  }
  add_unreadable();
  if (earlier_) add(trained_on(roster_, *earlier_));
  for (Finding& finding : review(roster_)) add(std::move(finding));
  settle_defaults();
  result_.manifest = SplitRecord::of(roster_, own_sides_ ? std::nullopt : std::optional(seed_));
  if (from_files_ && !own_sides_) result_.split = result_.manifest;
  return finish();
}

Splits Opening::for_scoring() {
  const Side wanted = options_.part == Part::Train ? Side::Train : Side::Validation;
  const auto keep_wanted = [&] {
    for (Item& item : roster_.items) {
      item.side = item.side == wanted ? Side::Validation : Side::Unused;
    }
  };
  if (own_sides_ && options_.part == Part::Test) look_for_overlap();
  if (own_sides_) keep_wanted();
  if (recorded_) identify();
  if (!own_sides_) {
    for (Item& item : roster_.items) item.side = wanted;
  }
  if (!own_sides_ && recorded_ && recorded_->holds_out_only_copies()) {
    if (!recorded_->entries().empty()) replay(roster_, *recorded_);
    if (roster_.on(wanted).empty()) {
      for (Item& item : roster_.items) item.side = wanted;
    }
  } else if (!own_sides_ && recorded_ && !recorded_->came_split()) {
    const bool related = recorded_->recall(roster_);
    if (related && !recorded_->is_complete() && !recorded_->finds_all_held_out(roster_)) {
      // Only their pixels show which other images are copies of the held-out ones.
      for (Item& item : roster_.items) item.side = Side::Train;
      decode(/*keep_unreadable=*/false);
      group_copies(roster_);
      recorded_->recall(roster_);
    }
    if (related) add(keep_unseen(roster_, *recorded_));
  }
  if (!own_sides_) keep_wanted();
  if (roster_.on(Side::Validation).empty()) {
    fail("{}: the folder holds nothing but training images of the recorded split", op_);
  }
  finish();  // A class that the model lacks is refused before the work.
  survey_sample(Side::Validation);
  decode(/*keep_unreadable=*/false);
  add_unreadable();
  if (recorded_) add(trained_on(roster_, *recorded_));
  result_.augment = Augment::None;
  return finish();
}

/// Training has not looked at the test set, so no record knows its near copies.
void Opening::look_for_overlap() {
  const std::vector<Item> undecoded = roster_.items;
  decode(/*keep_unreadable=*/true);
  group_copies(roster_);
  for (Finding& finding : review(roster_)) {
    if (finding.kind == "overlap") add(std::move(finding));
  }
  roster_.items = undecoded;
}

/// The digests of the keys and, for files, of the contents.
void Opening::identify() {
  const bool has_version_1 =
      (recorded_ && recorded_->is_version_1()) || (earlier_ && earlier_->is_version_1());
  for_each_image(roster_.size(), [&](std::int64_t i, int) {
    Item& item = roster_.items[i];
    if (item.side == Side::Unused) return;
    if (!from_files_) {
      item.key = key_digest(std::filesystem::path(roster_.all.name(i)).filename().string());
      return;
    }
    const detail::Origin& origin = Access::store(roster_.all).origin;
    item.key = key_digest(origin.key(Access::place(roster_.all, i)));
    try {
      const std::vector<std::uint8_t> bytes = origin.bytes(Access::place(roster_.all, i));
      item.content = digest_of(bytes);
      if (has_version_1) item.content_v1 = digest_v1_of(bytes);
    } catch (const Error&) {
      item.content = 0;  // Decoding reports it.
    }
  });
}

void Opening::settle_sides() {
  if (recorded_) seed_ = recorded_->seed().value_or(seed_);
  if (own_sides_) return;
  const bool knows_contents = from_files_ || !roster_.glances.empty();
  // A folder may gain files during a run, but a program that adds images means them to be used.
  const bool has_grown =
      recorded_ && !from_files_ && !recorded_->entries().empty() &&
      roster_.size() - std::ssize(roster_.on(Side::Unused)) > std::ssize(recorded_->entries());
  if (recorded_ && knows_contents && !has_grown && options_.split != kUnrecordedSplit) {
    replay(roster_, *recorded_);
    if (!roster_.on(Side::Train).empty()) return;
    const std::optional<Finding> changes = changes_since(roster_, *recorded_, own_sides_);
    fail("{}: the data holds none of the training images of the recorded split{}", op_,
         changes ? "; " + changes->message : "");
  }
  // With the earlier seed, the rank that tells the held-out images goes on telling them.
  if (earlier_ && knows_contents && earlier_->recall(roster_)) {
    seed_ = earlier_->seed().value_or(seed_);
  }
  const auto rank = [&](std::int64_t i) {
    return rank_of(seed_, from_files_ ? roster_.items[i].content : key_digest(roster_.all.name(i)));
  };
  hold_out(roster_, options_.validation_fraction, rank);
  if (earlier_ && roster_.on(Side::Validation).empty()) {
    // The weights have seen it all, which a finding will say.
    for (Item& item : roster_.items) item.seen = Seen::Never;
    hold_out(roster_, options_.validation_fraction, rank);
  }
  if (roster_.on(Side::Validation).empty()) {
    // Each class is one picture over and over, which a finding will say too.
    Roster apart{roster_.all, roster_.items};
    group_copies(apart);
    hold_out(apart, options_.validation_fraction, rank);
    for (std::int64_t i = 0; i < apart.size(); ++i) roster_.items[i].side = apart.items[i].side;
  }
}

void Opening::survey_sample(Side side) {
  Preprocessing preprocessing = options_.preprocessing;
  std::optional<Augment> augment = side == Side::Train ? options_.augment : Augment::None;
  if (!augment || !is_complete(preprocessing)) {
    const Survey survey(op_, roster_.all.subset(roster_.on(side)));
    preprocessing = survey.complete(preprocessing);
    augment = augment.value_or(survey.augment());
  }
  roster_.all = roster_.all.with(preprocessing);
  result_.augment = *augment;
}

/// Glances at each used image, and caches it once there is a preprocessing.
void Opening::decode(bool keep_unreadable) {
  std::vector<Item>& items = roster_.items;
  const Dataset& all = roster_.all;
  roster_.glances.resize(items.size());
  std::vector<std::string> failures(items.size());
  const std::int64_t total = roster_.size() - std::ssize(roster_.on(Side::Unused));
  std::atomic<std::int64_t> done = 0;
  for_each_image(roster_.size(), [&](std::int64_t i, int worker) {
    if (items[i].side == Side::Unused) return;
    try {
      Image image = Access::read(all, i);
      if (!from_files_) items[i].content = digest_of_pixels(image);
      const Glance glance = glance_at(image);
      const bool is_trained = items[i].side == Side::Train;
      const Augment augment = is_trained ? result_.augment : Augment::None;
      if (is_complete(all.preprocessing())) {
        Access::store(all).keep(
            Access::place(all, i),
            Geometry(all.preprocessing(), augment, is_trained, all.target_kind()),
            std::move(image));
      }
      roster_.glances[i] = glance;
    } catch (const Error& error) {
      roster_.glances[i] = {};
      failures[i] = error.what();
    }
    const std::int64_t count = ++done;
    if (worker == 0 && count < total && options_.on_progress) options_.on_progress(count, total);
  });
  if (options_.on_progress) options_.on_progress(total, total);

  // A good validation set must not hide a class that cannot be trained.
  if (!keep_unreadable && (own_sides_ || recorded_))
    require_mostly_readable(failures, Side::Validation);
  if (!keep_unreadable) require_mostly_readable(failures, Side::Unused);
  for (std::int64_t i = 0; i < roster_.size(); ++i) {
    if (items[i].side == Side::Unused || roster_.glances[i].readable()) continue;
    if (!keep_unreadable) result_.skipped.push_back({all.name(i), failures[i]});
    items[i].side = Side::Unused;
  }
}

/// Leaves the images on side `ignored` out of the count.
void Opening::require_mostly_readable(const std::vector<std::string>& failures,
                                      Side ignored) const {
  std::vector<std::int64_t> total(roster_.all.classes().size());
  std::vector<std::vector<std::int64_t>> bad(total.size());
  for (std::int64_t i = 0; i < roster_.size(); ++i) {
    const Item& item = roster_.items[i];
    if (item.side == Side::Unused || item.side == ignored) continue;
    ++total[item.label];
    if (!roster_.glances[i].readable()) bad[item.label].push_back(i);
  }
  for (std::size_t label = 0; label < total.size(); ++label) {
    if (2 * std::ssize(bad[label]) <= total[label]) continue;
    fail(
        "{}: {} of the {} images{} cannot be read, such as {}: {}. Expected whole "
        "files in one of these formats: {}",
        op_, bad[label].size(), total[label],
        roster_.has_labels() ? fmt::format(" of class '{}'", roster_.all.classes()[label]) : "",
        roster_.all.name(bad[label][0]), failures[bad[label][0]], fmt::join(image_formats(), ", "));
  }
}

void Opening::require_two_classes() const {
  const Dataset train = roster_.all.subset(roster_.on(Side::Train));
  if (train.size() == 0) fail("{}: there are no training images", op_);
  if (train.class_counts()[train.label(0)] == train.size()) {
    fail(
        "{}: all {} training images are of class '{}', such as {}. Expected at least two classes, "
        "each in a subfolder of its own",
        op_, train.size(), train.classes()[train.label(0)], train.name(0));
  }
}

void Opening::settle_defaults() {
  const std::vector<std::int64_t> train = roster_.on(Side::Train);
  if (train.empty()) fail("{}: there are no training images", op_);
  const Survey survey(roster_.all, roster_.glances, train);
  Preprocessing preprocessing = options_.preprocessing;
  // A model that is being replayed has its range, even if that is the whole scale.
  if (!recorded_ || !is_complete(preprocessing)) preprocessing.range = survey.range(preprocessing);
  roster_.all = roster_.all.with(survey.complete(preprocessing));
  for (Finding& finding : survey.losses(roster_.all.preprocessing())) add(std::move(finding));

  result_.augment =
      options_.augment.value_or(targets_follow_colour(roster_) ? Augment::Flips : survey.augment());
  if (result_.augment == Augment::None) return;
  const bool has_labels = roster_.has_labels();
  const std::vector<std::string> mirrored =
      (has_labels ? mirrored_classes : sided_targets)(roster_);
  if (mirrored.empty()) return;
  if (!options_.augment) result_.augment = Augment::None;
  add(Finding{
      "flips",
      fmt::format("flips would confuse {}, which {}{}", list_of(mirrored, 5),
                  has_labels ? "look like mirror images" : "depend on left and right",
                  options_.augment ? "; use --augment none" : ", so --augment is set to none")});
}

void Opening::add_unreadable() {
  if (result_.skipped.empty()) return;
  std::vector<std::string> paths;
  for (const Skipped& skipped : result_.skipped) paths.push_back(skipped.name);
  add(Finding{"unreadable",
              fmt::format("{} images cannot be read and are left out, such as {}: {}", paths.size(),
                          paths[0], result_.skipped[0].cause),
              paths});
}

void Opening::add(std::optional<Finding> finding) {
  if (finding) result_.findings.push_back(std::move(*finding));
}

Splits Opening::finish() {
  // One renumbering for both sets, which need not hold every class of the source.
  std::vector<std::int64_t> used = roster_.on(Side::Train);
  const auto trained = std::ssize(used);
  const std::vector<std::int64_t> held_out = roster_.on(Side::Validation);
  used.insert(used.end(), held_out.begin(), held_out.end());
  Dataset both = roster_.all.subset(used);
  try {
    if (!options_.classes.empty()) both = both.with_classes(options_.classes);
  } catch (const Error& error) {
    fail("{}: {}", op_, error.what());
  }
  for (const auto side : {&Size2d::height, &Size2d::width}) {
    std::vector<std::int64_t> lengths;
    for (const Glance& glance : roster_.glances) {
      if (glance.readable()) lengths.push_back(glance.size.*side);
    }
    if (lengths.empty()) break;
    std::ranges::sort(lengths);
    result_.median_image.*side = lengths[lengths.size() / 2];
    result_.largest_image.*side = lengths.back();
  }
  result_.targets = options_.targets;
  result_.targets.kind = both.target_kind();
  std::iota(used.begin(), used.end(), 0);
  result_.train = both.subset({used.begin(), used.begin() + trained});
  result_.validation = both.subset({used.begin() + trained, used.end()});
  return result_;
}

}  // namespace linnet::data
