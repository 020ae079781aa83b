#include <linnet/dataset.h>

#include <algorithm>
#include <utility>

#include "core/internal/check.h"
#include "vision/data/formats/readers.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/class_names.h"
#include "vision/data/src/dataset_stats.h"
#include "vision/data/src/split_builder.h"
#include "vision/image/internal/input.h"

namespace linnet::data {
namespace {

void check_open_options(std::string_view op, const OpenOptions& options) {
  check_preprocessing(op, options.preprocessing);
  if (const double fraction = options.validation_fraction.value_or(0);
      !(fraction >= 0 && fraction < 1)) {
    fail("{}: validation_fraction must be in [0, 1), not {}", op, fraction);
  }
  if (options.cache_bytes < 0) fail("{}: cache_bytes {} is negative", op, options.cache_bytes);
}

/// Runs `body`, and puts the name of the public function before the message of any Error.
template <typename Body>
auto naming_errors(std::string_view op, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail("{}: {}", op, error.what());
  }
}

template <typename T>
void prepend(const std::vector<T>& first, std::vector<T>& all) {
  all.insert(all.begin(), first.begin(), first.end());
}

Splits open_files(const std::filesystem::path& path, OpenOptions options, bool for_training) {
  const FileList files(path, options.targets.encoding);
  const Reader& reader = choose_reader(files, options);
  if (!options.labels.empty()) {
    if (!options.classes.empty() && options.classes != options.labels)
      fail("--labels gives other names than the model has: {}", list_of(options.classes));
    // The data is first read without the names, since readers skip some checks once the classes are
    // known.
    if (options.classes.empty()) check_labels(reader.read(files, options).source, options);
    options.classes = options.labels;
  }
  Listing listing = reader.read(files, options);
  if (const std::string named = name_numbered_classes(listing.source, options.classes);
      !named.empty()) {
    // A model that is being scored may have learnt its names from other data, which numbered them
    // differently.
    if (for_training) {
      listing.notes.push_back(named);
    } else {
      listing.findings.push_back({"numbered_classes", named});
    }
  }
  listing.source.cache_bytes = listing.is_idx ? 0 : options.cache_bytes;
  options.targets = listing.targets;
  options.targets.layout = reader.name;
  if (Preprocessing& input = options.preprocessing;
      listing.tile_scale > 0 && (input.resize == Resize::Auto || input.resize == Resize::Tile)) {
    input.resize = Resize::Tile;
    if (input.tile_scale == 0) input.tile_scale = listing.tile_scale;
  }
  if (options.trains_on_validation)
    std::ranges::replace(listing.parts, Part::Validation, Part::Train);
  const Dataset all(std::move(listing.source));
  detail::DatasetAccess::store(all).origin = listing.origin;
  SplitBuilder builder(all, listing.parts, options);
  Splits splits = for_training ? builder.for_training() : builder.for_scoring();
  prepend(listing.skipped, splits.skipped);
  prepend(listing.findings, splits.findings);
  splits.notes = listing.notes;
  if (!for_training) return splits;

  if (options.numbers_in_order && options.labels.empty() &&
      all.target_kind() == TargetKind::Label && are_numbers(splits.train.classes())) {
    const std::vector<std::string> classes = in_natural_order(splits.train.classes());
    for (Dataset* set : {&splits.train, &splits.validation, &splits.test})
      *set = set->with_classes(classes);
  }
  std::vector<std::string> used = std::move(listing.label_files);
  for (const Dataset* set : {&splits.train, &splits.validation, &splits.test}) {
    for (std::int64_t i = 0; i < set->size() && !listing.is_idx; ++i) used.push_back(set->name(i));
  }
  splits.unused_files = files.unused(used);
  return splits;
}

OpenOptions options_for(std::string_view op, const Dataset& dataset, OpenOptions options) {
  check_open_options(op, options);
  if (!options.labels.empty())
    fail("{}: labels are for files; a Dataset names its own classes", op);
  if (options.preprocessing == Preprocessing()) options.preprocessing = dataset.preprocessing();
  return options;
}

}  // namespace

Splits open(const std::filesystem::path& folder, const OpenOptions& options) {
  constexpr std::string_view op = "data::open";
  if (options.part != Part::Validation) fail("{}: only open_validation takes a part", op);
  check_open_options(op, options);
  return naming_errors(op, [&] { return open_files(folder, options, /*for_training=*/true); });
}

TargetKind find_target_kind(const std::filesystem::path& path, const OpenOptions& options) {
  if (options.targets.kind) return *options.targets.kind;
  return naming_errors("data::open", [&] {
    const FileList files(path, options.targets.encoding);
    const Reader& reader = choose_reader(files, options);
    // A table's kind of target depends on its cells, so it has to be read.
    return reader.name == "table" ? reader.read(files, options).source.target_kind
                                  : reader.kinds[0];
  });
}

Size2d typical_image_size(const std::filesystem::path& path, const OpenOptions& options) {
  return naming_errors("data::open", [&] {
    const FileList files(path, options.targets.encoding);
    return typical_image_size(Dataset(choose_reader(files, options).read(files, options).source));
  });
}

Size2d typical_image_size(const Dataset& dataset) { return DatasetStats(dataset).median_size(); }

Splits open_validation(const std::filesystem::path& folder, const OpenOptions& options) {
  constexpr std::string_view op = "data::open_validation";
  check_open_options(op, options);
  return naming_errors(op, [&] { return open_files(folder, options, /*for_training=*/false); });
}

Splits split(const Dataset& dataset, const OpenOptions& options) {
  constexpr std::string_view op = "data::split";
  const OpenOptions settled = options_for(op, dataset, options);
  return naming_errors(op, [&] { return SplitBuilder(dataset, {}, settled).for_training(); });
}

Splits check(const Dataset& train, const Dataset& validation, const OpenOptions& options) {
  constexpr std::string_view op = "data::check";
  const OpenOptions settled = options_for(op, train, options);
  const std::vector<std::string>& classes =
      settled.classes.empty() ? train.classes() : settled.classes;
  const Dataset first = train.with_classes(classes);
  const Dataset second = validation.with_classes(classes);
  std::vector parts(train.size(), Part::Train);
  parts.resize(train.size() + validation.size(), Part::Validation);
  OpenOptions unsplit = settled;
  unsplit.validation_fraction = 0;  // An empty validation set must stay empty.
  return naming_errors(op, [&] {
    SplitBuilder builder(detail::DatasetAccess::join(first, second), parts,
                         validation.size() > 0 ? settled : unsplit);
    Splits splits = builder.for_training(/*keep_unreadable=*/true);
    const auto without_leaks = [&, input = splits.train.preprocessing()](const Dataset& set,
                                                                         std::int64_t offset) {
      std::vector<std::int64_t> kept;
      for (std::int64_t i = 0; i < set.size(); ++i) {
        if (!builder.has_leaked(offset + i)) kept.push_back(i);
      }
      return set.subset(kept).with(input);
    };
    splits.train = without_leaks(first, 0);
    splits.validation = without_leaks(second, first.size());
    return splits;
  });
}

}  // namespace linnet::data
