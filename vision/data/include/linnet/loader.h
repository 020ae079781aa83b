#pragma once

#include <linnet/dataset.h>
#include <linnet/random.h>
#include <linnet/tensor.h>

#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace linnet::data {

/// One of `count` consecutive slices of a batch, for data-parallel training. The slices differ in
/// size by at most one sample.
struct Shard {
  int index = 0;  ///< Which slice to take, from 0.
  int count = 1;  ///< The number of slices, which is usually the number of ranks.
};

/// A function that returns one epoch's indices into the dataset, in the order in which to load
/// them. Indices may repeat, but every epoch must have as many. Take all randomness from the
/// generator.
using Sampler = std::function<std::vector<std::int64_t>(const Dataset&, Generator&)>;

/// Returns a sampler that draws each class equally often, in random order, for as many images as
/// the dataset has. It uses all of a class's images before it repeats one. The dataset's targets
/// must be `TargetKind::Label`.
Sampler balanced_sampler();

/// Returns a sampler that draws `count` indices with replacement, each in proportion to its weight,
/// like PyTorch's `WeightedRandomSampler`. There is one weight for each sample, and by default as
/// many draws.
Sampler weighted_sampler(std::vector<double> weights, std::optional<std::int64_t> count = {});

/// The options of a `Loader`.
struct LoaderOptions {
  std::int64_t batch_size = 128;    ///< The number of samples in a batch, over all shards.
  bool shuffle = false;             ///< Whether to load each epoch in a new random order.
  Augment augment = Augment::None;  ///< The ready-made augmentation to apply.
  /// Whether to draw each class equally often, with `balanced_sampler`. It cannot be combined with
  /// `sampler`.
  bool balance = false;
  /// The seed of the order and the augmentation. By default, a loader that does anything at random
  /// draws a new seed, which `manual_seed` makes repeatable.
  std::optional<std::uint64_t> seed = {};
  /// Your own augmentation. It edits each sample once that has its final size, before the flips,
  /// shifts and jitter of `augment`, and before normalisation. If it includes a random crop to the
  /// final size, it gets the whole image instead, and `augment` takes no crop of its own.
  Transform transform = {};
  /// The slice of each batch to load, which may hold no images. Together the shards make the very
  /// batch that a loader without shards gives, augmentation included.
  Shard shard = {};
  /// Whether the flips of `augment` mirror each image in every other epoch, and not at random, so
  /// that it is seen both ways equally often.
  bool alternate_flips = false;
  bool shifts = true;  ///< Whether `Augment::Flips` and `Augment::Shifts` may shift the images.
  /// The number of epochs, counted from the first, in which half of the inputs are mosaics of four
  /// images. It applies only to boxes, with `Augment::Photo`, `Jitter` or `Aerial`. By default all
  /// epochs have mosaics.
  std::int64_t mosaic_epochs = std::numeric_limits<std::int64_t>::max();
  /// Whether to give all of an epoch's batches the same size, to within one image. A short last
  /// batch has a noisy gradient and noisy statistics, yet moves the weights as far as any other.
  bool even_batches = false;
  Sampler sampler = {};  ///< Chooses each epoch's samples and their order, in place of `shuffle`.
  /// How many threads start on the next batch while the caller works on this one. By default, one
  /// for each core that `num_threads()` leaves free, but no more than `num_threads()`. With 0, the
  /// dataset and the transform are called only during `load`.
  std::optional<int> background_threads = {};
};

/// Returns the seed that a loader with these options takes: `options.seed`, or else a new draw from
/// the process-wide random state. For options that ask for nothing random, it draws nothing and
/// returns 0.
std::uint64_t choose_seed(const LoaderOptions& options);

/// One batch of a `Loader`. `const auto& [images, labels] = batch` unpacks its first two fields.
struct Batch {
  Tensor images = {};  ///< The normalised images: float32 [N, C, H, W], with channels-last strides.
  /// The first target, such as int64 [N] for classes; `TargetKind` gives the shapes. It is
  /// undefined if the samples have no target.
  Tensor labels = {};
  /// The network's inputs after `images`, each [N, ...], in the order of `Sample::inputs`.
  std::vector<Tensor> inputs = {};
  std::vector<std::int64_t> indices = {};  ///< The dataset's index of each image.
  std::vector<Skipped> skipped = {};       ///< The images that could not be read for this batch.
  /// Every target [N, ...] by its name, including the first.
  std::map<std::string, Tensor> targets = {};

