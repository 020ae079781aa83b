#include "vision/data/internal/store.h"

#include "core/internal/check.h"

namespace linnet::data::detail {
namespace {

std::int64_t cache_cost(const Image& image) {
  constexpr std::int64_t bookkeeping = 256;
  return image.height() * image.width() * image.channels() * (image.bits() / 8) + bookkeeping;
}

std::int64_t cache_key(std::int64_t index, const Geometry& geometry) {
  return 4 * index + (geometry.is_mask ? 2 : 0) + (geometry.random_crops ? 1 : 0);
}

}  // namespace

Store::Store(Source source) : source_(std::move(source)), sizes_(source_.labels.size()) {
  for (const auto& boxes : source_.boxes) most_boxes_ = std::max(most_boxes_, std::ssize(boxes));
}

Image Store::read(std::int64_t index) const {
  Image image = source_.read(index);
  if (image.channels() == 0) fail("the image is empty");
  const std::lock_guard lock(mutex_);
  sizes_[index] = image.size();
  return image;
}

Size2d Store::known_size(std::int64_t index) const {
  const std::lock_guard lock(mutex_);
  return sizes_[index];
}

Image Store::read_mask(std::int64_t index) const {
  if (source_.target_kind != TargetKind::Mask) fail("there are no masks");
  Image mask = source_.read_mask(index);
  if (mask.channels() != 1 || mask.bits() != 8) fail("the mask is not 8-bit grey");
  for (const std::uint8_t value : mask.values()) {
    if (value >= source_.classes.size() && value != kIgnoredPixel) {
      fail("the mask holds {}, but there are {} classes", value, source_.classes.size());
    }
  }
  return mask;
}

std::shared_ptr<const Image> Store::prepared(std::int64_t index, const Geometry& geometry) {
  const std::shared_ptr<const Image> image = cached(index, geometry);
  return image ? image : add(index, geometry, geometry.is_mask ? read_mask(index) : read(index));
}

void Store::keep(std::int64_t index, const Geometry& geometry, Image image) {
  if (source_.cache_bytes > 0 && !cached(index, geometry)) add(index, geometry, std::move(image));
}

std::shared_ptr<const Image> Store::cached(std::int64_t index, const Geometry& geometry) {
  if (source_.cache_bytes == 0) return {};
  const std::lock_guard lock(mutex_);
  const auto found = cache_.find(cache_key(index, geometry));
  if (found == cache_.end()) return {};
  if (found->second.geometry == geometry) return found->second.image;
  cached_bytes_ -= cache_cost(*found->second.image);
  cache_.erase(found);
  return {};
}

std::shared_ptr<const Image> Store::add(std::int64_t index, const Geometry& geometry, Image image) {
  auto made = std::make_shared<const Image>(prepare(std::move(image), geometry));
  if (source_.cache_bytes == 0) return made;
  const std::lock_guard lock(mutex_);
  if (cache_cost(*made) <= source_.cache_bytes - cached_bytes_ &&
      cache_.emplace(cache_key(index, geometry), Entry{geometry, made}).second) {
    cached_bytes_ += cache_cost(*made);
  }
  return made;
}

}  // namespace linnet::data::detail
