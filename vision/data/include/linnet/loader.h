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

/// One of `count` consecutive parts, whose sizes differ by one at most.
struct Shard {
  int index = 0;
  int count = 1;
};

/// Gives one epoch's indices into the dataset, in the order in which to load them. They may repeat,
/// but every epoch must have as many. All of its randomness should come from the generator.
using Sampler = std::function<std::vector<std::int64_t>(const Dataset&, Generator&)>;

/// Draws each class equally often, in random order, for as many images as the dataset has. It uses
/// all of a class's images before it repeats one.
Sampler balanced_sampler();

/// Draws `count` indices with replacement, each in proportion to its weight. There is one weight
/// for each sample, and by default as many draws.
Sampler weighted_sampler(std::vector<double> weights, std::optional<std::int64_t> count = {});

struct LoaderOptions {
  std::int64_t batch_size = 128;
  bool shuffle = false;
  Augment augment = Augment::None;
  bool balance = false;  ///< Whether to use `balanced_sampler`.
  /// By default, a loader that does anything at random draws a new seed, which `manual_seed`
  /// governs.
  std::optional<std::uint64_t> seed = {};
  /// Edits each sample once it has its final size, before flips, shifts, jitter and normalisation.
  /// If it holds a random crop to that size, it gets the whole image instead, with enough detail,
  /// and `augment` takes no crop of its own.
  Transform transform = {};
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
  Sampler sampler = {};  ///< Chooses each epoch's samples and their order, whatever `shuffle` says.
  /// How many threads start on the next batch while the caller works on this one. By default, one
  /// for each core that `num_threads()` leaves free, but no more than `num_threads()`. With 0, the
  /// dataset and the transform are called only during `load`.
  std::optional<int> background_threads = {};
};

/// Gives the seed that a loader takes: `options.seed`, or else a new draw from the process-wide
/// random state. For options that ask for nothing random, it draws nothing.
std::uint64_t choose_seed(const LoaderOptions& options);

struct Batch {
  Tensor images = {};  ///< Float32 [N, C, H, W], normalised, channels last.
  Tensor labels = {};  ///< The first target, such as int64 [N] classes, if there is any.
  std::vector<Tensor> inputs = {};         ///< The network's inputs after `images`, if it has any.
  std::vector<std::int64_t> indices = {};  ///< The dataset's index of each image.
  std::vector<Skipped> skipped = {};       ///< The images that could not be read for this batch.
  std::map<std::string, Tensor> targets = {};  ///< Every target, by its name.

  /// Lets `const auto& [images, labels] = batch` take a batch apart.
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
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader();

  /// Batches in an epoch. A last image that would be alone joins the batch before it, since batch
  /// norm cannot train on one.
  std::int64_t size() const;

  /// Makes the next range-for start at this batch of this epoch. Both count from 0.
  void seek(std::int64_t epoch, std::int64_t batch = 0);
  Iterator begin();
  std::default_sentinel_t end() const { return {}; }

  /// Loads one batch of one epoch. Its tensors are undefined if none of its images can be read.
  Batch load(std::int64_t epoch, std::int64_t batch);

  /// Ends the work on the next batch, so that nothing calls the dataset until the next `load`.
  void stop_background_threads();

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
  /// Gives the job of loading `count` places of `order_`.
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
