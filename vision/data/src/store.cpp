#include "vision/data/internal/store.h"

#include "core/internal/check.h"

namespace linnet::data::detail {
namespace {

std::int64_t cache_cost(const Sample& sample) {
  constexpr std::int64_t bookkeeping = 256;
  const Image& image = sample.image;
  std::int64_t bytes = image.height() * image.width() * image.channels() * (image.bits() / 8);
  for (const Fields* fields : {&sample.inputs, &sample.targets}) {
    for (const NamedField& each : *fields) bytes += each.field().bytes();
  }
  return bytes + bookkeeping;
}

std::int64_t cache_key(std::int64_t index, const Geometry& geometry) {
  return 2 * index + (geometry.random_crops ? 1 : 0);
}

Values values_of(const std::vector<double>& row) {
  return Values(from_vector(std::vector<float>(row.begin(), row.end())));
}

}  // namespace

Store::Store(Source source) : source_(std::move(source)), sizes_(source_.labels.size()) {
  for (const auto& boxes : source_.boxes)
    most_rows_ = std::max<std::int64_t>(most_rows_, std::ssize(boxes));
}

Sample Store::start_sample(std::int64_t index) const {
  Sample sample;
  if (home) {
    const auto [store, place] = home(index);
    sample = store->start_sample(place);
  } else if (source_.read) {
    sample.image = source_.read(index);
  } else {
    source_.extend(index, sample);
  }
  if (sample.image.channels() == 0) fail("the image is empty");
  const std::lock_guard lock(mutex_);
  sizes_[index] = sample.image.size();
  return sample;
}

Sample Store::finish_sample(std::int64_t index, Sample started) const {
  if (home) {
    const auto [store, place] = home(index);
    return store->finish_sample(place, std::move(started));
  }
  Fields& targets = started.targets;
  switch (source_.target_kind) {
    case TargetKind::Label:
      targets.set("label", Label(source_.labels[index]));
      break;
    case TargetKind::Tags:
      targets.set("tags", values_of(source_.values[index]));
      break;
    case TargetKind::Values:
      targets.set("values", values_of(source_.values[index]));
      break;
    case TargetKind::Mask:
      targets.set("mask", Mask(read_mask(index)));
      break;
    case TargetKind::Boxes:
      targets.set("boxes", Boxes(source_.boxes[index]));
      break;
    case TargetKind::Custom:
      break;
  }
  if (source_.read && source_.extend) source_.extend(index, started);
  targets_move_ = targets.any_moves() ? 1 : 0;
  return started;
}

Sample Store::sample(std::int64_t index) const { return finish_sample(index, start_sample(index)); }

bool Store::has_spatial_targets(std::int64_t index) const {
  if (home) {
    const auto [store, place] = home(index);
    return store->has_spatial_targets(place);
  }
  if (!source_.extend) return is_spatial(source_.target_kind);
  if (targets_move_ < 0) sample(index);
  return targets_move_ == 1;
}

Size2d Store::known_size(std::int64_t index) const {
  const std::lock_guard lock(mutex_);
  return sizes_[index];
}

Image Store::read_mask(std::int64_t index) const {
  if (source_.target_kind != TargetKind::Mask) fail("there are no masks");
  Mask mask(source_.read_mask(index));
  for (const std::uint8_t value : mask.classes.values()) {
    if (value >= source_.classes.size() && value != kIgnoredPixel) {
      fail("the mask holds {}, but there are {} classes", value, source_.classes.size());
    }
  }
  return std::move(mask.classes);
}

std::shared_ptr<const Sample> Store::prepared(std::int64_t index, const Geometry& geometry) {
  if (home) {
    const auto [store, place] = home(index);
    return store->prepared(place, geometry);
  }
  if (std::shared_ptr<const Sample> found = cached(index, geometry)) return found;
  Sample whole;
  try {
    whole = sample(index);
  } catch (const Error& error) {
    throw Unreadable(error.what());
  }
  return add(index, geometry, std::move(whole));
}

void Store::keep(std::int64_t index, const Geometry& geometry, Sample started) try {
  if (home) {
    const auto [store, place] = home(index);
    return store->keep(place, geometry, std::move(started));
  }
  if (source_.cache_bytes == 0 || is_full_ || cached(index, geometry)) return;
  add(index, geometry, finish_sample(index, std::move(started)));
} catch (const Error&) {
  return;  // A loader reports it. Doing so here would let the size of the cache change the split.
}

std::shared_ptr<const Sample> Store::cached(std::int64_t index, const Geometry& geometry) {
  if (source_.cache_bytes == 0) return {};
  const std::lock_guard lock(mutex_);
  const auto found = cache_.find(cache_key(index, geometry));
  if (found == cache_.end()) return {};
  if (found->second.geometry == geometry) return found->second.sample;
  cached_bytes_ -= found->second.bytes;
  cache_.erase(found);
  return {};
}

std::shared_ptr<const Sample> Store::add(std::int64_t index, const Geometry& geometry,
                                         Sample sample) {
  auto made = std::make_shared<const Sample>(prepare_sample(std::move(sample), geometry));
  if (source_.cache_bytes == 0) return made;
  const std::int64_t bytes = cache_cost(*made);
  const std::lock_guard lock(mutex_);
  if (bytes > source_.cache_bytes - cached_bytes_) {
    is_full_ = true;
  } else if (cache_.emplace(cache_key(index, geometry), Entry{geometry, made, bytes}).second) {
    cached_bytes_ += bytes;
  }
  return made;
}

}  // namespace linnet::data::detail
