#pragma once

#include <linnet/dataset.h>

#include <atomic>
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

/// An Error whose message is only the cause why a sample cannot be read.
struct Unreadable : Error {
  using Error::Error;
};

/// Turns a source into samples, and caches the prepared ones. An epoch reads every sample once, so
/// evicting one for another would gain nothing: the cache fills up and then stays as it is. Any
/// thread may call it.
class Store {
 public:
  explicit Store(Source source);

  const Source& source() const { return source_; }
  /// Reads the image, and those fields that come with it at no further cost.
  Sample start_sample(std::int64_t index) const;
  Sample sample(std::int64_t index) const;
  Image read(std::int64_t index) const { return start_sample(index).image; }
  Image read_mask(std::int64_t index) const;
  /// Zero until the image has been read.
  Size2d known_size(std::int64_t index) const;
  /// Gives the rows to which every batch's first target is padded.
  std::int64_t most_rows() const { return most_rows_; }
  /// Tells whether any target moves. It reads this sample, unless one has been read.
  bool has_spatial_targets(std::int64_t index) const;
  /// Gives the same sample whether or not it was cached. It may throw `Unreadable`.
  std::shared_ptr<const Sample> prepared(std::int64_t index, const Geometry& geometry);
  /// Offers the cache what `start_sample` has just given.
  void keep(std::int64_t index, const Geometry& geometry, Sample started);

  Origin origin;  ///< Empty for a program's own source.
  /// If the source only joins others, this gives the store that reads and caches a sample, and the
  /// sample's index there.
  std::function<std::pair<Store*, std::int64_t>(std::int64_t)> home;

 private:
  Sample finish_sample(std::int64_t index, Sample started) const;
  std::shared_ptr<const Sample> cached(std::int64_t index, const Geometry& geometry);
  std::shared_ptr<const Sample> add(std::int64_t index, const Geometry& geometry, Sample sample);

  struct Entry {
    Geometry geometry;
    std::shared_ptr<const Sample> sample;
    std::int64_t bytes;
  };

  Source source_;
  std::int64_t most_rows_ = 0;
  mutable std::atomic<int> targets_move_ = -1;  ///< It is 0 or 1 once a sample has been read.
  mutable std::mutex mutex_;
  mutable std::vector<Size2d> sizes_;
  /// Two places for each sample, so that training on a set and scoring it do not evict each other.
  std::unordered_map<std::int64_t, Entry> cache_;
  std::int64_t cached_bytes_ = 0;
  std::atomic<bool> is_full_ = false;  ///< Whether a sample has been turned away.
};

struct DatasetAccess {
  static Store& store(const Dataset& dataset) { return *dataset.store_; }
  /// Of an image in the store.
  static std::int64_t place(const Dataset& dataset, std::int64_t index) {
    return (*dataset.indices_)[index];
  }
  /// Gives a sample of the store the dataset's own number for its class, and its range of levels.
  static void adopt(const Dataset& dataset, std::int64_t index, Sample& sample);
  /// One after the other. They have the same classes.
  static Dataset join(const Dataset& first, const Dataset& second);
  static Dataset in_source_order(Dataset dataset);
};

}  // namespace linnet::data::detail
