#include <linnet/loader.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/internal/check.h"
#include "vision/data/boxes/scene.h"
#include "vision/data/internal/store.h"
#include "vision/data/src/each_image.h"
#include "vision/image/internal/input.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

// Mixed into the seed, so that these draws are independent of each other and of dropout's.
constexpr std::uint64_t kOrderStream = 0x6F72646572000000;
constexpr std::uint64_t kAugmentStream = 0x6175676D656E7400;
constexpr std::uint64_t kFlipStream = 0x666C697000000000;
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
  std::shared_ptr<const Image> mask = {};   ///< Already cropped.
  std::optional<Crop> crop = {};            ///< Left for last, so that its result stays in cache.
  Variation variation = {};
  std::string failure = {};
  std::vector<BoundingBox> boxes = {};  ///< In the pixels of `image`.

  Size2d size() const {
    return crop ? Size2d(crop->rows.count, crop->columns.count) : image->size();
  }
};

Sample load_sample(const Dataset& dataset, const LoaderOptions& options, std::int64_t epoch,
                   std::int64_t index, Generator generator) {
  const Geometry geometry(dataset.preprocessing(), options.augment, options.shuffle,
                          dataset.target_kind());
  Sample sample{.index = index};
  try {
    if (dataset.target_kind() == TargetKind::Mask) {
      sample.mask = detail::DatasetAccess::prepared(dataset, index, geometry.of_mask());
    }
    if (dataset.target_kind() == TargetKind::Boxes) {
      const bool may_mosaic = jitters(options.augment) && epoch < options.mosaic_epochs;
      Scene scene = compose_scene(dataset, index, geometry, may_mosaic, generator);
      sample.image = std::move(scene.image);
      sample.boxes = std::move(scene.boxes);
    } else {
      sample.image = detail::DatasetAccess::prepared(dataset, index, geometry);
    }
  } catch (const Error& error) {
    sample.failure = error.what();
    return sample;
  }
  if (geometry.random_crops && !geometry.scenes)
    sample.crop = draw_crop(sample.image->size(), geometry, generator);
  if (sample.mask && sample.crop) {
    sample.mask = std::make_shared<const Image>(sample.crop->apply_to_mask(*sample.mask));
  }
  if (options.transform) {
    Image own = sample.crop ? sample.crop->apply(*sample.image) : *sample.image;
    const Size2d size = own.size();
    options.transform(own, generator);
    if (dataset.target_kind() == TargetKind::Boxes && own.size() != size) {
      fail("Loader: the transform changed the size of {}, which its boxes cannot follow",
           dataset.name(index));
    }
    check_not_empty("Loader: after the transform", own);
    if (geometry.grey) own = to_grey(std::move(own));
    sample.image = std::make_shared<const Image>(std::move(own));
    sample.crop.reset();
  }
  if (sample.mask && sample.mask->size() != sample.size()) {
    fail("Loader: {} is {}, but its mask is {}", dataset.name(index), describe(sample.size()),
         describe(sample.mask->size()));
  }
  const bool may_cut =
      options.shifts && geometry.resize == Resize::Crop && !is_spatial(dataset.target_kind());
  sample.variation = draw_variation(options.augment, sample.size(), may_cut, generator);
  if (options.alternate_flips && mirrors(options.augment)) {
    sample.variation.flip =
        (Generator(*options.seed ^ kFlipStream, index).below(2) + epoch) % 2 == 1;
  }
  return sample;
}

Tensor stack_masks(const std::vector<Sample>& samples) {
  const Size2d size = samples[0].size();
  Tensor masks = empty({std::ssize(samples), size.height, size.width}, DType::Int64);
  auto* out = masks.mutable_data<std::int64_t>();
  for (const Sample& sample : samples) {
    for (std::int64_t y = 0; y < size.height; ++y) {
      const auto row = sample.mask->values().subspan(y * size.width, size.width);
      out = sample.variation.flip ? std::reverse_copy(row.begin(), row.end(), out)
                                  : std::copy(row.begin(), row.end(), out);
    }
  }
  return masks;
}

Tensor stack_boxes(const std::vector<Sample>& samples, std::int64_t rows) {
  Tensor boxes = zeros({std::ssize(samples), rows, 6});
  for (std::int64_t i = 0; i < std::ssize(samples); ++i) {
    const bool flip = samples[i].variation.flip;
    const auto width = static_cast<double>(samples[i].size().width);
    float* out = boxes.mutable_data<float>() + i * rows * 6;
    for (const BoundingBox& box : samples[i].boxes) {
      for (const double value :
           {flip ? width - box.right : box.left, box.top, flip ? width - box.left : box.right,
            box.bottom, static_cast<double>(box.label), box.kind == BoxKind::Object ? 1.0 : -1.0}) {
        *out++ = static_cast<float>(value);
      }
    }
  }
  return boxes;
}

