#include <linnet/loader.h>

#include <numeric>
#include <utility>

#include "core/src/check.h"
#include "data/src/each_image.h"
#include "data/src/input.h"
#include "data/src/pixels.h"
#include "data/src/store.h"

namespace linnet::data {
namespace {

// Mixed into the seed, so that these draws are independent of each other and of dropout's.
constexpr std::uint64_t kOrderStream = 0x6F72646572000000;
constexpr std::uint64_t kAugmentStream = 0x6175676D656E7400;
constexpr std::uint64_t kStandInStream = 0x7374616E64696E00;

void shuffle_indices(std::vector<std::int64_t>& indices, Generator& generator) {
  for (std::int64_t i = std::ssize(indices) - 1; i > 0; --i) {
    std::swap(indices[i], indices[generator.below(i + 1)]);
  }
}

/// The classes take turns, and each goes through all of its images before it repeats one.
std::vector<std::int64_t> balanced_indices(const Dataset& dataset, Generator& generator) {
  std::vector<std::vector<std::int64_t>> members(dataset.classes().size());
  for (std::int64_t i = 0; i < dataset.size(); ++i) members[dataset.label(i)].push_back(i);
  std::erase_if(members, [](const auto& indices) { return indices.empty(); });
  for (std::vector<std::int64_t>& indices : members) shuffle_indices(indices, generator);

  const std::int64_t classes = std::ssize(members);
  const std::int64_t first = generator.below(classes);
  std::vector<std::int64_t> order(dataset.size());
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const std::vector<std::int64_t>& indices = members[(first + i) % classes];
    order[i] = indices[i / classes % std::ssize(indices)];
  }
  return order;
}

std::vector<std::int64_t> epoch_order(const Dataset& dataset, const LoaderOptions& options,
                                      std::int64_t epoch) {
  Generator generator(*options.seed ^ kOrderStream, epoch);
  std::vector<std::int64_t> order(dataset.size());
  std::iota(order.begin(), order.end(), 0);
  if (options.balance) order = balanced_indices(dataset, generator);
  if (options.shuffle || options.balance) shuffle_indices(order, generator);
  return order;
}

struct Sample {
  std::int64_t index = 0;
  std::shared_ptr<const Image> image = {};  ///< Null if unreadable.
  std::optional<Crop> crop = {};            ///< Left for last, so that its result stays in cache.
  Variation variation = {};
  std::string failure = {};

  Size2d size() const {
    return crop ? Size2d(crop->rows.count, crop->columns.count) : image->size();
  }
};

Sample load_sample(const Dataset& dataset, const LoaderOptions& options, std::int64_t index,
                   Generator generator) {
  const Geometry geometry(dataset.preprocessing(), options.augment);
  Sample sample{.index = index};
  try {
    sample.image = detail::DatasetAccess::prepared(dataset, index, geometry);
  } catch (const Error& error) {
    sample.failure = error.what();
    return sample;
  }
  if (geometry.random_crops) sample.crop = draw_crop(sample.image->size(), geometry, generator);
  if (options.transform) {
    Image own = sample.crop ? sample.crop->apply(*sample.image) : *sample.image;
    options.transform(own, generator);
    check_not_empty("Loader: after the transform", own);
    if (geometry.grey) own = to_grey(std::move(own));
    sample.image = std::make_shared<const Image>(std::move(own));
    sample.crop.reset();
  }
  const bool may_cut = geometry.resize == Resize::Crop;
  sample.variation = draw_variation(options.augment, sample.size(), may_cut, generator);
  return sample;
}

Batch stack_samples(const Dataset& dataset, const std::vector<Sample>& samples) {
  const auto shape_of = [&](const Sample& sample) {
    return std::array<std::int64_t, 3>{input_channels(*sample.image, dataset.preprocessing()),
                                       sample.size().height, sample.size().width};
  };
  const std::array<std::int64_t, 3> shape = shape_of(samples[0]);
  std::vector<std::int64_t> labels;
  for (const Sample& sample : samples) {
    if (shape_of(sample) != shape) {
      fail(
          "Loader: {} has shape {}, but {} has {}; give the dataset a preprocessing that sets size "
          "and channels",
          dataset.name(sample.index), shape_of(sample), dataset.name(samples[0].index), shape);
    }
    labels.push_back(dataset.label(sample.index));
  }

  const Normalisation normalisation("Loader", dataset.preprocessing(), static_cast<int>(shape[0]));
  const std::int64_t count = std::ssize(samples);
  const std::int64_t stride = shape[0] * shape[1] * shape[2];
  const Tensor images =
      empty({count, shape[0], shape[1], shape[2]}, DType::Float32, Layout::ChannelsLast);
  auto* const out = images.mutable_data<float>();
  parallel_for(count, ceil_div(kElementGrain, stride), [&](Range range) {
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      const Sample& sample = samples[i];
      const Image cropped = sample.crop ? sample.crop->apply(*sample.image) : Image();
      write_input(sample.crop ? cropped : *sample.image, sample.variation, normalisation,
                  out + i * stride);
    }
  });
  return {images, from_vector(labels)};
}

}  // namespace

