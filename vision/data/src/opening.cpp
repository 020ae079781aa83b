#include "vision/data/src/opening.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/internal/check.h"
#include "vision/data/internal/each_image.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/copies.h"
#include "vision/data/src/leaks.h"
#include "vision/data/src/review.h"
#include "vision/data/src/split.h"
#include "vision/data/src/survey.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

using Access = detail::DatasetAccess;

constexpr double kUsualValidationFraction = 0.2;
/// Enough to choose an epoch and thresholds, where a test set gives the score.
constexpr double kMostValidationBesideTest = 3000;

Side side_of(Part part) {
  return part == Part::Train        ? Side::Train
         : part == Part::Validation ? Side::Validation
                                    : Side::Test;
}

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

Opening::Opening(Dataset all, const std::vector<Part>& parts, const OpenOptions& options)
    : options_(options),
      roster_{std::move(all)},
      from_files_(roster_.all.size() > 0 && Access::store(roster_.all).origin.bytes),
      seed_(options.seed) {
  // The test set's labels must not shape the split.
  std::vector<std::int64_t> counts(roster_.all.classes().size());
  for (std::int64_t i = 0; i < roster_.all.size(); ++i) {
    if (!parts.empty() && parts[i] == Part::Test) continue;
    for (const std::int64_t label : roster_.all.classes_in(i)) ++counts[label];
  }
  for (std::int64_t i = 0; i < roster_.all.size(); ++i) {
    roster_.items.push_back({.label = stratum_of(roster_.all.classes_in(i), counts),
                             .side = parts.empty() ? Side::Train : side_of(parts[i]),
                             .group = i});
  }
  group_copies(roster_);
  if (!options.split.empty()) recorded_.emplace(options.split);
  if (!options.earlier_split.empty()) earlier_.emplace(options.earlier_split);
  own_sides_ = has_side(Side::Validation);
  result_.has_test_set = own_sides_ && has_side(Side::Test);
  if (!own_sides_ && has_side(Side::Test)) result_.scored_part = Part::Test;
  const double most =
      result_.scored_part == Part::Test
          ? kMostValidationBesideTest / static_cast<double>(roster_.on(Side::Train).size())
          : 1;
  result_.validation_fraction =
      options.validation_fraction.value_or(std::min(kUsualValidationFraction, most));
}

// The sides and the defaults are settled twice: first roughly, so that each image can be cached in
// the form that it will be used in, and then with all that decoding has shown.
Splits Opening::for_training(bool keep_unreadable) {
  // Before version 3, a run without a validation set validated on the test set, and it resumes so.
  const bool is_older = recorded_ && recorded_->version() < 3;
  if (is_older && result_.scored_part == Part::Test && !recorded_->seed()) {
    for (const std::int64_t i : roster_.on(Side::Test)) roster_.items[i].side = Side::Validation;
    own_sides_ = true;
    result_.scored_part = Part::Validation;
  }
  identify();
  settle_sides();
  if (!keep_unreadable && roster_.has_labels()) require_two_classes();
  survey_sample(Side::Train);
  decode(keep_unreadable);
  if (options_.split != kUnrecordedSplit) group_copies(roster_, /*with_related=*/!is_older);
  remove_leaks();
  if (recorded_) add(changes_since(roster_, *recorded_, own_sides_));
  if (!recorded_ && !keep_unreadable) require_validation_images();
  add_unreadable();
  for (Finding& finding : review(roster_)) add(std::move(finding));
  settle_defaults();
  result_.split = SplitRecord::of(roster_, own_sides_ ? std::nullopt : std::optional(seed_));
  result_.has_validation_set = own_sides_;
  return finish();
}

/// Settles the sides for good. A run that resumes keeps the images that it had.
void Opening::remove_leaks() {
  const SplitRecord* const fixed = recorded_ ? &*recorded_ : nullptr;
  add(clear_training_of_held_out(roster_, /*only_test=*/!own_sides_, fixed));
  // The record of a run includes what its starting weights were trained on.
  const std::optional<SplitRecord>& known = recorded_ ? recorded_ : earlier_;
  const auto is_clear = [&](Side side) { return known->kept_clear_of(roster_, roster_.on(side)); };
  if (known) known->find_resaved(roster_);
  settle_sides();
  if (known && own_sides_ && !is_clear(Side::Validation))
    add(clear_of_trained(roster_, Side::Validation, *known, fixed));
  if (known && result_.scored_part == Part::Test && !is_clear(Side::Test))
    add(clear_of_trained(roster_, Side::Test, *known));
  add(clear_of_earlier_sides(roster_, Side::Test));
  if (!has_side(Side::Test)) result_.scored_part = Part::Validation;
}

