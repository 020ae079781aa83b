#include "vision/data/src/split_builder.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/internal/check.h"
#include "vision/data/internal/each_image.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/copies.h"
#include "vision/data/src/dataset_stats.h"
#include "vision/data/src/leaks.h"
#include "vision/data/src/review.h"
#include "vision/data/src/split.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

using Access = detail::DatasetAccess;

constexpr double kUsualValidationFraction = 0.2;
/// This many validation images are enough to choose an epoch and thresholds, when a test set gives
/// the final score.
constexpr double kMostValidationBesideTest = 3000;

Split split_of(Part part) {
  return part == Part::Train        ? Split::Train
         : part == Part::Validation ? Split::Validation
                                    : Split::Test;
}

std::uint64_t digest_of_pixels(const Image& image) {
  return with_value_type(image, [&]<typename T>(T) {
    const std::span<const T> values = image.values<T>();
    return digest_of({reinterpret_cast<const std::uint8_t*>(values.data()), values.size_bytes()});
  });
}

/// Returns the class by which an image is stratified: the rarest of its own classes, or the
/// commonest of all if it has none.
std::int64_t stratum_of(const std::vector<std::int64_t>& own,
                        const std::vector<std::int64_t>& counts) {
  if (own.empty()) return std::ranges::max_element(counts) - counts.begin();
  return std::ranges::min(own, {}, [&](std::int64_t label) { return counts[label]; });
}

}  // namespace

SplitBuilder::SplitBuilder(Dataset all, const std::vector<Part>& parts, const OpenOptions& options)
    : options_(options),
      samples_{std::move(all)},
      from_files_(samples_.all.size() > 0 && Access::store(samples_.all).origin.bytes),
      seed_(options.seed) {
  // The test set's labels must not shape the split.
  std::vector<std::int64_t> counts(samples_.all.classes().size());
  for (std::int64_t i = 0; i < samples_.all.size(); ++i) {
    if (!parts.empty() && parts[i] == Part::Test) continue;
    for (const std::int64_t label : samples_.all.classes_in(i)) ++counts[label];
  }
  for (std::int64_t i = 0; i < samples_.all.size(); ++i) {
    samples_.items.push_back({.label = stratum_of(samples_.all.classes_in(i), counts),
                              .split = parts.empty() ? Split::Train : split_of(parts[i]),
                              .group = i});
  }
  group_copies(samples_);
  if (!options.split.empty()) recorded_.emplace(options.split);
  if (!options.earlier_split.empty()) earlier_.emplace(options.earlier_split);
  has_own_validation_ = has_images_in(Split::Validation);
  result_.has_test_set = has_own_validation_ && has_images_in(Split::Test);
  if (!has_own_validation_ && has_images_in(Split::Test)) result_.scored_part = Part::Test;
  const double most = result_.scored_part == Part::Test
                          ? kMostValidationBesideTest /
                                static_cast<double>(samples_.indices_in(Split::Train).size())
                          : 1;
  result_.validation_fraction =
      options.validation_fraction.value_or(std::min(kUsualValidationFraction, most));
}

// The split and the defaults are settled twice: first roughly, so that each image can be cached in
// the form that it will be used in, and then with all that decoding has shown.
Splits SplitBuilder::for_training(bool keep_unreadable) {
  // Before version 3, a run without a validation set validated on the test set, so it still does
  // when it resumes.
  const bool is_older = recorded_ && recorded_->version() < 3;
  if (is_older && result_.scored_part == Part::Test && !recorded_->seed()) {
    for (const std::int64_t i : samples_.indices_in(Split::Test))
      samples_.items[i].split = Split::Validation;
    has_own_validation_ = true;
    result_.scored_part = Part::Validation;
  }
  identify();
  assign_splits();
  if (!keep_unreadable && samples_.has_labels()) require_two_classes();
  estimate_defaults(Split::Train);
  decode(keep_unreadable);
  if (options_.split != kUnrecordedSplit) group_copies(samples_, /*with_related=*/!is_older);
  remove_leaks();
  if (recorded_) add(changes_since(samples_, *recorded_, has_own_validation_));
  if (!recorded_ && !keep_unreadable) require_validation_images();
  add_unreadable();
  for (Finding& finding : review(samples_)) add(std::move(finding));
  settle_defaults();
  result_.split =
      SplitRecord::of(samples_, has_own_validation_ ? std::nullopt : std::optional(seed_));
  result_.has_validation_set = has_own_validation_;
  return finish();
}

