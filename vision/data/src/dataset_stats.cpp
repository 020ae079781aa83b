#include "vision/data/src/dataset_stats.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "core/internal/overlap.h"
#include "vision/data/internal/each_image.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/input.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kSampledImages = 32;
constexpr std::int64_t kFewestFrames = 8;  ///< Fewer photos may share a shape by chance.
constexpr std::int64_t kSmallSide = 64;
constexpr std::int64_t kPhotoSide = 224;
constexpr double kPhotoCropFraction = 0.875;
/// Jitter would swamp images whose standard deviation is below this.
constexpr double kFaintDeviation = 0.05;
constexpr double kTopLevel = 65535;
// For boxes, the first three are sides of a square with the input's area. The last two are sides of
// the small boxes in that input.
constexpr std::int64_t kLeastBoxInput = 288;
constexpr std::int64_t kUsualBoxInput = 480;
constexpr std::int64_t kMostBoxInput = 640;
constexpr double kClearBoxSide = 20;
constexpr double kLeastBoxSide = 8;

/// Measures `count` evenly spaced images, or all of them if none of those is readable.
DatasetStats stats_of_sample(const Dataset& dataset, std::int64_t count) {
  if (dataset.size() == 0) fail("the dataset is empty");
  std::vector<ImageStats> image_stats(std::min(count, dataset.size()));
  std::vector<std::int64_t> chosen(image_stats.size());
  std::string cause;
  for_each_image(std::ssize(image_stats), [&](std::int64_t i, int) {
    chosen[i] = i * dataset.size() / std::ssize(image_stats);
    try {
      image_stats[i] = image_stats_of(dataset.image(chosen[i]));
    } catch (const Error& error) {
      if (i == 0) cause = error.what();  // Whoever loads the image reports it.
    }
  });
  if (std::ranges::none_of(image_stats, &ImageStats::readable)) {
    if (count < dataset.size()) return stats_of_sample(dataset, dataset.size());
    fail("none of the {} images can be read ({}). Expected whole files in one of these formats: {}",
         dataset.size(), cause, fmt::join(image_formats(), ", "));
  }
  const Dataset sample = dataset.subset(chosen);
  std::iota(chosen.begin(), chosen.end(), 0);
  return {sample, image_stats, chosen};
}

std::int64_t median_side(const std::vector<const ImageStats*>& image_stats,
                         std::int64_t Size2d::*side) {
  std::vector<std::int64_t> lengths;
  lengths.reserve(image_stats.size());
  for (const ImageStats* stats : image_stats) lengths.push_back(stats->size.*side);
  std::sort(lengths.begin(), lengths.end());
  return lengths[lengths.size() / 2];
}

std::string describe_channels(int channels) {
  return channels == 1 ? "1 channel" : fmt::format("{} channels", channels);
}

/// Returns whether the images show all manner of scenes, as a camera's photos do. The frames of an
/// inspection share a layout, or are uniform at a coarse scale, as a texture is.
bool are_unlike_scenes(const std::vector<const ImageStats*>& image_stats) {
  // Cells differed between images by 38 to 52 levels in three sets of photos, of whose variance the
  // mean image explained under 0.22. In four sets of frames they differed by 12 to 26 levels.
  constexpr double kLeastDeviation = 32;
  constexpr double kMostSharedVariance = 0.35;
  const auto count = static_cast<double>(image_stats.size());
  double total = 0, shared = 0;
  for (int cell = 0; cell < Sketch::kCells; ++cell) {
    double mean = 0;
    for (const ImageStats* stats : image_stats) {
      const double level = double{stats->sketch.step} * stats->sketch.cells[cell];
      mean += level / count;
      total += level * level / count / Sketch::kCells;
    }
    shared += mean * mean / Sketch::kCells;
  }
  return total - shared >= kLeastDeviation * kLeastDeviation &&
         shared <= kMostSharedVariance * total;
}

/// Returns the number of bands that all the readable images share, or 0 if they are grey or colour.
int common_bands(const Dataset& dataset, const std::vector<ImageStats>& image_stats) {
  const auto first = std::ranges::find_if(image_stats, &ImageStats::readable);
  for (auto other = first; other != image_stats.end(); ++other) {
    if (!other->readable() || channels_fit(first->channels, other->channels)) continue;
    fail(
        "{} has {}, but {} has {}. Every image needs the same bands; only grey and colour can be "
        "mixed",
        dataset.name(first - image_stats.begin()), describe_channels(first->channels),
        dataset.name(other - image_stats.begin()), other->channels);
  }
  return has_bands(first->channels) ? first->channels : 0;
}

}  // namespace