void Opening::require_validation_images() const {
  if (has_side(Side::Validation) || (!own_sides_ && result_.validation_fraction == 0)) return;
  const auto is_trained = [](const Item& item) { return item.seen >= Seen::Trained; };
  fail("no image is left to validate on; {}",
       std::ranges::any_of(roster_.items, is_trained)
           ? "the weights were trained on all of them. Add new images, or a val/ folder of them"
       : roster_.all.group(0).empty()
           ? "a class needs at least two readable images that are not copies of each other"
           : "that takes a group with at most half of the images");
}

Splits Opening::for_scoring() {
  if (options_.part == Part::Test && !has_side(Side::Test))
    fail("the data has no test set with labels");
  if (options_.part != Part::Validation) result_.scored_part = options_.part;
  const Side wanted = side_of(result_.scored_part);
  if (recorded_ || wanted == Side::Test) identify();
  const std::vector<Item> listed = roster_.items;
  if (!own_sides_ && wanted != Side::Test) {
    for (Item& item : roster_.items) item.side = item.side == Side::Test ? Side::Unused : wanted;
    if (recorded_ && !recorded_->came_split()) keep_unseen_images();
  }
  const auto keep_only = [&](Side kept) {
    for (Item& item : roster_.items)
      item.side = item.side == kept ? Side::Validation : Side::Unused;
  };
  keep_only(wanted);
  if (!has_side(Side::Validation)) {
    fail(
        "the folder holds nothing but training images of the recorded split. `eval --split train` "
        "scores those");
  }
  finish();  // A class that the model lacks is refused before the work.
  survey_sample(Side::Validation);
  decode(/*keep_unreadable=*/false);
  add_unreadable();
  if (wanted != Side::Train &&
      !(recorded_ && recorded_->kept_clear_of(roster_, roster_.on(Side::Validation)))) {
    if (own_sides_ || wanted == Side::Test) {
      clear_scored_of_training(listed, wanted);
      keep_only(wanted);
    }
    if (recorded_) recorded_->find_resaved(roster_);
    if (recorded_) add(clear_of_trained(roster_, Side::Validation, *recorded_));
  }
  const Survey survey(roster_.all, roster_.glances, roster_.on(Side::Validation));
  if (const std::string cause = survey.level_mismatch(roster_.all.preprocessing());
      !cause.empty()) {
    fail("{}. Scale the images as those of training were, or fine-tune the model on them", cause);
  }
  result_.augment = Augment::None;
  return finish();
}

/// In a folder that Linnet has split, puts the images that the recorded run trained on, or may
/// have, on the training side.
void Opening::keep_unseen_images() {
  if (!recorded_->recall(roster_)) return;
  if (!recorded_->is_complete() && !recorded_->finds_all_held_out(roster_)) {
    // Only their pixels show which other images are copies of the held-out ones.
    for (Item& item : roster_.items) item.side = item.is_in_split() ? Side::Train : item.side;
    decode(/*keep_unreadable=*/false);
    group_copies(roster_, /*with_related=*/recorded_->version() >= 3);
    recorded_->recall(roster_);
  }
  add(keep_unseen(roster_, *recorded_));
}

/// Compares the images to score with the folder's earlier parts, if the model may have used those.
/// `listed` has the sides that the data gives, and the images to score have them again afterwards.
void Opening::clear_scored_of_training(const std::vector<Item>& listed, Side scored) {
  const auto was_trained = [&](const Item& item) {
    return item.side == Side::Train && recorded_->has_trained(item);
  };
  const bool may_have_used =
      recorded_ ? std::ranges::any_of(listed, was_trained) : scored == Side::Test;
  for (std::int64_t i = 0; i < roster_.size(); ++i) {
    Item& item = roster_.items[i];
    const bool is_new = recorded_ && recorded_->is_complete() && listed[i].side == Side::Train &&
                        !was_trained(listed[i]);
    const bool is_compared = may_have_used && listed[i].side < scored && !is_new;
    item.side = item.side == Side::Validation || is_compared ? listed[i].side : Side::Unused;
  }
  if (!may_have_used) return;
  decode(/*keep_unreadable=*/true);
  group_copies(roster_);
  const std::optional<Finding> finding = clear_of_earlier_sides(roster_, scored);
  if (!has_side(scored)) fail("{}, and none is left", finding->message);
  add(finding);
}