/// Makes the final split, and leaves out the images that would leak between its sets. A run that
/// resumes keeps the images that it had.
void SplitBuilder::remove_leaks() {
  const SplitRecord* const fixed = recorded_ ? &*recorded_ : nullptr;
  add(drop_leaks_from_training(samples_, /*only_test=*/!has_own_validation_, fixed));
  // The record of a run includes what its starting weights were trained on.
  const std::optional<SplitRecord>& known = recorded_ ? recorded_ : earlier_;
  const auto is_clear = [&](Split split) {
    return known->kept_clear_of(samples_, samples_.indices_in(split));
  };
  if (known) known->find_resaved(samples_);
  assign_splits();
  if (known && has_own_validation_ && !is_clear(Split::Validation))
    add(drop_trained_images(samples_, Split::Validation, *known, fixed));
  if (known && result_.scored_part == Part::Test && !is_clear(Split::Test))
    add(drop_trained_images(samples_, Split::Test, *known));
  add(drop_copies_of_earlier_splits(samples_, Split::Test));
  if (!has_images_in(Split::Test)) result_.scored_part = Part::Validation;
}

void SplitBuilder::require_validation_images() const {
  if (has_images_in(Split::Validation) ||
      (!has_own_validation_ && result_.validation_fraction == 0))
    return;
  const auto is_trained = [](const Item& item) { return item.seen >= Seen::Trained; };
  fail("no image is left to validate on; {}",
       std::ranges::any_of(samples_.items, is_trained)
           ? "the weights were trained on all of them. Add new images, or a val/ folder of them"
       : samples_.all.group(0).empty()
           ? "a class needs at least two readable images that are not copies of each other"
           : "that takes a group with at most half of the images");
}

Splits SplitBuilder::for_scoring() {
  if (options_.part == Part::Test && !has_images_in(Split::Test))
    fail("the data has no test set with labels");
  if (options_.part != Part::Validation) result_.scored_part = options_.part;
  const Split wanted = split_of(result_.scored_part);
  if (recorded_ || wanted == Split::Test) identify();
  const std::vector<Item> listed = samples_.items;
  if (!has_own_validation_ && wanted != Split::Test) {
    for (Item& item : samples_.items)
      item.split = item.split == Split::Test ? Split::Unused : wanted;
    if (recorded_ && !recorded_->came_split()) keep_unseen_images();
  }
  const auto keep_only = [&](Split kept) {
    for (Item& item : samples_.items)
      item.split = item.split == kept ? Split::Validation : Split::Unused;
  };
  keep_only(wanted);
  if (!has_images_in(Split::Validation)) {
    fail(
        "the folder holds nothing but training images of the recorded split. `eval --split train` "
        "scores those");
  }
  finish();  // This refuses a class that the model lacks before any image is decoded.
  estimate_defaults(Split::Validation);
  decode(/*keep_unreadable=*/false);
  add_unreadable();
  if (wanted != Split::Train &&
      !(recorded_ && recorded_->kept_clear_of(samples_, samples_.indices_in(Split::Validation)))) {
    if (has_own_validation_ || wanted == Split::Test) {
      clear_scored_of_training(listed, wanted);
      keep_only(wanted);
    }
    if (recorded_) recorded_->find_resaved(samples_);
    if (recorded_) add(drop_trained_images(samples_, Split::Validation, *recorded_));
  }
  const DatasetStats stats(samples_.all, samples_.image_stats,
                           samples_.indices_in(Split::Validation));
  if (const std::string cause = stats.level_mismatch(samples_.all.preprocessing());
      !cause.empty()) {
    fail("{}. Scale the images as those of training were, or fine-tune the model on them", cause);
  }
  result_.augment = Augment::None;
  return finish();
}