DatasetStats::DatasetStats(const Dataset& dataset)
    : DatasetStats(stats_of_sample(dataset, kSampledImages)) {}

DatasetStats::DatasetStats(const Dataset& dataset, const std::vector<ImageStats>& image_stats,
                           const std::vector<std::int64_t>& indices)
    : target_kind_(dataset.target_kind()), bands_(common_bands(dataset, image_stats)) {
  std::vector<const ImageStats*> seen;
  std::vector<double> aspects;
  for (const std::int64_t i : indices) {
    if (!image_stats[i].readable()) continue;
    seen.push_back(&image_stats[i]);
    aspects.push_back(aspect(image_stats[i].size));
    for (const BoundingBox& box : dataset.boxes(i)) {
      if (box.kind != BoxKind::Object) continue;
      box_sides_.emplace_back(image_stats[i].size, std::sqrt(area_of(box)));
    }
  }
  std::ranges::sort(aspects);
  least_aspect_ = aspects[aspects.size() / 10];
  most_aspect_ = aspects[aspects.size() - 1 - aspects.size() / 10];
  median_size_ = {median_side(seen, &Size2d::height), median_side(seen, &Size2d::width)};
  const double share = 1 / static_cast<double>(seen.size());
  std::int64_t odd_shapes = 0;
  moments_.fill(ImageStats::Moments(seen[0]->moments.size()));
  for (const ImageStats* stats : seen) {
    odd_shapes += same_shape(stats->size, median_size_) ? 0 : 1;
    colour_images_ += stats->grey ? 0 : 1;
    const int deep = stats->bits == 16 ? 1 : 0;
    if (deep == 1) {
      levels_ = {std::min(levels_.black, stats->lowest), std::max(levels_.white, stats->highest)};
    }
    shares_[deep] += share;
    for (std::size_t c = 0; c < stats->moments.size(); ++c) {
      for (int power = 0; power < 2; ++power) {
        moments_[deep][c][power] += share * stats->moments[c][power];
      }
    }
  }

  if (64 * levels_.black < levels_.white) levels_.black = 0;

  const auto [shorter, longer] = std::minmax(median_size_.height, median_size_.width);
  const bool is_small = longer <= kSmallSide;
  const bool are_many = std::ssize(seen) >= kFewestFrames;
  one_shape_ = 20 * odd_shapes <= std::ssize(seen) && (are_many || colour_images_ == 0);
  if (target_kind_ == TargetKind::Label && !is_small && longer < 2 * shorter &&
      2 * colour_images_ > std::ssize(seen) && bands_ == 0 && are_unlike_scenes(seen))
    one_shape_ = false;
  // For any target but a single class, a crop could lose what the target is about.
  if (target_kind_ != TargetKind::Label || longer >= 2 * shorter || (one_shape_ && !is_small)) {
    kind_ = Kind::Frames;
  } else if (is_small) {
    kind_ = Kind::Small;
  }
}

double DatasetStats::small_box_side(Size2d input) const {
  if (box_sides_.empty()) return HUGE_VAL;
  std::vector<double> sides;
  sides.reserve(box_sides_.size());
  for (const auto& [image, side] : box_sides_) {
    sides.push_back(side * static_cast<double>(inset_of(image, input, Resize::Pad).size.width) /
                    static_cast<double>(image.width));
  }
  const auto fifth = sides.begin() + std::ssize(sides) / 5;
  std::ranges::nth_element(sides, fifth);
  return *fifth;
}

/// Returns the default input size for detection. It grows in steps of a backbone's stride until the
/// small boxes are large enough. Time grows with the area, so above `kUsualBoxInput` smaller boxes
/// are accepted.
Size2d DatasetStats::input_size_for_boxes() const {
  // Take the squarest of the usual aspect ratios. For a mix of portrait and landscape photos, that
  // is a square.
  const double stretch = std::sqrt(std::clamp(1.0, least_aspect_, most_aspect_));
  const double native = std::sqrt(static_cast<double>(median_size_.height * median_size_.width));
  const auto strides = [](double side) { return 32 * std::max(1LL, std::llround(side / 32)); };
  for (std::int64_t side = std::min<std::int64_t>(kLeastBoxInput, strides(native));; side += 32) {
    const auto length = static_cast<double>(side);
    const Size2d size = {strides(length / stretch), strides(length * stretch)};
    const double wanted = side < kUsualBoxInput ? kClearBoxSide : kLeastBoxSide;
    if (small_box_side(size) >= wanted || side >= kMostBoxInput) return size;
  }
}

