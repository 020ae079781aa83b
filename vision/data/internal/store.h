#pragma once

#include <linnet/dataset.h>

#include <memory>
#include <mutex>
#include <unordered_map>

#include "vision/image/internal/geometry.h"

namespace linnet::data::detail {

/// What identifies the images of a folder. Neither changes when the folder is moved or copied.
struct Origin {
  std::function<std::string(std::int64_t)> key = {};  ///< The name within the folder.
  std::function<std::vector<std::uint8_t>(std::int64_t)> bytes = {};  ///< Of the file.
  std::vector<std::uint64_t> mask_digests = {};  ///< A hash of each mask's pixels, if any.
};

/// A source and the cache of its prepared images. An epoch reads every image once, so evicting one
/// for another would gain nothing: the cache fills up and then stays as it is.
class Store {
 public:
  explicit Store(Source source);

  const Source& source() const { return source_; }
  Image read(std::int64_t index) const;
  Image read_mask(std::int64_t index) const;
  /// Zero until the image has been read.
  Size2d known_size(std::int64_t index) const;
  std::int64_t most_boxes() const { return most_boxes_; }  ///< In one image.
  /// The same pixels whether or not they were cached. Safe on any thread.
  std::shared_ptr<const Image> prepared(std::int64_t index, const Geometry& geometry);
  /// Offers the cache an image that has just been read.
  void keep(std::int64_t index, const Geometry& geometry, Image image);

  Origin origin;  ///< Empty for a program's own source.

 private:
  std::shared_ptr<const Image> cached(std::int64_t index, const Geometry& geometry);
  std::shared_ptr<const Image> add(std::int64_t index, const Geometry& geometry, Image image);

  struct Entry {
    Geometry geometry;
    std::shared_ptr<const Image> image;
  };

  Source source_;
  std::int64_t most_boxes_ = 0;
  mutable std::mutex mutex_;
  mutable std::vector<Size2d> sizes_;
  /// Two places for each image and each mask, so that training on a set and scoring it do not evict
  /// each other.
  std::unordered_map<std::int64_t, Entry> cache_;
  std::int64_t cached_bytes_ = 0;
};

struct DatasetAccess {
  static Store& store(const Dataset& dataset) { return *dataset.store_; }
  /// Of an image in the store.
  static std::int64_t place(const Dataset& dataset, std::int64_t index) {
    return (*dataset.indices_)[index];
  }
  /// An Error gives only the cause.
  static Image read(const Dataset& dataset, std::int64_t index) {
    return store(dataset).read(place(dataset, index));
  }
  static std::shared_ptr<const Image> prepared(const Dataset& dataset, std::int64_t index,
                                               const Geometry& geometry) {
    return store(dataset).prepared(place(dataset, index), geometry);
  }
  /// One after the other. They have the same classes.
  static Dataset join(const Dataset& first, const Dataset& second);
  static Dataset in_source_order(Dataset dataset);
};

}  // namespace linnet::data::detail