/// In a folder that Linnet has split, moves to training the images that the recorded run trained
/// on, or may have.
void SplitBuilder::keep_unseen_images() {
  if (!recorded_->recall(samples_)) return;
  if (!recorded_->is_complete() && !recorded_->finds_whole_validation_set(samples_)) {
    // Only their pixels show which other images are copies of the validation images.
    for (Item& item : samples_.items)
      item.split = item.is_train_or_validation() ? Split::Train : item.split;
    decode(/*keep_unreadable=*/false);
    group_copies(samples_, /*with_related=*/recorded_->version() >= 3);
    recorded_->recall(samples_);
  }
  add(keep_unseen(samples_, *recorded_));
}

/// Leaves out the images to score that are copies of images in the folder's earlier splits, if the
/// model may have used those. `listed` has the splits that the data gives, and the images to score
/// are back in theirs afterwards.
void SplitBuilder::clear_scored_of_training(const std::vector<Item>& listed, Split scored) {
  const auto was_trained = [&](const Item& item) {
    return item.split == Split::Train && recorded_->has_trained(item);
  };
  const bool may_have_used =
      recorded_ ? std::ranges::any_of(listed, was_trained) : scored == Split::Test;
  for (std::int64_t i = 0; i < samples_.size(); ++i) {
    Item& item = samples_.items[i];
    const bool is_new = recorded_ && recorded_->is_complete() && listed[i].split == Split::Train &&
                        !was_trained(listed[i]);
    const bool is_compared = may_have_used && listed[i].split < scored && !is_new;
    item.split = item.split == Split::Validation || is_compared ? listed[i].split : Split::Unused;
  }
  if (!may_have_used) return;
  decode(/*keep_unreadable=*/true);
  group_copies(samples_);
  const std::optional<Finding> finding = drop_copies_of_earlier_splits(samples_, scored);
  if (!has_images_in(scored)) fail("{}, and none is left", finding->message);
  add(finding);
}

/// Computes each item's `key` and, for files, the digest of its content.
void SplitBuilder::identify() {
  const bool has_version_1 =
      (recorded_ && recorded_->version() == 1) || (earlier_ && earlier_->version() == 1);
  for_each_image(samples_.size(), [&](std::int64_t i, int) {
    Item& item = samples_.items[i];
    if (item.split == Split::Unused) return;
    if (!from_files_) {
      item.key = key_digest(std::filesystem::path(samples_.all.name(i)).filename().string());
      return;
    }
    const detail::Origin& origin = Access::store(samples_.all).origin;
    item.key = key_digest(origin.key(Access::place(samples_.all, i)));
    try {
      const std::vector<std::uint8_t> bytes = origin.bytes(Access::place(samples_.all, i));
      item.content = digest_of(bytes);
      if (has_version_1) item.content_v1 = digest_v1_of(bytes);
    } catch (const Error&) {
      item.content = 0;  // Decoding reports it.
    }
  });
}

void SplitBuilder::assign_splits() {
  if (recorded_) seed_ = recorded_->seed().value_or(seed_);
  if (has_own_validation_) return;
  const bool knows_contents = from_files_ || !samples_.image_stats.empty();
  // A folder may gain files during a run, but a program that adds images means them to be used.
  const bool has_grown = recorded_ && !from_files_ && !recorded_->entries().empty() &&
                         std::ranges::count_if(samples_.items, &Item::is_train_or_validation) >
                             std::ssize(recorded_->entries());
  if (recorded_ && knows_contents && !has_grown && options_.split != kUnrecordedSplit) {
    replay(samples_, *recorded_);
    if (!samples_.indices_in(Split::Train).empty()) return;
    const std::optional<Finding> changes = changes_since(samples_, *recorded_, has_own_validation_);
    fail("the data holds none of the training images of the recorded split{}",
         changes ? "; " + changes->message : "");
  }
  // Reuse the earlier run's seed, so that its validation images stay in validation.
  if (earlier_ && knows_contents && earlier_->recall(samples_))
    seed_ = earlier_->seed().value_or(seed_);
  for (Item& item : samples_.items) item.seen = item.is_resaved ? Seen::Trained : item.seen;
  const auto rank = [&](std::int64_t i) {
    return rank_of(seed_,
                   from_files_ ? samples_.items[i].content : key_digest(samples_.all.name(i)));
  };
  choose_validation(samples_, result_.validation_fraction, rank);
  if (earlier_ && has_images_in(Split::Test) && !has_images_in(Split::Validation)) {
    // The weights have trained on every image. Validation may reuse some, since it only chooses an
    // epoch and the test set gives the score.
    for (Item& item : samples_.items) item.seen = Seen::Never;
    choose_validation(samples_, result_.validation_fraction, rank);
  }
}

