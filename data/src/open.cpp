#include <linnet/dataset.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/src/check.h"
#include "data/src/catalogue.h"
#include "data/src/each_image.h"
#include "data/src/input.h"
#include "data/src/split.h"
#include "data/src/store.h"
#include "data/src/survey.h"

namespace linnet::data {
namespace {

void check_open_options(std::string_view op, const OpenOptions& options) {
  check_preprocessing(op, options.preprocessing);
  if (!(options.validation_fraction >= 0 && options.validation_fraction < 1)) {
    fail("{}: validation_fraction must be in [0, 1), not {}", op, options.validation_fraction);
  }
  if (options.cache_bytes < 0) fail("{}: cache_bytes {} is negative", op, options.cache_bytes);
}

/// Numbers the classes as a model does. A class that it lacks is an Error only if it is used.
void adopt_classes(const std::vector<std::string>& classes, Catalogue& catalogue) {
  Source& source = catalogue.source;
  std::vector<std::optional<std::int64_t>> labels;
  for (std::int64_t own = 0; own < std::ssize(source.classes); ++own) {
    labels.push_back(find_class(classes, source.classes[own]));
    if (!labels.back() && catalogue.is_idx && own < std::ssize(classes)) labels.back() = own;
  }
  for (std::size_t i = 0; i < source.labels.size(); ++i) {
    const std::optional<std::int64_t> label = labels[source.labels[i]];
    if (!label && (catalogue.sides.empty() || catalogue.sides[i] != Side::Unused)) {
      const auto shown = std::span(classes).first(std::min<std::size_t>(classes.size(), 20));
      fail("class '{}' is not among the {} expected: {}{}", source.classes[source.labels[i]],
           classes.size(), fmt::join(shown, ", "), shown.size() < classes.size() ? ", ..." : "");
    }
    source.labels[i] = label.value_or(0);
  }
  source.classes = classes;
}

enum class Purpose { Training, Scoring };

/// Lists a folder and settles the side of each image, unless that takes a new split.
Catalogue catalogue_folder(const std::filesystem::path& folder, const OpenOptions& options,
                           Purpose purpose) {
  std::optional<Catalogue> idx = catalogue_idx(folder);
  Catalogue catalogue = idx ? std::move(*idx) : catalogue_classes(folder);
  catalogue.source.cache_bytes = catalogue.is_idx ? 0 : options.cache_bytes;
  std::vector<Side>& sides = catalogue.sides;
  if (sides.empty() && !options.split.empty()) {
    sides =
        (purpose == Purpose::Training ? replay_split : sides_to_score)(catalogue, options.split);
    const Side needed = purpose == Purpose::Training ? Side::Train : Side::Validation;
    if (std::find(sides.begin(), sides.end(), needed) == sides.end()) {
      fail("{} holds {} training images of the recorded split", folder.string(),
           purpose == Purpose::Training ? "none of the" : "nothing but");
    }
  } else if (!sides.empty()) {
    catalogue.digest = {};  // There is no split to record.
  }
  if (purpose == Purpose::Scoring) {
    sides.resize(catalogue.source.labels.size(), Side::Validation);
    std::replace(sides.begin(), sides.end(), Side::Train, Side::Unused);
  }
  if (!options.classes.empty()) adopt_classes(options.classes, catalogue);
  return catalogue;
}

/// The steps from a list of images to checked and cached sets.
class Opening {
 public:
  Opening(std::string_view op, Dataset all, Catalogue catalogue, const OpenOptions& options)
      : op_(op), all_(std::move(all)), catalogue_(std::move(catalogue)), options_(options) {}

  Splits run(Purpose purpose) {
    const bool is_new_split = sides().empty();
    if (is_new_split) {
      sides().resize(all_.size(), Side::Train);
      hold_out(all_, catalogue_.key, options_, sides());
    }
    if (purpose == Purpose::Training) require_two_classes();
    settle_defaults(purpose);
    if (!catalogue_.is_idx) drop_unreadable(is_new_split);
    // Again without the unreadable images. The others keep their ranks, so few change sides.
    if (is_new_split) hold_out(all_, catalogue_.key, options_, sides());

    result_.train = on_side(Side::Train);
    result_.validation = on_side(Side::Validation);
    if (result_.validation.size() == 0 && (!is_new_split || options_.validation_fraction > 0) &&
        options_.split.empty()) {
      fail("{}: no image is left to validate on; a class needs at least two readable images", op_);
    }
    result_.skipped = std::move(catalogue_.skipped);
    if (purpose == Purpose::Training && catalogue_.digest) {
      result_.split = record_split(catalogue_, sides());
    }
    return std::move(result_);
  }

 private:
  std::vector<Side>& sides() { return catalogue_.sides; }

  Dataset on_side(Side side) {
    std::vector<std::int64_t> indices;
    for (std::int64_t i = 0; i < all_.size(); ++i) {
      if (sides()[i] == side) indices.push_back(i);
    }
    return all_.subset(indices);
  }

