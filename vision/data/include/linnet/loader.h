#pragma once

#include <linnet/dataset.h>
#include <linnet/random.h>
#include <linnet/tensor.h>

#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace linnet::data {

/// One of `count` consecutive parts, whose sizes differ by one at most.
struct Shard {
  int index = 0;
  int count = 1;
};

struct LoaderOptions {
  std::int64_t batch_size = 128;
  bool shuffle = false;
  Augment augment = Augment::None;
  bool balance = false;  ///< Draw each class equally often, in random order, for as many images.
  std::optional<std::uint64_t> seed = {};  ///< By default, the one given to `manual_seed`.
  /// Edits each image once it has its final size, before flips, shifts, jitter and normalisation.
  /// Called from several threads at once; all randomness should come from `generator`. Masks and
  /// boxes do not follow it, so then it must not move any pixel.
  std::function<void(Image& image, Generator& generator)> transform = {};
  /// Load only this part of each batch, which may hold no images. Together the parts are the batch
  /// of a loader without shards, augmentation included.
  Shard shard = {};
  /// Mirror each image in every other epoch, not at random, so that it is seen both ways equally
  /// often.
  bool alternate_flips = false;
  bool shifts = true;  ///< Whether `Augment::Flips` and `Shifts` may shift the images.
  /// With boxes and `Augment::Photo` or `Jitter`, in how many epochs from the first half of the
  /// inputs are mosaics of four images.
  std::int64_t mosaic_epochs = std::numeric_limits<std::int64_t>::max();
  /// Give all of an epoch's batches the same size, to within one image. A short last batch has a
  /// noisy gradient and statistics, yet moves the weights as far as any other.
  bool even_batches = false;
};

struct Batch {
  Tensor images = {};                      ///< Float32 [N, C, H, W], normalised, channels last.
  Tensor labels = {};                      ///< Int64 [N], or the targets of another `TargetKind`.
  std::vector<Tensor> inputs = {};         ///< The network's inputs after `images`, if it has any.
  std::vector<std::int64_t> indices = {};  ///< The dataset's index of each image.
  std::vector<Skipped> skipped = {};       ///< The images that could not be read for this batch.

  /// Lets `const auto& [images, labels] = batch` take a batch apart.
  template <std::size_t kIndex>
  const Tensor& get() const {
    return kIndex == 0 ? images : labels;
  }
};

/// Batches of a dataset. Each range-for over a loader is the next epoch. A batch depends only on
/// the seed, the epoch and its place in the epoch.
class Loader {
 public:
  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    const Batch& operator*() const { return batch_; }
    const Batch* operator->() const { return &batch_; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return !batch_.images.defined(); }

   private:
    friend class Loader;

    Loader* loader_ = nullptr;
    std::int64_t epoch_ = 0;
    std::int64_t next_ = 0;
    Batch batch_;
  };

  explicit Loader(Dataset dataset, LoaderOptions options = {});

  /// Batches in an epoch. A last image that would be alone joins the batch before it, since batch
  /// norm cannot train on one.
  std::int64_t size() const;

  /// Makes the next range-for start at this batch of this epoch. Both count from 0.
  void seek(std::int64_t epoch, std::int64_t batch = 0);
  Iterator begin();
  std::default_sentinel_t end() const { return {}; }

  /// Loads one batch of one epoch. Its tensors are undefined if none of its images can be read.
  Batch load(std::int64_t epoch, std::int64_t batch);

  /// The dataset's index of each image that a batch is to have, without loading them.
  std::vector<std::int64_t> planned_indices(std::int64_t epoch, std::int64_t batch);
  /// The dataset's index of each image in the latest batch.
  const std::vector<std::int64_t>& indices() const { return indices_; }

  /// The images that could not be read so far, each once. In random order another image takes the
  /// place of each; otherwise its batch is smaller, or left out if empty. Losing more than half of
  /// the dataset is an Error.
  const std::vector<Skipped>& skipped() const { return skipped_; }

 private:
  /// Makes `order_` this epoch's, and returns the batch's first place in it and its size.
  std::pair<std::int64_t, std::int64_t> locate(std::int64_t epoch, std::int64_t batch);
  void note_unreadable(std::int64_t index, const std::string& cause);

  Dataset dataset_;
  LoaderOptions options_;
  std::int64_t next_epoch_ = 0;
  std::int64_t next_batch_ = 0;
  std::int64_t ordered_epoch_ = -1;
  std::vector<std::int64_t> order_;
  std::vector<std::int64_t> indices_;
  std::vector<bool> unreadable_;
  std::vector<Skipped> skipped_;
};

}  // namespace linnet::data

template <>
struct std::tuple_size<linnet::data::Batch> : std::integral_constant<std::size_t, 2> {};
template <std::size_t kIndex>
struct std::tuple_element<kIndex, linnet::data::Batch> {
  using type = const linnet::Tensor;
};