void SplitBuilder::estimate_defaults(Split split) {
  Preprocessing preprocessing = options_.preprocessing;
  std::optional<Augment> augment = split == Split::Train ? options_.augment : Augment::None;
  if (!augment || !is_complete(preprocessing)) {
    const DatasetStats stats(samples_.all.subset(samples_.indices_in(split)));
    preprocessing =
        stats.complete(stats.adapt(preprocessing, options_.binding.value_or(preprocessing)));
    augment = augment.value_or(stats.augment());
  }
  samples_.all = samples_.all.with(preprocessing);
  result_.augment = *augment;
}

/// Computes the ImageStats of each used image that has none yet, and caches the image once there is
/// a preprocessing. Test images are scored only at the end, so they leave the cache to the others.
void SplitBuilder::decode(bool keep_unreadable) {
  std::vector<Item>& items = samples_.items;
  const Dataset& all = samples_.all;
  samples_.image_stats.resize(items.size());
  std::vector<std::string> failures(items.size());
  const auto is_due = [&](std::int64_t i) {
    return items[i].split != Split::Unused && !samples_.image_stats[i].readable();
  };
  std::int64_t total = 0;
  for (std::int64_t i = 0; i < samples_.size(); ++i) total += is_due(i) ? 1 : 0;
  std::atomic<std::int64_t> done = 0;
  const Geometry scored(all.preprocessing());
  const Geometry trained(all.preprocessing(), result_.augment, /*shuffled=*/true, all.target_kind(),
                         options_.transform);
  for_each_image(samples_.size(), [&](std::int64_t i, int worker) {
    if (!is_due(i)) return;
    try {
      Sample sample = Access::store(all).start_sample(Access::place(all, i));
      if (!from_files_) items[i].content = digest_of_pixels(sample.image);
      const ImageStats stats = image_stats_of(sample.image);
      // An image with other bands is not damaged, so it is not skipped. DatasetStats refuses it
      // later.
      if (is_complete(all.preprocessing()) && items[i].split != Split::Test &&
          channels_fit(sample.image.channels(), all.preprocessing().channels)) {
        Access::store(all).keep(Access::place(all, i),
                                items[i].split == Split::Train ? trained : scored,
                                std::move(sample));
      }
      samples_.image_stats[i] = stats;
    } catch (const Error& error) {
      samples_.image_stats[i] = {};
      failures[i] = error.what();
    }
    const std::int64_t count = ++done;
    if (worker == 0 && count < total && options_.on_progress) options_.on_progress(count, total);
  });
  if (options_.on_progress) options_.on_progress(total, total);

  // A good validation set must not hide a class that cannot be trained.
  if (!keep_unreadable && (has_own_validation_ || recorded_))
    require_mostly_readable(failures, Split::Validation);
  if (!keep_unreadable) require_mostly_readable(failures, Split::Unused);
  for (std::int64_t i = 0; i < samples_.size(); ++i) {
    if (items[i].split == Split::Unused || samples_.image_stats[i].readable()) continue;
    if (!keep_unreadable) result_.skipped.push_back({all.name(i), failures[i]});
    items[i].split = Split::Unused;
  }
}

/// Throws if over half of some class's images cannot be read, not counting those in the split
/// `ignored`.
void SplitBuilder::require_mostly_readable(const std::vector<std::string>& failures,
                                           Split ignored) const {
  std::vector<std::int64_t> total(samples_.strata().size());
  std::vector<std::vector<std::int64_t>> bad(total.size());
  for (std::int64_t i = 0; i < samples_.size(); ++i) {
    const Item& item = samples_.items[i];
    if (!item.is_train_or_validation() || item.split == ignored) continue;
    ++total[item.label];
    if (!samples_.image_stats[i].readable()) bad[item.label].push_back(i);
  }
  for (std::size_t label = 0; label < total.size(); ++label) {
    if (2 * std::ssize(bad[label]) <= total[label]) continue;
    fail(
        "{} of the {} images{} cannot be read, such as {}: {}. Expected whole files in one of "
        "these formats: {}",
        bad[label].size(), total[label],
        samples_.has_labels() ? fmt::format(" of class '{}'", samples_.all.classes()[label]) : "",
        samples_.all.name(bad[label][0]), failures[bad[label][0]],
        fmt::join(image_formats(), ", "));
  }
}

