#include <linnet/dataset.h>

#include <numeric>
#include <utility>

#include "core/src/check.h"
#include "data/src/input.h"
#include "data/src/store.h"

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

void check_index(std::string_view op, std::int64_t index, std::int64_t size) {
  if (index < 0 || index >= size) {
    fail("Dataset::{}: index {} is outside a dataset of {} images", op, index, size);
  }
}

}  // namespace

Dataset::Dataset(Source source) {
  if (!source.read) fail("Dataset: the source has no read function");
  if (!source.names.empty() && source.names.size() != source.labels.size()) {
    fail("Dataset: {} names, but {} labels", source.names.size(), source.labels.size());
  }
  if (source.cache_bytes < 0) fail("Dataset: cache_bytes {} is negative", source.cache_bytes);
  for (std::size_t i = 0; i < source.labels.size(); ++i) {
    if (source.labels[i] < 0 || source.labels[i] >= std::ssize(source.classes)) {
      fail("Dataset: image {} has label {}, but there are {} classes", i, source.labels[i],
           source.classes.size());
    }
  }
  std::vector<std::int64_t> all(source.labels.size());
  std::iota(all.begin(), all.end(), 0);
  indices_ = std::make_shared<const std::vector<std::int64_t>>(std::move(all));
  store_ = std::make_shared<detail::Store>(std::move(source));
}

Dataset::Dataset(std::vector<std::string> classes, std::vector<Image> images,
                 std::vector<std::int64_t> labels)
    : Dataset(source_of(std::move(classes), std::move(images), std::move(labels))) {}

std::int64_t Dataset::size() const { return indices_ ? std::ssize(*indices_) : 0; }

const std::vector<std::string>& Dataset::classes() const {
  static const std::vector<std::string> none;
  return store_ ? store_->source().classes : none;
}

std::vector<std::int64_t> Dataset::class_counts() const {
  std::vector<std::int64_t> counts(classes().size());
  for (std::int64_t i = 0; i < size(); ++i) ++counts[label(i)];
  return counts;
}

std::int64_t Dataset::label(std::int64_t index) const {
  check_index("label", index, size());
  return store_->source().labels[(*indices_)[index]];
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

Dataset Dataset::with(Preprocessing preprocessing) const {
  check_preprocessing("Dataset::with", preprocessing);
  Dataset changed = *this;
  changed.preprocessing_ = std::move(preprocessing);
  return changed;
}

}  // namespace linnet::data