Size2d DatasetStats::input_size() const {
  if (target_kind_ == TargetKind::Boxes) return input_size_for_boxes();
  const auto [height, width] = median_size_;
  if (kind_ == Kind::Photos) return std::min({kPhotoSide, height, width});
  // Frames keep their aspect ratio, at about the area of a photo. Except in classification, their
  // sides are multiples of a backbone's stride, so that its feature maps line up.
  const bool has_labels = target_kind_ == TargetKind::Label;
  const double scale =
      static_cast<double>(target_kind_ == TargetKind::Mask ? kMaskSide : kPhotoSide) /
      std::sqrt(static_cast<double>(height * width));
  if (scale >= 1) return median_size_;
  const std::int64_t unit = has_labels ? 1 : 32;
  const auto scaled = [&](std::int64_t side) {
    return unit * std::max(1LL, std::llround(static_cast<double>(side) * scale /
                                             static_cast<double>(unit)));
  };
  return {scaled(height), scaled(width)};
}

std::pair<double, double> DatasetStats::mean_and_deviation(int channel, LevelRange range) const {
  const double gain = range.white == 0 ? 1 : kTopLevel / (range.white - range.black);
  const double black = range.black / kTopLevel;
  const auto [narrow, narrow_square] = moments_[0][channel];
  const auto [deep, deep_square] = moments_[1][channel];
  const double mean = narrow + gain * (deep - black * shares_[1]);
  const double square =
      narrow_square + gain * gain * (deep_square - 2 * black * deep + black * black * shares_[1]);
  return {mean, std::sqrt(std::max(0.0, square - mean * mean))};
}

LevelRange DatasetStats::range(const Preprocessing& preprocessing) const {
  const int span = levels_.white - levels_.black;
  if (preprocessing.range != LevelRange() || span <= 0 || span > kTopLevel / 2) {
    return preprocessing.range;
  }
  // A given standard deviation that already suits the raw levels was measured without a range.
  const std::vector<double>& given = preprocessing.deviation;
  const bool suits =
      !given.empty() && given[0] < 1.5 * mean_and_deviation(grey_channel(), {}).second;
  return suits ? LevelRange() : levels_;
}

void DatasetStats::check_channels(const Preprocessing& p) const {
  const auto listed = static_cast<int>(std::max(p.mean.size(), p.deviation.size()));
  const int wanted = p.channels != 0 || listed < 2 ? p.channels : listed;
  if (wanted == 0 || channels_fit(wanted, bands_ == 0 ? 3 : bands_)) return;
  fail(
      "the images {}, but the preprocessing is for {}. Bands are never dropped or made up, so use "
      "a model for these images, or save the images with the model's bands",
      bands_ == 0 ? "are grey or colour" : fmt::format("have {} bands", bands_),
      describe_channels(wanted));
}

Preprocessing DatasetStats::adapt(Preprocessing suggested, const Preprocessing& binding) const {
  if (bands_ == 0) {
    if (binding.channels == 0 && suggested.channels == 1 && colour_images_ > 0)
      suggested.channels = 3;
  } else if (suggested.channels != bands_ ||
             (suggested.mean.size() > 1 && std::ssize(suggested.mean) != bands_)) {
    suggested.channels = binding.channels;
    suggested.mean = binding.mean;
    suggested.deviation = binding.deviation;
    suggested.range = binding.range;
  }
  return suggested;
}