void SplitBuilder::require_two_classes() const {
  const Dataset train = samples_.all.subset(samples_.indices_in(Split::Train));
  if (train.size() == 0) fail("there are no training images");
  if (train.class_counts()[train.label(0)] == train.size()) {
    fail(
        "all {} training images are of class '{}', such as {}. Expected at least two classes, each "
        "in a subfolder of its own",
        train.size(), train.classes()[train.label(0)], train.name(0));
  }
}

void SplitBuilder::settle_defaults() {
  const std::vector<std::int64_t> train = samples_.indices_in(Split::Train);
  if (train.empty()) fail("there are no training images");
  const DatasetStats stats(samples_.all, samples_.image_stats, train);
  const Preprocessing binding = options_.binding.value_or(options_.preprocessing);
  Preprocessing preprocessing = stats.adapt(options_.preprocessing, binding);
  // A run that resumes keeps its range of levels, even if that is the whole scale.
  if (!recorded_ || !is_complete(preprocessing)) preprocessing.range = stats.range(preprocessing);
  preprocessing = stats.complete(preprocessing);
  // If the starting weights' normalisation would blank or clamp the images, use the data's own,
  // unless the caller chose it.
  const std::string cause = recorded_ ? "" : stats.level_mismatch(preprocessing);
  if (!cause.empty() && (!binding.mean.empty() || binding.range != LevelRange())) {
    add(Finding{"range", cause});
  } else if (!cause.empty()) {
    preprocessing.mean = preprocessing.deviation = {};
    preprocessing.range = stats.range({});
    preprocessing = stats.complete(preprocessing);
    add(Finding{"range", cause + ". The normalisation follows the data instead"});
  }
  samples_.all = samples_.all.with(preprocessing);
  for (Finding& finding : stats.losses(samples_.all.preprocessing())) add(std::move(finding));
  result_.augment = options_.augment.value_or(stats.augment());
}

void SplitBuilder::add_unreadable() {
  if (result_.skipped.empty()) return;
  std::vector<std::string> paths;
  paths.reserve(result_.skipped.size());
  for (const Skipped& skipped : result_.skipped) paths.push_back(skipped.name);
  add(Finding{"unreadable",
              fmt::format("{} images cannot be read and are left out, such as {}: {}", paths.size(),
                          paths[0], result_.skipped[0].cause),
              paths});
}

void SplitBuilder::add(std::optional<Finding> finding) {
  if (finding) result_.findings.push_back(std::move(*finding));
}

Splits SplitBuilder::finish() {
  // The classes are renumbered once for all the sets, since a single set need not hold every class.
  std::vector<std::int64_t> used = samples_.indices_in(Split::Train);
  const auto trained = std::ssize(used);
  const std::vector<std::int64_t> validation = samples_.indices_in(Split::Validation);
  used.insert(used.end(), validation.begin(), validation.end());
  const std::vector<std::int64_t> in_split = used;
  std::ranges::copy(samples_.indices_in(Split::Test), std::back_inserter(used));
  Dataset all = samples_.all.subset(used);
  if (!options_.classes.empty()) all = all.with_classes(options_.classes);
  for (const auto axis : {&Size2d::height, &Size2d::width}) {
    std::vector<std::int64_t> lengths;
    for (const std::int64_t i : in_split) {
      if (!samples_.image_stats.empty() && samples_.image_stats[i].readable())
        lengths.push_back(samples_.image_stats[i].size.*axis);
    }
    if (lengths.empty()) break;
    std::ranges::sort(lengths);
    result_.median_image.*axis = lengths[lengths.size() / 2];
    result_.largest_image.*axis = lengths.back();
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