Loader::Loader(Dataset dataset, LoaderOptions options)
    : dataset_(std::move(dataset)), options_(std::move(options)), unreadable_(dataset_.size()) {
  if (options_.batch_size < 1) {
    fail("Loader: batch_size must be positive, not {}", options_.batch_size);
  }
  if (options_.shard.index < 0 || options_.shard.index >= options_.shard.count) {
    fail("Loader: there is no shard {} among {}", options_.shard.index, options_.shard.count);
  }
  if (!options_.seed) options_.seed = random_state().seed;
}

std::int64_t Loader::size() const {
  const std::int64_t full = dataset_.size() / options_.batch_size;
  const std::int64_t rest = dataset_.size() % options_.batch_size;
  return rest == 0 || (rest == 1 && full > 0) ? full : full + 1;
}

void Loader::seek(std::int64_t epoch, std::int64_t batch) {
  if (epoch < 0) fail("Loader::seek: epoch {} is negative", epoch);
  if (batch < 0 || batch > size()) {
    fail("Loader::seek: batch {} is outside an epoch of {} batches", batch, size());
  }
  next_epoch_ = epoch;
  next_batch_ = batch;
}

Loader::Iterator Loader::begin() {
  Iterator iterator;
  iterator.loader_ = this;
  iterator.epoch_ = next_epoch_++;
  iterator.next_ = std::exchange(next_batch_, 0);
  return ++iterator;
}

Loader::Iterator& Loader::Iterator::operator++() {
  batch_ = {};
  while (!batch_.images.defined() && next_ < loader_->size()) {
    batch_ = loader_->load(epoch_, next_++);
  }
  return *this;
}

/// Gives no tensors if none of the batch's images can be read.
Batch Loader::load(std::int64_t epoch, std::int64_t batch) {
  if (ordered_epoch_ != epoch) {
    order_ = epoch_order(dataset_, options_, epoch);
    ordered_epoch_ = epoch;
  }
  const std::int64_t first = batch * options_.batch_size;
  const std::int64_t count = batch + 1 == size() ? dataset_.size() - first : options_.batch_size;
  const auto generator = [&](std::uint64_t stream, std::int64_t i) {
    return Generator(*options_.seed ^ stream, epoch, first + i);
  };

  // The readable samples at these places in the batch.
  const auto load_places = [&](Range places) {
    std::vector<Sample> samples(places.size());
    for_each_image(places.size(), [&](std::int64_t i, int) {
      const std::int64_t place = places.begin + i;
      samples[i] =
          load_sample(dataset_, options_, order_[first + place], generator(kAugmentStream, place));
    });
    for (std::int64_t place = places.begin; place < places.end; ++place) {
      Sample& sample = samples[place - places.begin];
      Generator stand_ins = generator(kStandInStream, place);
      while (!sample.image) {
        note_unreadable(sample.index, sample.failure);
        if (!options_.shuffle && !options_.balance) break;
        sample = load_sample(dataset_, options_, stand_ins.below(dataset_.size()),
                             generator(kAugmentStream, place));
      }
    }
    std::erase_if(samples, [](const Sample& sample) { return !sample.image; });
    return samples;
  };

  const std::vector<Sample> samples =
      load_places(share(count, options_.shard.index, options_.shard.count));
  indices_.clear();
  for (const Sample& sample : samples) indices_.push_back(sample.index);
  if (!samples.empty()) return stack_samples(dataset_, samples);

  // Every shard has to yield as many batches, so an empty one borrows its shape from another.
  for (std::int64_t place = 0; place < count && options_.shard.count > 1; ++place) {
    const std::vector<Sample> other = load_places({place, place + 1});
    if (other.empty()) continue;
    Shape shape = stack_samples(dataset_, other).images.shape();
    shape[0] = 0;
    return {empty(shape, DType::Float32, Layout::ChannelsLast), empty({0}, DType::Int64)};
  }
  return {};
}

void Loader::note_unreadable(std::int64_t index, const std::string& cause) {
  if (!unreadable_[index]) skipped_.push_back({dataset_.name(index), cause});
  unreadable_[index] = true;
  if (2 * std::ssize(skipped_) > dataset_.size()) {
    fail("Loader: {} of the {} images cannot be read, such as {}: {}", skipped_.size(),
         dataset_.size(), dataset_.name(index), cause);
  }
}

}  // namespace linnet::data
