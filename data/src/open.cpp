#include <linnet/dataset.h>

#include <algorithm>
#include <utility>

#include "core/internal/check.h"
#include "data/internal/names.h"
#include "data/src/catalogue.h"
#include "data/src/opening.h"
#include "pixels/internal/input.h"

namespace linnet::data {
namespace {

void check_open_options(std::string_view op, const OpenOptions& options) {
  check_preprocessing(op, options.preprocessing);
  if (!(options.validation_fraction >= 0 && options.validation_fraction < 1)) {
    fail("{}: validation_fraction must be in [0, 1), not {}", op, options.validation_fraction);
  }
  if (options.cache_bytes < 0) fail("{}: cache_bytes {} is negative", op, options.cache_bytes);
}

bool is_table(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

/// Masks or boxes, if they are asked for or the layout has them.
std::optional<TargetKind> spatial_kind(const std::filesystem::path& path,
                                       const OpenOptions& options) {
  if (const auto kind = options.targets.kind) return is_spatial(*kind) ? kind : std::nullopt;
  if (options.folders_are_classes || !options.classes.empty()) return {};
  const bool masks = has_masks(path);
  const bool boxes = has_boxes(path);
  if (masks && boxes)
    fail("{} has both masks and boxes; give --task segment or --task detect", path.string());
  if (!masks && !boxes) return {};
  return masks ? TargetKind::Mask : TargetKind::Boxes;
}

Catalogue catalogue_any(const std::filesystem::path& path, const OpenOptions& options) {
  if (const auto kind = spatial_kind(path, options)) {
    return (kind == TargetKind::Mask ? catalogue_masks : catalogue_boxes)(path, options);
  }
  if (is_table(path)) return catalogue_table(path, options);
  const TargetFormat& targets = options.targets;
  if (targets.kind.value_or(TargetKind::Label) != TargetKind::Label ||
      (options.classes.empty() && !(targets.columns.empty() && targets.group_column.empty()))) {
    fail("tags, numbers and groups come from a CSV table, but {} is no file", path.string());
  }
  std::optional<Catalogue> idx = catalogue_idx(path);
  return idx ? std::move(*idx) : catalogue_classes(path, options);
}

Catalogue catalogue_folder(const std::filesystem::path& folder, const OpenOptions& options) {
  Catalogue catalogue = catalogue_any(folder, options);
  catalogue.source.cache_bytes = catalogue.is_idx ? 0 : options.cache_bytes;
  if (options.part == Part::Test && !catalogue.has_test) {
    fail("{} has no test set with labels", folder.string());
  }
  // IDX files give only numbers, which stand for a model's classes unless it has such names.
  const ClassIndex known(options.classes);
  std::vector<std::string>& classes = catalogue.source.classes;
  for (std::size_t label = 0;
       catalogue.is_idx && label < std::min(classes.size(), options.classes.size()); ++label) {
    if (!known.find(classes[label])) classes[label] = options.classes[label];
  }
  return catalogue;
}

template <typename Finish>
Splits open_folder(std::string_view op, const std::filesystem::path& folder, OpenOptions options,
                   const Finish& finish) {
  check_open_options(op, options);
  Catalogue catalogue;
  try {
    catalogue = catalogue_folder(folder, options);
  } catch (const Error& error) {
    fail("{}: {}", op, error.what());
  }
  options.targets = catalogue.targets;
  if (Preprocessing& input = options.preprocessing;
      catalogue.tile_scale > 0 && (input.resize == Resize::Auto || input.resize == Resize::Tile)) {
    input.resize = Resize::Tile;
    if (input.tile_scale == 0) input.tile_scale = catalogue.tile_scale;
  }
  const Dataset all(std::move(catalogue.source));
  detail::DatasetAccess::store(all).origin = catalogue.origin;
  Splits splits = finish(Opening(op, all, catalogue.sides, options));
  splits.has_test_set = catalogue.has_three_parts;
  splits.skipped.insert(splits.skipped.begin(), catalogue.skipped.begin(), catalogue.skipped.end());
  splits.findings.insert(splits.findings.begin(), catalogue.findings.begin(),
                         catalogue.findings.end());
  return splits;
}

OpenOptions options_for(std::string_view op, const Dataset& dataset, OpenOptions options) {
  check_open_options(op, options);
  if (options.preprocessing == Preprocessing()) options.preprocessing = dataset.preprocessing();
  return options;
}

}  // namespace

Splits open(const std::filesystem::path& folder, const OpenOptions& options) {
  if (options.part != Part::Validation) fail("data::open: only open_validation takes a part");
  return open_folder("data::open", folder, options,
                     [](Opening opening) { return opening.for_training(); });
}

TargetKind find_target_kind(const std::filesystem::path& path, const OpenOptions& options) {
  if (options.targets.kind) return *options.targets.kind;
  try {
    if (const auto kind = spatial_kind(path, options)) return *kind;
    return is_table(path) ? catalogue_table(path, options).source.target_kind : TargetKind::Label;
  } catch (const Error& error) {
    fail("data::open: {}", error.what());
  }
}

Splits open_validation(const std::filesystem::path& folder, const OpenOptions& options) {
  return open_folder("data::open_validation", folder, options,
                     [](Opening opening) { return opening.for_scoring(); });
}

Splits split(const Dataset& dataset, const OpenOptions& options) {
  constexpr std::string_view op = "data::split";
  return Opening(op, dataset, {}, options_for(op, dataset, options)).for_training();
}

Splits check(const Dataset& train, const Dataset& validation, const OpenOptions& options) {
  constexpr std::string_view op = "data::check";
  const std::vector<std::string>& classes =
      options.classes.empty() ? train.classes() : options.classes;
  const Dataset first = train.with_classes(classes);
  const Dataset second = validation.with_classes(classes);
  std::vector sides(train.size(), Side::Train);
  sides.resize(train.size() + validation.size(), Side::Validation);
  Splits splits = Opening(op, detail::DatasetAccess::join(first, second), sides,
                          options_for(op, train, options))
                      .for_training(/*keep_unreadable=*/true);
  splits.validation = second.with(splits.train.preprocessing());
  splits.train = first.with(splits.train.preprocessing());
  return splits;
}

}  // namespace linnet::data