/// The digests of the keys and, for files, of the contents.
void Opening::identify() {
  const bool has_version_1 =
      (recorded_ && recorded_->version() == 1) || (earlier_ && earlier_->version() == 1);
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
      std::ranges::count_if(roster_.items, &Item::is_in_split) > std::ssize(recorded_->entries());
  if (recorded_ && knows_contents && !has_grown && options_.split != kUnrecordedSplit) {
    replay(roster_, *recorded_);
    if (!roster_.on(Side::Train).empty()) return;
    const std::optional<Finding> changes = changes_since(roster_, *recorded_, own_sides_);
    fail("the data holds none of the training images of the recorded split{}",
         changes ? "; " + changes->message : "");
  }
  // Reuse the earlier run's seed, so that its validation images stay in validation.
  if (earlier_ && knows_contents && earlier_->recall(roster_))
    seed_ = earlier_->seed().value_or(seed_);
  for (Item& item : roster_.items) item.seen = item.is_resaved ? Seen::Trained : item.seen;
  const auto rank = [&](std::int64_t i) {
    return rank_of(seed_, from_files_ ? roster_.items[i].content : key_digest(roster_.all.name(i)));
  };
  hold_out(roster_, result_.validation_fraction, rank);
  if (earlier_ && has_side(Side::Test) && !has_side(Side::Validation)) {
    // The weights have seen it all, but these images only choose an epoch: the test set gives the
    // score.
    for (Item& item : roster_.items) item.seen = Seen::Never;
    hold_out(roster_, result_.validation_fraction, rank);
  }
}

void Opening::survey_sample(Side side) {
  Preprocessing preprocessing = options_.preprocessing;
  std::optional<Augment> augment = side == Side::Train ? options_.augment : Augment::None;
  if (!augment || !is_complete(preprocessing)) {
    const Survey survey(roster_.all.subset(roster_.on(side)));
    preprocessing =
        survey.complete(survey.adapt(preprocessing, options_.binding.value_or(preprocessing)));
    augment = augment.value_or(survey.augment());
  }
  roster_.all = roster_.all.with(preprocessing);
  result_.augment = *augment;
}