  void require_two_classes() {
    const Dataset train = on_side(Side::Train);
    if (train.size() == 0) fail("{}: there are no training images", op_);
    if (train.class_counts()[train.label(0)] == train.size()) {
      fail(
          "{}: all {} training images are of class '{}', such as {}. Expected at least two "
          "classes, "
          "each in a subfolder of its own",
          op_, train.size(), train.classes()[train.label(0)], train.name(0));
    }
  }

  void settle_defaults(Purpose purpose) {
    const bool training = purpose == Purpose::Training;
    Preprocessing preprocessing = options_.preprocessing;
    std::optional<Augment> augment = training ? options_.augment : Augment::None;
    if (!augment || !is_complete(preprocessing)) {
      const Survey survey(op_, on_side(training ? Side::Train : Side::Validation));
      preprocessing = survey.complete(preprocessing);
      augment = augment.value_or(survey.augment());
    }
    all_ = all_.with(preprocessing);
    result_.augment = *augment;
  }

  /// Reads each used image into the cache, and gives the cause for each one that fails.
  std::vector<std::optional<std::string>> read_all() {
    std::vector<std::optional<std::string>> failures(all_.size());
    const std::int64_t total =
        all_.size() - std::count(sides().begin(), sides().end(), Side::Unused);
    std::atomic<std::int64_t> done = 0;
    for_each_image(all_.size(), [&](std::int64_t i, int worker) {
      if (sides()[i] == Side::Unused) return;
      const Augment augment = sides()[i] == Side::Train ? result_.augment : Augment::None;
      try {
        detail::DatasetAccess::prepared(all_, i, Geometry(all_.preprocessing(), augment));
      } catch (const Error& error) {
        failures[i] = error.what();
      }
      const std::int64_t count = ++done;
      if (worker == 0 && count < total && options_.on_progress) options_.on_progress(count, total);
    });
    if (options_.on_progress) options_.on_progress(total, total);
    return failures;
  }

  void drop_unreadable(bool is_new_split) {
    const std::vector<std::optional<std::string>> failures = read_all();
    // A good validation set must not hide a class that cannot be trained.
    if (!is_new_split) require_mostly_readable(failures, Side::Validation);
    require_mostly_readable(failures, Side::Unused);
    for (std::int64_t i = 0; i < all_.size(); ++i) {
      if (!failures[i]) continue;
      catalogue_.skipped.push_back({all_.name(i), *failures[i]});
      sides()[i] = Side::Unused;
    }
  }

  /// Leaves the images on side `ignored` out of the count.
  void require_mostly_readable(const std::vector<std::optional<std::string>>& failures,
                               Side ignored) {
    std::vector<std::int64_t> total(all_.classes().size());
    std::vector<std::int64_t> bad(total.size());
    const auto counts = [&](std::int64_t i) {
      return sides()[i] != Side::Unused && sides()[i] != ignored;
    };
    for (std::int64_t i = 0; i < all_.size(); ++i) {
      total[all_.label(i)] += counts(i) ? 1 : 0;
      bad[all_.label(i)] += counts(i) && failures[i] ? 1 : 0;
    }
    for (std::int64_t i = 0; i < all_.size(); ++i) {
      const std::int64_t label = all_.label(i);
      if (failures[i] && 2 * bad[label] > total[label]) {
        fail(
            "{}: {} of the {} images of class '{}' cannot be read, such as {}: {}. Expected whole "
            "files in one of these formats: {}",
            op_, bad[label], total[label], all_.classes()[label], all_.name(i), *failures[i],
            fmt::join(image_formats(), ", "));
      }
    }
  }

  std::string_view op_;
  Dataset all_;
  Catalogue catalogue_;
  const OpenOptions& options_;
  Splits result_;
};

Splits open_for(std::string_view op, const std::filesystem::path& folder,
                const OpenOptions& options, Purpose purpose) {
  check_open_options(op, options);
  Catalogue catalogue;
  try {
    catalogue = catalogue_folder(folder, options, purpose);
  } catch (const Error& error) {
    fail("{}: {}", op, error.what());
  }
  Dataset all(std::exchange(catalogue.source, {}));
  return Opening(op, std::move(all), std::move(catalogue), options).run(purpose);
}

}  // namespace

Splits open(const std::filesystem::path& folder, const OpenOptions& options) {
  return open_for("data::open", folder, options, Purpose::Training);
}

Splits open_validation(const std::filesystem::path& folder, const OpenOptions& options) {
  return open_for("data::open_validation", folder, options, Purpose::Scoring);
}

Splits split(const Dataset& dataset, const OpenOptions& options) {
  check_open_options("data::split", options);
  if (!options.split.empty() || !options.classes.empty()) {
    fail("data::split: the options split and classes apply only to folders");
  }
  OpenOptions own = options;
  if (own.preprocessing == Preprocessing()) own.preprocessing = dataset.preprocessing();
  Catalogue catalogue{.key = [&](std::int64_t index) { return dataset.name(index); }};
  return Opening("data::split", dataset, std::move(catalogue), own).run(Purpose::Training);
}

}  // namespace linnet::data
