#pragma once

#include <linnet/dataset.h>

#include <memory>
#include <mutex>
#include <unordered_map>

#include "data/src/geometry.h"

namespace linnet::data::detail {

/// A source and the cache of its prepared images. An epoch reads every image once, so evicting one
/// for another would gain nothing: the cache fills up and then stays as it is.
class Store {
 public:
  explicit Store(Source source) : source_(std::move(source)) {}

  const Source& source() const { return source_; }
  Image read(std::int64_t index) const;
  /// The same pixels whether or not they were cached. Safe on any thread.
  std::shared_ptr<const Image> prepared(std::int64_t index, const Geometry& geometry);

 private:
  struct Entry {
    Geometry geometry;
    std::shared_ptr<const Image> image;
  };

  Source source_;
  std::mutex mutex_;
  /// Two places for each image, so that training on a set and scoring it do not evict each other.
  std::unordered_map<std::int64_t, Entry> cache_;
  std::int64_t cached_bytes_ = 0;
};

struct DatasetAccess {
  static std::shared_ptr<const Image> prepared(const Dataset& dataset, std::int64_t index,
                                               const Geometry& geometry) {
    return dataset.store_->prepared((*dataset.indices_)[index], geometry);
  }
};

}  // namespace linnet::data::detail