/// Glances at each used image that it has not yet, and caches it once there is a preprocessing.
/// Test images are scored only at the end, so they leave the cache to the others.
void Opening::decode(bool keep_unreadable) {
  std::vector<Item>& items = roster_.items;
  const Dataset& all = roster_.all;
  roster_.glances.resize(items.size());
  std::vector<std::string> failures(items.size());
  const auto is_due = [&](std::int64_t i) {
    return items[i].side != Side::Unused && !roster_.glances[i].readable();
  };
  std::int64_t total = 0;
  for (std::int64_t i = 0; i < roster_.size(); ++i) total += is_due(i) ? 1 : 0;
  std::atomic<std::int64_t> done = 0;
  const Geometry scored(all.preprocessing());
  const Geometry trained(all.preprocessing(), result_.augment, /*shuffled=*/true, all.target_kind(),
                         options_.transform);
  for_each_image(roster_.size(), [&](std::int64_t i, int worker) {
    if (!is_due(i)) return;
    try {
      Sample sample = Access::store(all).start_sample(Access::place(all, i));
      if (!from_files_) items[i].content = digest_of_pixels(sample.image);
      const Glance glance = glance_at(sample.image);
      // Other bands are no damage to skip: the survey refuses them.
      if (is_complete(all.preprocessing()) && items[i].side != Side::Test &&
          channels_fit(sample.image.channels(), all.preprocessing().channels)) {
        Access::store(all).keep(Access::place(all, i),
                                items[i].side == Side::Train ? trained : scored, std::move(sample));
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
  std::vector<std::int64_t> total(roster_.strata().size());
  std::vector<std::vector<std::int64_t>> bad(total.size());
  for (std::int64_t i = 0; i < roster_.size(); ++i) {
    const Item& item = roster_.items[i];
    if (!item.is_in_split() || item.side == ignored) continue;
    ++total[item.label];
    if (!roster_.glances[i].readable()) bad[item.label].push_back(i);
  }
  for (std::size_t label = 0; label < total.size(); ++label) {
    if (2 * std::ssize(bad[label]) <= total[label]) continue;
    fail(
        "{} of the {} images{} cannot be read, such as {}: {}. Expected whole files in one of "
        "these formats: {}",
        bad[label].size(), total[label],
        roster_.has_labels() ? fmt::format(" of class '{}'", roster_.all.classes()[label]) : "",
        roster_.all.name(bad[label][0]), failures[bad[label][0]], fmt::join(image_formats(), ", "));
  }
}

void Opening::require_two_classes() const {
  const Dataset train = roster_.all.subset(roster_.on(Side::Train));
  if (train.size() == 0) fail("there are no training images");
  if (train.class_counts()[train.label(0)] == train.size()) {
    fail(
        "all {} training images are of class '{}', such as {}. Expected at least two classes, each "
        "in a subfolder of its own",
        train.size(), train.classes()[train.label(0)], train.name(0));
  }
}

void Opening::settle_defaults() {
  const std::vector<std::int64_t> train = roster_.on(Side::Train);
  if (train.empty()) fail("there are no training images");
  const Survey survey(roster_.all, roster_.glances, train);
  const Preprocessing binding = options_.binding.value_or(options_.preprocessing);
  Preprocessing preprocessing = survey.adapt(options_.preprocessing, binding);
  // A model that is being replayed has its range, even if that is the whole scale.
  if (!recorded_ || !is_complete(preprocessing)) preprocessing.range = survey.range(preprocessing);
  preprocessing = survey.complete(preprocessing);
  // Training can follow the data's own levels, where those of its starting weights would hide them.
  const std::string cause = recorded_ ? "" : survey.level_mismatch(preprocessing);
  if (!cause.empty() && (!binding.mean.empty() || binding.range != LevelRange())) {
    add(Finding{"range", cause});
  } else if (!cause.empty()) {
    preprocessing.mean = preprocessing.deviation = {};
    preprocessing.range = survey.range({});
    preprocessing = survey.complete(preprocessing);
    add(Finding{"range", cause + ". The normalisation follows the data instead"});
  }
  roster_.all = roster_.all.with(preprocessing);
  for (Finding& finding : survey.losses(roster_.all.preprocessing())) add(std::move(finding));
  result_.augment = options_.augment.value_or(survey.augment());
}

void Opening::add_unreadable() {
  if (result_.skipped.empty()) return;
  std::vector<std::string> paths;
  paths.reserve(result_.skipped.size());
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
  // One renumbering for all the sets, which need not hold every class of the source.
  std::vector<std::int64_t> used = roster_.on(Side::Train);
  const auto trained = std::ssize(used);
  const std::vector<std::int64_t> held_out = roster_.on(Side::Validation);
  used.insert(used.end(), held_out.begin(), held_out.end());
  const std::vector<std::int64_t> in_split = used;
  std::ranges::copy(roster_.on(Side::Test), std::back_inserter(used));
  Dataset all = roster_.all.subset(used);
  if (!options_.classes.empty()) all = all.with_classes(options_.classes);
  for (const auto side : {&Size2d::height, &Size2d::width}) {
    std::vector<std::int64_t> lengths;
    for (const std::int64_t i : in_split) {
      if (!roster_.glances.empty() && roster_.glances[i].readable())
        lengths.push_back(roster_.glances[i].size.*side);
    }
    if (lengths.empty()) break;
    std::ranges::sort(lengths);
    result_.median_image.*side = lengths[lengths.size() / 2];
    result_.largest_image.*side = lengths.back();
  }
  result_.targets = options_.targets;
  result_.targets.kind = all.target_kind();
  std::iota(used.begin(), used.end(), 0);
  result_.train = all.subset({used.begin(), used.begin() + trained});
  result_.validation = all.subset({used.begin() + trained, used.begin() + std::ssize(in_split)});
  result_.test = all.subset({used.begin() + std::ssize(in_split), used.end()});
  return result_;
}

}  // namespace linnet::data