  /// Returns `images` for index 0 and `labels` for index 1, for structured bindings.
  template <std::size_t kIndex>
  const Tensor& get() const {
    return kIndex == 0 ? images : labels;
  }
};

namespace detail {
class BatchJob;
class Pipeline;
class Prefetcher;
}  // namespace detail

/// Loads a dataset in batches, like PyTorch's `DataLoader`. Each range-based for loop over a loader
/// is the next epoch. A batch depends only on the seed, the epoch and its place in the epoch, and
/// not on the number of threads.
class Loader {
 public:
  /// An input iterator over one epoch's batches.
  class Iterator {
   public:
    /// The type that the iterator yields.
    using value_type = Batch;
    /// The type of a distance between iterators.
    using difference_type = std::ptrdiff_t;

    ///@{
    /// Gives the current batch.
    const Batch& operator*() const { return batch_; }
    const Batch* operator->() const { return &batch_; }
    ///@}
    ///@{
    /// Loads the next batch, skipping any in which no image can be read.
    Iterator& operator++();
    void operator++(int) { ++*this; }
    ///@}
    /// Returns whether the epoch has ended.
    bool operator==(std::default_sentinel_t) const { return !batch_.images.defined(); }

   private:
    friend class Loader;

    Loader* loader_ = nullptr;
    std::int64_t epoch_ = 0;
    std::int64_t next_ = 0;
    Batch batch_;
  };

  /// Makes a loader that applies the dataset's `preprocessing()`. Invalid options are an Error.
  explicit Loader(Dataset dataset, LoaderOptions options = {});
  ///@{
  /// Moves the loader. Iterators over the old one become invalid.
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ///@}
  /// Stops the background threads.
  ~Loader();

  /// Returns the number of batches in an epoch. A last image that would be alone joins the batch
  /// before it, since batch norm cannot train on one.
  std::int64_t size() const;

  /// Makes the next range-based for loop start at this batch of this epoch. Both count from 0.
  void seek(std::int64_t epoch, std::int64_t batch = 0);
  /// Starts the next epoch, and loads its first batch.
  Iterator begin();
  /// Returns the sentinel that marks the end of an epoch.
  std::default_sentinel_t end() const { return {}; }

  /// Loads one batch of one epoch, both counted from 0. The batch's tensors are undefined if none
  /// of its images can be read.
  Batch load(std::int64_t epoch, std::int64_t batch);

  /// Stops prefetching the next batch, so that nothing calls the dataset or the transform until the
  /// next `load`.
  void stop_background_threads();

  /// Returns the dataset's index of each image that a batch is to have, without loading the images.
  std::vector<std::int64_t> planned_indices(std::int64_t epoch, std::int64_t batch);
  /// Returns the dataset's index of each image in the latest batch.
  const std::vector<std::int64_t>& indices() const { return indices_; }

  /// Returns the images that could not be read so far, each once. With `shuffle` or a sampler,
  /// another image takes the place of each. Otherwise its batch is smaller, or is left out if it is
  /// empty. Losing more than half of the dataset is an Error.
  const std::vector<Skipped>& skipped() const { return skipped_; }

 private:
  /// Makes `order_` that of this epoch, and returns the batch's first position in it and its size.
  std::pair<std::int64_t, std::int64_t> locate(std::int64_t epoch, std::int64_t batch);
  /// Returns a job that loads `count` entries of `order_`, from position `first` on.
  std::shared_ptr<detail::BatchJob> job_for(std::int64_t first, std::int64_t count) const;
  std::shared_ptr<detail::BatchJob> shard_job(std::int64_t epoch, std::int64_t batch);
  /// Completes the job, and replaces or leaves out the samples that cannot be read.
  Batch finish(detail::BatchJob& job);
  void note_unreadable(std::int64_t index, const std::string& cause);

  Dataset dataset_;
  LoaderOptions options_;
  std::int64_t next_epoch_ = 0;
  std::int64_t next_batch_ = 0;
  std::int64_t ordered_epoch_ = 0;
  std::vector<std::int64_t> order_;
  std::vector<std::int64_t> indices_;
  std::vector<bool> unreadable_;
  std::vector<Skipped> skipped_;
  std::shared_ptr<const detail::Pipeline> pipeline_;
  std::unique_ptr<detail::Prefetcher> prefetcher_;
};

}  // namespace linnet::data

namespace std {
template <>
struct tuple_size<linnet::data::Batch> : std::integral_constant<std::size_t, 2> {};
template <std::size_t kIndex>
struct tuple_element<kIndex, linnet::data::Batch> {
  using type = const linnet::Tensor;
};
}  // namespace std