Preprocessing DatasetStats::complete(Preprocessing preprocessing) const {
  check_channels(preprocessing);
  preprocessing.interpolation = preprocessing.filter();
  Preprocessing& p = preprocessing;
  if (p.size == Size2d()) p.size = p.resize == Resize::Tile ? kMaskSide : input_size();
  if (p.resize == Resize::Tile && p.tile_scale == 0) p.tile_scale = 1;
  if (p.channels == 0) p.channels = bands_;
  if (p.channels == 0) {
    p.channels = colour_images_ == 0 && p.mean.size() < 3 && p.deviation.size() < 3 ? 1 : 3;
  }
  if (p.resize == Resize::Auto && target_kind_ == TargetKind::Boxes) p.resize = Resize::Pad;
  if (p.resize == Resize::Auto) {
    const bool would_cut =
        !same_shape(p.size, median_size_) || (p.crop_fraction > 0 && p.crop_fraction < 1);
    p.resize = kind_ == Kind::Frames || (one_shape_ && would_cut) ? Resize::Squash : Resize::Crop;
  }
  if (p.crop_fraction == 0) {
    p.crop_fraction = kind_ == Kind::Photos && p.resize == Resize::Crop ? kPhotoCropFraction : 1;
  }

  std::vector<double> means;
  std::vector<double> deviations;
  for (int c = 0; c < p.channels; ++c) {
    const auto [mean, deviation] =
        mean_and_deviation(p.channels == 1 ? grey_channel() : c, p.range);
    means.push_back(mean);
    deviations.push_back(deviation > 1e-6 ? deviation : 1);  // A blank channel gets 1.
  }
  if (p.mean.empty()) p.mean = means;
  if (p.deviation.empty()) p.deviation = deviations;
  return preprocessing;
}

// No default mirrors an image, since any target may depend on left and right. A multi-label or
// regression target may depend on position and colour too.
Augment DatasetStats::augment() const {
  if (target_kind_ != TargetKind::Label && !is_spatial(target_kind_)) return Augment::None;
  const bool is_faint = mean_and_deviation(grey_channel(), range({})).second < kFaintDeviation;
  const bool may_vary = kind_ == Kind::Photos || is_spatial(target_kind_);
  // The level of a band is a measurement, which jitter would spoil.
  return may_vary && !is_faint && bands_ == 0 ? Augment::Jitter : Augment::Shifts;
}

std::vector<Finding> DatasetStats::losses(const Preprocessing& p) const {
  std::vector<Finding> findings;
  const double stretch = aspect(p.size) / aspect(median_size_);
  const double kept = std::min(stretch, 1 / stretch) * p.crop_fraction * p.crop_fraction;
  if (p.resize == Resize::Crop && (one_shape_ || kind_ == Kind::Frames) && kept < 0.95) {
    findings.push_back({"crop", fmt::format("the centre crop keeps {:.0f}% of these {} frames. If "
                                            "their edges matter, use --resize squash",
                                            100 * kept, describe(median_size_))});
  }
  if (const double side = small_box_side(p.size); side < kLeastBoxSide) {
    findings.push_back(
        {"small_boxes",
         fmt::format("a fifth of the boxes are under {:.1f} pixels across at the input's {}, and "
                     "will mostly be missed. Raise --image-size, or cut the images up",
                     side, describe(p.size))});
  }
  if (p.channels == 1 && colour_images_ > 0) {
    findings.push_back(
        {"colour", fmt::format("one channel was asked for, so {} colour images are made grey",
                               colour_images_)});
  }
  return findings;
}

std::string DatasetStats::level_mismatch(const Preprocessing& p) const {
  check_channels(p);
  const double deviation = mean_and_deviation(grey_channel(), p.range).second;
  const int margin = (p.range.white - p.range.black) / 4;
  if (shares_[1] > 0 && p.range.white != 0 &&
      (levels_.black < p.range.black - margin || levels_.white > p.range.white + margin)) {
    return fmt::format("the 16-bit levels run from {} to {}, but the model clamps them to {} to {}",
                       levels_.black, levels_.white, p.range.black, p.range.white);
  }
  if (deviation <= 1e-6 || deviation >= 0.1 * p.deviation[0]) return "";
  return fmt::format(
      "the images vary {:.0f} times less than the model's normalisation expects, so it sees them "
      "nearly blank",
      p.deviation[0] / deviation);
}

bool is_complete(const Preprocessing& p) {
  return p.size != Size2d() && p.channels != 0 && p.resize != Resize::Auto &&
         p.crop_fraction != 0 && !p.mean.empty() && !p.deviation.empty();
}

Preprocessing complete(const Preprocessing& preprocessing, const Dataset& dataset) {
  check_preprocessing("complete", preprocessing);
  if (is_complete(preprocessing)) return preprocessing;
  // Any one image may bring colour, or a level beyond all others.
  const DatasetStats stats = stats_of_sample(dataset, dataset.size());
  Preprocessing ranged = preprocessing;
  ranged.range = stats.range(preprocessing);
  return stats.complete(ranged);
}

}  // namespace linnet::data