Tensor stack_targets(const Dataset& dataset, const std::vector<Sample>& samples, Augment augment) {
  if (dataset.target_kind() == TargetKind::Mask) return stack_masks(samples);
  if (dataset.target_kind() == TargetKind::Boxes) {
    const std::int64_t most = detail::DatasetAccess::store(dataset).most_boxes();
    return stack_boxes(samples, most * (jitters(augment) ? kMosaicImages : 1));
  }
  std::vector<std::int64_t> indices(samples.size());
  std::ranges::transform(samples, indices.begin(), &Sample::index);
  return dataset.targets(indices);
}

Batch stack_samples(const Dataset& dataset, const std::vector<Sample>& samples, Augment augment) {
  const auto shape_of = [&](const Sample& sample) {
    return std::array<std::int64_t, 3>{input_channels(*sample.image, dataset.preprocessing()),
                                       sample.size().height, sample.size().width};
  };
  const std::array<std::int64_t, 3> shape = shape_of(samples[0]);
  for (const Sample& sample : samples) {
    if (shape_of(sample) != shape) {
      fail(
          "Loader: {} has shape {}, but {} has {}; give the dataset a preprocessing that sets size "
          "and channels",
          dataset.name(sample.index), shape_of(sample), dataset.name(samples[0].index), shape);
    }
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
  return {images, stack_targets(dataset, samples, augment)};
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
  if (options_.balance && dataset_.target_kind() != TargetKind::Label) {
    fail("Loader: --balance needs one class for each image, not tags, numbers, masks or boxes");
  }
  if (const Preprocessing& input = dataset_.preprocessing();
      dataset_.target_kind() == TargetKind::Boxes && input.size != Size2d() &&
      input.resize != Resize::Pad && input.resize != Resize::Squash) {
    fail("Loader: boxes need the whole image; use --resize pad or squash");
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

std::pair<std::int64_t, std::int64_t> Loader::locate(std::int64_t epoch, std::int64_t batch) {
  if (epoch < 0 || batch < 0 || batch >= size()) {
    fail("Loader: there is no batch {} in epoch {}; each has {}", batch, epoch, size());
  }
  if (ordered_epoch_ != epoch) {
    order_ = epoch_order(dataset_, options_, epoch);
    ordered_epoch_ = epoch;
  }
  if (options_.even_batches) {
    const Range places = share(dataset_.size(), batch, size());
    return {places.begin, places.size()};
  }
  const std::int64_t first = batch * options_.batch_size;
  return {first, batch + 1 == size() ? dataset_.size() - first : options_.batch_size};
}

std::vector<std::int64_t> Loader::planned_indices(std::int64_t epoch, std::int64_t batch) {
  const auto [first, count] = locate(epoch, batch);
  const Range mine = share(count, options_.shard.index, options_.shard.count);
  return {order_.begin() + first + mine.begin, order_.begin() + first + mine.end};
}

Batch Loader::load(std::int64_t epoch, std::int64_t batch) {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::tie(first, count) = locate(epoch, batch);
  const auto generator = [&](std::uint64_t stream, std::int64_t i) {
    return Generator(*options_.seed ^ stream, epoch, first + i);
  };

  std::vector<Skipped> lost;
  // The readable samples at these places in the batch.
  const auto load_places = [&](Range places) {
    std::vector<Sample> samples(places.size());
    for_each_image(places.size(), [&](std::int64_t i, int) {
      const std::int64_t place = places.begin + i;
      samples[i] = load_sample(dataset_, options_, epoch, order_[first + place],
                               generator(kAugmentStream, place));
    });
    for (std::int64_t place = places.begin; place < places.end; ++place) {
      Sample& sample = samples[place - places.begin];
      Generator stand_ins = generator(kStandInStream, place);
      while (!sample.image) {
        note_unreadable(sample.index, sample.failure);
        lost.push_back({dataset_.name(sample.index), sample.failure});
        if (!options_.shuffle && !options_.balance) break;
        sample = load_sample(dataset_, options_, epoch, stand_ins.below(dataset_.size()),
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
  if (!samples.empty()) {
    const auto [images, labels] = stack_samples(dataset_, samples, options_.augment);
    return {.images = images, .labels = labels, .indices = indices_, .skipped = lost};
  }

  // Every shard has to yield as many batches, so an empty one borrows its shape from another.
  for (std::int64_t place = 0; place < count && options_.shard.count > 1; ++place) {
    const std::vector<Sample> other = load_places({place, place + 1});
    if (other.empty()) continue;
    const auto [images, labels] = stack_samples(dataset_, other, options_.augment);
    const auto none_of = [](const Tensor& batch, Layout layout) {
      Shape shape = batch.shape();
      shape[0] = 0;
      return empty(shape, batch.dtype(), layout);
    };
    return {.images = none_of(images, Layout::ChannelsLast),
            .labels = none_of(labels, Layout::RowMajor),
            .skipped = lost};
  }
  return {.skipped = lost};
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
