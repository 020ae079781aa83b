#pragma once

#include <linnet/image.h>
#include <linnet/preprocessing.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace linnet::data {

inline constexpr std::int64_t kDefaultCacheBytes = std::int64_t{1} << 30;

/// Labelled images of any origin.
struct Source {
  std::vector<std::string> classes = {};
  std::vector<std::int64_t> labels = {};  ///< One for each image: an index into `classes`.
  /// Called from several threads at once, and must always give the same image for an index.
  /// Throwing an Error marks that image as unreadable.
  std::function<Image(std::int64_t index)> read = {};
  std::vector<std::string> names = {};            ///< For messages; "#0", "#1", ... if empty.
  std::int64_t cache_bytes = kDefaultCacheBytes;  ///< Budget for keeping resized images.
};

namespace detail {
class Store;
struct DatasetAccess;
}  // namespace detail

/// A cheap handle to labelled images. Copies and subsets share one source and one cache.
class Dataset {
 public:
  Dataset() = default;
  explicit Dataset(Source source);
  Dataset(std::vector<std::string> classes, std::vector<Image> images,
          std::vector<std::int64_t> labels);

  std::int64_t size() const;
  const std::vector<std::string>& classes() const;
  std::vector<std::int64_t> class_counts() const;

  std::int64_t label(std::int64_t index) const;
  std::string name(std::int64_t index) const;  ///< The path, for a file.
  Image image(std::int64_t index) const;       ///< Read afresh, at full size.

  Dataset subset(const std::vector<std::int64_t>& indices) const;

  /// What a loader does to each image.
  const Preprocessing& preprocessing() const { return preprocessing_; }
  Dataset with(Preprocessing preprocessing) const;

 private:
  friend struct detail::DatasetAccess;

  std::shared_ptr<detail::Store> store_;
  std::shared_ptr<const std::vector<std::int64_t>> indices_;
  Preprocessing preprocessing_;
};

/// A file that was left out, and why.
struct Skipped {
  std::string name = {};
  std::string cause = {};
};

struct OpenOptions {
  Preprocessing preprocessing = {};       ///< Fields left at their default follow the data.
  std::optional<Augment> augment = {};    ///< What training will use, so that the cache suits it.
  double validation_fraction = 0.2;       ///< Of each class, if the data brings no validation set.
  std::uint64_t seed = 0;                 ///< Of that split.
  std::string split = {};                 ///< An earlier `Splits::split`, to replay instead.
  std::vector<std::string> classes = {};  ///< A model's, in its order; by default, those found.
  std::int64_t cache_bytes = kDefaultCacheBytes;
  /// Called on the calling thread while the images are checked. It may throw to give up.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
};

/// Both sets have the same classes and the same, complete preprocessing.
struct Splits {
  Dataset train = {};
  Dataset validation = {};
  Augment augment = Augment::None;  ///< The one asked for, or else the one that suits the data.
  std::vector<Skipped> skipped = {};
  /// ASCII text that records which files were held out; empty if the data came already split.
  std::string split = {};
};

/// Opens a folder of IDX files, a folder with one subfolder per class, or a folder holding train/
/// beside val/, valid/, validation/ or test/. Each image is decoded once, to check and cache it.
Splits open(const std::filesystem::path& folder, const OpenOptions& options = {});

/// Opens only the images to score a model on, as `validation`: the folder's own validation set;
/// else the files that `options.split` held out; else, in a folder that holds none of that split's
/// training images, everything. One class is enough.
Splits open_validation(const std::filesystem::path& folder, const OpenOptions& options = {});

/// What `open` does, for a dataset of one's own: checks it, holds out a share of each class and
/// completes the preprocessing. The same seed gives the same split, which is not recorded.
Splits split(const Dataset& dataset, const OpenOptions& options = {});

/// Fills the fields left at their default from a sample of the dataset.
Preprocessing complete(const Preprocessing& preprocessing, const Dataset& dataset);

/// The augmentation that suits a sample of the dataset.
Augment suggest_augment(const Dataset& dataset);

/// The files under a folder that look like images by name or content, sorted, at any depth and
/// without hidden or system entries. Any other path gives itself.
std::vector<std::filesystem::path> find_images(const std::filesystem::path& path);

}  // namespace linnet::data
