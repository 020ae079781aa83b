#include <linnet/dataset.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/machine.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/store.h"
#include "vision/image/internal/collate.h"
#include "vision/image/internal/input.h"

namespace linnet::data {
namespace {

Source source_of(std::vector<std::string> classes, std::vector<Image> images,
                 std::vector<std::int64_t> labels) {
  if (images.size() != labels.size()) {
    fail("Dataset: {} images, but {} labels", images.size(), labels.size());
  }
  return {.classes = std::move(classes),
          .labels = std::move(labels),
          .read = [kept = std::move(images)](std::int64_t index) { return kept[index]; }};
}

Source source_of(std::int64_t size, std::function<Sample(std::int64_t)> read,
                 std::int64_t cache_bytes) {
  if (size < 0) fail("Dataset: size {} is negative", size);
  if (!read) fail("Dataset: the source has no read function");
  return {.labels = std::vector<std::int64_t>(size),
          .cache_bytes = cache_bytes,
          .target_kind = TargetKind::Custom,
          .extend = [read = std::move(read)](std::int64_t i, Sample& sample) { sample = read(i); }};
}

void check_index(std::string_view op, std::int64_t index, std::int64_t size) {
  if (index < 0 || index >= size) {
    fail("Dataset::{}: index {} is outside a dataset of {} images", op, index, size);
  }
}

/// Stacks the first target of each of these samples, which must not move with the pixels.
Tensor first_targets(const Dataset& dataset, const std::vector<std::int64_t>& indices) {
  const Geometry geometry(dataset.preprocessing());
  std::vector<std::vector<FieldTensor>> all;
  std::vector<const FieldTensor*> parts;
  // A batch of no samples takes its shape from the first.
  for (const std::int64_t index : indices.empty() ? std::vector<std::int64_t>{0} : indices) {
    using Access = detail::DatasetAccess;
    check_index("targets", index, dataset.size());
    Fields targets;
    try {
      targets = Access::store(dataset).prepared(Access::place(dataset, index), geometry)->targets;
    } catch (const Error& error) {
      fail("Dataset::targets: {}: {}", dataset.name(index), error.what());
    }
    if (targets.empty()) fail("Dataset::targets: {} has no target", dataset.name(index));
    if (targets.begin()->moves())
      fail("Dataset::targets: targets that move with the pixels come from a Loader");
    all.push_back(tensors_of({*targets.begin()}, {}));
    check_alike(all.back(), all.front());
    parts.push_back(all.back().data());
  }
  return indices.empty() ? without_rows(collate(parts)) : collate(parts);
}

void count_objects(Source& source) {
  source.values.assign(source.boxes.size(), std::vector<double>(source.classes.size()));
  for (std::size_t i = 0; i < source.boxes.size(); ++i) {
    for (const BoundingBox& box : source.boxes[i]) {
      if (!(box.left < box.right && box.top < box.bottom) ||
          !std::isfinite(box.right - box.left + box.bottom - box.top) || box.label < 0 ||
          box.label >= std::ssize(source.classes)) {
        fail(
            "Dataset: image {} has the box [{}, {}, {}, {}] of class {}, but needs left < right, "
            "top < bottom and one of {} classes",
            i, box.left, box.top, box.right, box.bottom, box.label, source.classes.size());
      }
      source.values[i][box.label] += box.kind == BoxKind::Object ? 1 : 0;
    }
  }
}

void check_targets(const Source& source) {
  const std::size_t count = source.labels.size();
  const bool has_masks = source.target_kind == TargetKind::Mask;
  if (has_masks && (!source.read_mask || source.classes.size() > kIgnoredPixel)) {
    fail("Dataset: masks need a read_mask function, and at most {} classes", kIgnoredPixel);
  }
  if (!source.groups.empty() && source.groups.size() != count) {
    fail("Dataset: {} groups, but {} images", source.groups.size(), count);
  }
  if (source.target_kind == TargetKind::Label) return;
  if ((has_masks || source.target_kind == TargetKind::Custom) && source.values.empty()) return;
  if (source.values.size() != count) {
    fail("Dataset: {} rows of values, but {} images", source.values.size(), count);
  }
  const auto is_valid = [&](double value) {
    return source.target_kind == TargetKind::Tags ? value == 0 || value == 1
                                                  : std::isfinite(static_cast<float>(value));
  };
  for (std::size_t i = 0; i < count; ++i) {
    const std::vector<double>& row = source.values[i];
    if (row.size() != source.classes.size() || !std::ranges::all_of(row, is_valid)) {
      fail(
          "Dataset: image {} has the values {}, but needs a finite one, or as a tag 0 or 1, for "
          "each of {} classes",
          i, row, source.classes.size());
    }
  }
}

}  // namespace

std::int64_t default_cache_bytes() {
  static const auto bytes =
      static_cast<std::int64_t>(std::min(std::uint64_t{1} << 30, memory_limit() / 8));
  return bytes;
}

Dataset::Dataset(Source source) {
  const bool is_custom = source.target_kind == TargetKind::Custom;
  if (!source.read && !(is_custom && source.extend))
    fail("Dataset: the source has no read function");
  if (source.target_kind == TargetKind::Boxes) count_objects(source);
  if (source.target_kind != TargetKind::Label) {
    const std::size_t least = is_custom ? source.labels.size() : 0;
    source.labels.assign(std::max({least, source.values.size(), source.names.size()}), 0);
  }
  check_targets(source);
  if (!source.names.empty() && source.names.size() != source.labels.size()) {
    fail("Dataset: {} names, but {} labels", source.names.size(), source.labels.size());
  }
  if (source.cache_bytes < 0) fail("Dataset: cache_bytes {} is negative", source.cache_bytes);
  for (std::size_t i = 0; i < source.labels.size() && !is_custom; ++i) {
    if (source.labels[i] < 0 || source.labels[i] >= std::ssize(source.classes)) {
      fail("Dataset: image {} has label {}, but there are {} classes", i, source.labels[i],
           source.classes.size());
    }
  }
  std::vector<std::int64_t> all(source.labels.size());
  std::iota(all.begin(), all.end(), 0);
  indices_ = std::make_shared<const std::vector<std::int64_t>>(std::move(all));
  std::vector<std::int64_t> labels(std::max<std::size_t>(source.classes.size(), 1));
  std::iota(labels.begin(), labels.end(), 0);
  classes_ = std::make_shared<const Classes>(Classes{source.classes, std::move(labels)});
  store_ = std::make_shared<detail::Store>(std::move(source));
}

Dataset::Dataset(std::vector<std::string> classes, std::vector<Image> images,
                 std::vector<std::int64_t> labels)
    : Dataset(source_of(std::move(classes), std::move(images), std::move(labels))) {}

Dataset::Dataset(std::int64_t size, std::function<Sample(std::int64_t)> read,
                 std::int64_t cache_bytes)
    : Dataset(source_of(size, std::move(read), cache_bytes)) {}

std::int64_t Dataset::size() const { return indices_ ? std::ssize(*indices_) : 0; }

const std::vector<std::string>& Dataset::classes() const {
  static const std::vector<std::string> none;
  return classes_ ? classes_->names : none;
}

std::vector<std::int64_t> Dataset::class_counts() const {
  std::vector<std::int64_t> counts(classes().size());
  for (std::int64_t i = 0; i < size(); ++i) {
    for (const std::int64_t each : classes_in(i)) ++counts[each];
  }
  return counts;
}

std::int64_t Dataset::label(std::int64_t index) const {
  check_index("label", index, size());
  return classes_->labels[store_->source().labels[(*indices_)[index]]];
}

TargetKind Dataset::target_kind() const {
  return store_ ? store_->source().target_kind : TargetKind::Label;
}

bool Dataset::has_spatial_targets() const {
  if (is_spatial(target_kind())) return true;
  for (std::int64_t i = 0; i < size(); ++i) {
    try {
      return store_->has_spatial_targets((*indices_)[i]);
    } catch (const Error& error) {
      if (i + 1 == size()) fail("Dataset: no sample can be read; {}: {}", name(i), error.what());
    }
  }
  return false;
}

Sample Dataset::sample(std::int64_t index) const {
  check_index("sample", index, size());
  try {
    Sample sample = store_->sample((*indices_)[index]);
    detail::DatasetAccess::adopt(*this, index, sample);
    return sample;
  } catch (const Error& error) {
    fail("Dataset::sample: {}: {}", name(index), error.what());
  }
}

const std::vector<double>& Dataset::values(std::int64_t index) const {
  static const std::vector<double> none;
  check_index("values", index, size());
  return store_->source().values.empty() ? none : store_->source().values[(*indices_)[index]];
}

std::string Dataset::group(std::int64_t index) const {
  check_index("group", index, size());
  return store_->source().groups.empty() ? "" : store_->source().groups[(*indices_)[index]];
}

const std::vector<BoundingBox>& Dataset::boxes(std::int64_t index) const {
  static const std::vector<BoundingBox> none;
  check_index("boxes", index, size());
  return target_kind() == TargetKind::Boxes ? store_->source().boxes[(*indices_)[index]] : none;
}

Tensor Dataset::targets(const std::vector<std::int64_t>& indices) const {
  if (is_spatial(target_kind())) fail("Dataset::targets: masks and boxes come from a Loader");
  if (target_kind() == TargetKind::Custom) return first_targets(*this, indices);
  std::vector<std::int64_t> labels;
  std::vector<float> rows;
  for (const std::int64_t index : indices) {
    labels.push_back(label(index));
    for (const double value : values(index)) rows.push_back(static_cast<float>(value));
  }
  return target_kind() == TargetKind::Label
             ? from_vector(labels)
             : from_vector(rows, {std::ssize(indices), std::ssize(classes())});
}

std::vector<std::int64_t> Dataset::classes_in(std::int64_t index) const {
  if (target_kind() == TargetKind::Label) return {label(index)};
  std::vector<std::int64_t> found;
  const std::vector<double>& row = values(index);
  for (std::int64_t c = 0; c < std::ssize(row) && target_kind() != TargetKind::Values; ++c) {
    if (row[c] > 0) found.push_back(c);
  }
  return found;
}

Image Dataset::mask(std::int64_t index) const {
  check_index("mask", index, size());
  try {
    return store_->read_mask((*indices_)[index]);
  } catch (const Error& error) {
    fail("Dataset::mask: {}: {}", name(index), error.what());
  }
}

std::string Dataset::name(std::int64_t index) const {
  check_index("name", index, size());
  const std::vector<std::string>& names = store_->source().names;
  return names.empty() ? fmt::format("#{}", (*indices_)[index]) : names[(*indices_)[index]];
}

Image Dataset::image(std::int64_t index) const {
  check_index("image", index, size());
  try {
    return store_->read((*indices_)[index]);
  } catch (const Error& error) {
    fail("Dataset::image: {}: {}", name(index), error.what());
  }
}

Size2d Dataset::image_size(std::int64_t index) const {
  check_index("image_size", index, size());
  const Size2d known = store_->known_size((*indices_)[index]);
  return known != Size2d() ? known : image(index).size();
}

Dataset Dataset::subset(const std::vector<std::int64_t>& indices) const {
  std::vector<std::int64_t> chosen;
  chosen.reserve(indices.size());
  for (const std::int64_t index : indices) {
    check_index("subset", index, size());
    chosen.push_back((*indices_)[index]);
  }
  Dataset part = *this;
  part.indices_ = std::make_shared<const std::vector<std::int64_t>>(std::move(chosen));
  return part;
}

Dataset Dataset::with_classes(std::vector<std::string> classes) const {
  if (classes == this->classes()) return *this;
  if (target_kind() != TargetKind::Label) {
    fail("the targets are {}, but {} are expected", list_of(this->classes()), list_of(classes));
  }
  const ClassIndex index(classes);
  const std::vector<std::int64_t> counts = class_counts();
  std::vector<std::int64_t> places;
  for (const std::string& name : this->classes()) {
    const std::optional<std::int64_t> place = index.find(name);
    if (!place && counts[places.size()] > 0) {
      fail("class '{}' is not among the {} expected: {}", name, classes.size(), list_of(classes));
    }
    places.push_back(place.value_or(0));
  }
  Classes renumbered{std::move(classes), classes_ ? classes_->labels : std::vector<std::int64_t>()};
  for (std::int64_t& label : renumbered.labels) label = places.empty() ? 0 : places[label];
  Dataset changed = *this;
  changed.classes_ = std::make_shared<const Classes>(std::move(renumbered));
  return changed;
}

Dataset Dataset::with(Preprocessing preprocessing) const {
  check_preprocessing("Dataset::with", preprocessing);
  Dataset changed = *this;
  changed.preprocessing_ = std::move(preprocessing);
  return changed;
}

void detail::DatasetAccess::adopt(const Dataset& dataset, std::int64_t index, Sample& sample) {
  sample.range = dataset.preprocessing().range;
  if (dataset.target_kind() == TargetKind::Label)
    sample.targets.get<Label>("label").index = dataset.label(index);
}

Dataset detail::DatasetAccess::join(const Dataset& first, const Dataset& second) {
  if (first.store_ == second.store_ && first.classes_ == second.classes_ && first.store_) {
    std::vector<std::int64_t> indices = *first.indices_;
    indices.insert(indices.end(), second.indices_->begin(), second.indices_->end());
    Dataset both = first;
    both.indices_ = std::make_shared<const std::vector<std::int64_t>>(std::move(indices));
    return both;
  }
  if (first.target_kind() != second.target_kind()) fail("the sets have different kinds of target");
  Source source{.classes = first.classes(), .cache_bytes = 0, .target_kind = first.target_kind()};
  for (const Dataset* part : {&first, &second}) {
    for (std::int64_t i = 0; i < part->size(); ++i) {
      source.labels.push_back(part->label(i));
      source.names.push_back(part->name(i));
      source.groups.push_back(part->group(i));
      source.boxes.push_back(part->boxes(i));
      if (!part->values(i).empty()) source.values.push_back(part->values(i));
    }
  }
  source.read = [=](std::int64_t i) {
    return i < first.size() ? first.image(i) : second.image(i - first.size());
  };
  source.read_mask = [=](std::int64_t i) {
    return i < first.size() ? first.mask(i) : second.mask(i - first.size());
  };
  Dataset both(std::move(source));
  both.store_->home = [=](std::int64_t i) {
    const Dataset& part = i < first.size() ? first : second;
    return std::pair(&store(part), place(part, i < first.size() ? i : i - first.size()));
  };
  return both;
}

Dataset detail::DatasetAccess::in_source_order(Dataset dataset) {
  std::vector<std::int64_t> indices = *dataset.indices_;
  std::sort(indices.begin(), indices.end());
  dataset.indices_ = std::make_shared<const std::vector<std::int64_t>>(std::move(indices));
  return dataset;
}

}  // namespace linnet::data
