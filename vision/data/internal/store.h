#pragma once

#include <linnet/dataset.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "vision/image/internal/geometry.h"

namespace linnet::data::detail {

/// The functions that identify the images of a folder. Their results do not change when the folder
/// is moved or copied.
struct Origin {
  /// Returns an image's name within the folder.
  std::function<std::string(std::int64_t)> key = {};
  /// Returns the bytes of an image's file.
  std::function<std::vector<std::uint8_t>(std::int64_t)> bytes = {};
  std::vector<std::uint64_t> mask_digests = {};  ///< A hash of each mask's pixels, if any.
};

/// The Error for a sample that cannot be read. Its message is only the cause.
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
  /// Reads a sample's image, and any fields that come with it at no further cost. `finish_sample`
  /// adds the rest.
  Sample start_sample(std::int64_t index) const;
  Sample sample(std::int64_t index) const;
  Image read(std::int64_t index) const { return start_sample(index).image; }
  Image read_mask(std::int64_t index) const;
  /// Returns an image's size, or zero if it has not been read yet.
  Size2d known_size(std::int64_t index) const;
  /// Returns the most boxes in any image, to which every batch's first target is padded.
  std::int64_t most_rows() const { return most_rows_; }
  /// Returns whether any target moves with the pixels. It reads this sample, unless one has been
  /// read before.
  bool has_spatial_targets(std::int64_t index) const;
  /// Returns a sample resized as `geometry` says, which is the same whether or not it was cached.
  /// It may throw `Unreadable`.
  std::shared_ptr<const Sample> prepared(std::int64_t index, const Geometry& geometry);
  /// Finishes a sample that `start_sample` has just read, and caches it if there is room.
  void keep(std::int64_t index, const Geometry& geometry, Sample started);

  Origin origin;  ///< What identifies the images, which is empty for a program's own source.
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
  /// Whether any target moves: 0 or 1, or -1 until a sample has been read.
  mutable std::atomic<int> targets_move_ = -1;
  mutable std::mutex mutex_;
  mutable std::vector<Size2d> sizes_;
  /// The prepared samples. Each has two slots, so that training on a set and scoring it do not
  /// evict each other.
  std::unordered_map<std::int64_t, Entry> cache_;
  std::int64_t cached_bytes_ = 0;
  std::atomic<bool> is_full_ = false;  ///< Whether a sample has been turned away for lack of room.
};

struct DatasetAccess {
  static Store& store(const Dataset& dataset) { return *dataset.store_; }
  /// Returns the store's index of the image that the dataset has at `index`.
  static std::int64_t place(const Dataset& dataset, std::int64_t index) {
    return (*dataset.indices_)[index];
  }
  /// Adapts a sample from the store to the dataset, by setting the dataset's own class number and
  /// range of levels.
  static void adopt(const Dataset& dataset, std::int64_t index, Sample& sample);
  /// Concatenates two datasets, which must have the same classes.
  static Dataset join(const Dataset& first, const Dataset& second);
  static Dataset in_source_order(Dataset dataset);
};

}  // namespace linnet::data::detail
