#include "vision/data/src/pipeline.h"

#include <algorithm>

#include "core/internal/check.h"
#include "vision/data/internal/store.h"
#include "vision/image/internal/pixels.h"
#include "vision/image/internal/transform_steps.h"
#include "vision/image/internal/warp.h"

namespace linnet::data::detail {
namespace {

// These are mixed into the seed, so that the draws are independent of each other and of dropout's.
constexpr std::uint64_t kAugmentStream = 0x6175676D656E7400;
constexpr std::uint64_t kFlipStream = 0x666C697000000000;

constexpr double kJitter = 0.2;
constexpr double kMosaicShare = 0.5;
/// The darkest fill of a shift, in standard deviations below the mean. On bright, uniform frames a
/// black margin would drown the picture.
constexpr double kDarkestFill = 3;

/// Returns the level with which a shift fills new pixels, from 0 for black to 1 for white.
double shift_fill(const Preprocessing& input) {
  const auto pick = [](const std::vector<double>& values, std::size_t c, double absent) {
    return values.empty() ? absent : values[c % values.size()];
  };
  double fill = 1;
  for (std::size_t c = 0; c < std::max({input.mean.size(), input.deviation.size(), std::size_t{1}});
       ++c) {
    fill = std::min(fill, pick(input.mean, c, 0) - kDarkestFill * pick(input.deviation, c, 1));
  }
  return std::max(fill, 0.0);
}

Transform preset_crop(const Geometry& geometry) {
  if (geometry.scenes)
    return RandomZoom(geometry.size, {.keep_shape = geometry.resize == Resize::Pad});
  Transform crop;
  if (geometry.random_crops && !geometry.own_crop) {
    TransformAccess::steps(crop) = {warping_step([geometry](Size2d image, Generator& generator) {
      return draw_crop(image, geometry, generator);
    })};
  }
  return crop;
}

Transform preset_mosaic(const Dataset& dataset, const Geometry& geometry) {
  const auto other = [dataset, geometry](Generator& generator) {
    const std::int64_t place = DatasetAccess::place(dataset, generator.below(dataset.size()));
    try {
      return *DatasetAccess::store(dataset).prepared(place, geometry);
    } catch (const Unreadable&) {
      return Sample();  // The image is reported when it is loaded as a sample of its own.
    }
  };
  return Mosaic(geometry.size, other, {{0.55, 1.25}, 0, geometry.resize == Resize::Pad});
}

/// Returns the transforms that `options.augment` applies once the image has its final size.
Transform preset_changes(const Dataset& dataset, const LoaderOptions& options, Resize resize) {
  std::vector<Transform> list;
  if (mirrors(options.augment) && !options.alternate_flips) list.push_back(RandomHorizontalFlip());
  if (options.augment == Augment::Aerial)
    list.insert(list.end(), {RandomVerticalFlip(), RandomQuarterTurn()});
  if (jitters(options.augment)) {
    list.push_back(ColorJitter({kJitter, kJitter, kJitter}));
  } else if (options.augment != Augment::None && options.shifts && resize == Resize::Crop &&
             !is_spatial(dataset.target_kind())) {
    list.push_back(RandomShift(1.0 / 14, shift_fill(dataset.preprocessing())));
  }
  return Compose(list);
}

}  // namespace

Pipeline::Pipeline(Dataset dataset, const LoaderOptions& options)
    : dataset_(std::move(dataset)),
      geometry_(dataset_.preprocessing(), options.augment, options.shuffle || options.sampler,
                dataset_.target_kind(), options.transform),
      seed_(options.seed.value_or(0)),
      least_rows_(dataset_.size() > 0 ? DatasetAccess::store(dataset_).most_rows() : 0),
      before_(Compose{preset_crop(geometry_), options.transform}),
      after_(preset_changes(dataset_, options, geometry_.resize)) {
  if (dataset_.target_kind() == TargetKind::Boxes && geometry_.size != Size2d() &&
      geometry_.resize != Resize::Pad && geometry_.resize != Resize::Squash) {
    fail("Loader: boxes need the whole image; use --resize pad or squash");
  }
  if (geometry_.scenes && jitters(options.augment)) {
    mosaic_ = preset_mosaic(dataset_, geometry_);
    mosaic_epochs_ = options.mosaic_epochs;
    least_rows_ *= kMosaicImages;
  }
  if (mirrors(options.augment) && options.alternate_flips)
    alternating_flip_ = RandomHorizontalFlip(1);
}

std::span<const TransformStep> Pipeline::place_sample(const Sample& cached, std::int64_t epoch,
                                                      Generator& generator, Sample& sample) const {
  const std::span<const TransformStep> steps = TransformAccess::steps(before_);
  if (steps.empty() || !steps[0].make) {
    sample = cached;
    return steps;
  }
  // A mosaic can join only boxes, so a sample with any other field gets none.
  const bool joins = epoch < mosaic_epochs_ && cached.inputs.empty() &&
                     cached.targets.size() == 1 && generator.uniform() < kMosaicShare;
  sample = (joins ? TransformAccess::steps(mosaic_)[0] : steps[0]).make(cached, generator);
  return steps.subspan(1);
}

void Pipeline::naming(std::int64_t index, FunctionRef<void()> body) const {
  try {
    body();
  } catch (const Unreadable&) {
    throw;
  } catch (const Error& error) {
    fail("Loader: {}: {}", dataset_.name(index), error.what());
  }
}

Sample Pipeline::load(std::int64_t index, std::int64_t epoch, std::int64_t place) const {
  Generator generator(seed_ ^ kAugmentStream, epoch, place);
  std::shared_ptr<const Sample> cached;
  naming(index, [&] {
    cached =
        DatasetAccess::store(dataset_).prepared(DatasetAccess::place(dataset_, index), geometry_);
  });
  Sample sample;
  const std::span<const TransformStep> left = place_sample(*cached, epoch, generator, sample);
  DatasetAccess::adopt(dataset_, index, sample);
  for (const TransformStep& step : left) {
    step.edit(sample, generator);
    naming(index, [&] {
      check_not_empty("after the transform", sample.image);
      check_field_sizes(sample);
    });
  }
  if (geometry_.grey && !left.empty()) make_grey(sample);
  if (alternating_flip_ && (Generator(seed_ ^ kFlipStream, index).below(2) + epoch) % 2 == 1)
    alternating_flip_(sample, generator);
  after_(sample, generator);
  return sample;
}

}  // namespace linnet::data::detail
