#include "data/src/store.h"

#include "core/src/check.h"

namespace linnet::data::detail {
namespace {

std::int64_t cache_cost(const Image& image) {
  constexpr std::int64_t bookkeeping = 256;
  return image.height() * image.width() * image.channels() * (image.bits() / 8) + bookkeeping;
}

}  // namespace

Image Store::read(std::int64_t index) const {
  Image image = source_.read(index);
  if (image.channels() == 0) fail("the image is empty");
  return image;
}

std::shared_ptr<const Image> Store::prepared(std::int64_t index, const Geometry& geometry) {
  const auto make = [&] { return std::make_shared<const Image>(prepare(read(index), geometry)); };
  if (source_.cache_bytes == 0) return make();

  const std::int64_t key = 2 * index + (geometry.random_crops ? 1 : 0);
  std::unique_lock lock(mutex_);
  if (const auto found = cache_.find(key); found != cache_.end()) {
    if (found->second.geometry == geometry) return found->second.image;
    cached_bytes_ -= cache_cost(*found->second.image);
    cache_.erase(found);
  }
  lock.unlock();
  std::shared_ptr<const Image> image = make();
  lock.lock();
  if (cache_cost(*image) <= source_.cache_bytes - cached_bytes_ &&
      cache_.emplace(key, Entry{geometry, image}).second) {
    cached_bytes_ += cache_cost(*image);
  }
  return image;
}

}  // namespace linnet::data::detail
