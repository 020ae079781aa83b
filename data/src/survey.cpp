#include "data/src/survey.h"

#include <algorithm>
#include <cmath>

#include "core/src/check.h"
#include "data/src/each_image.h"
#include "data/src/input.h"
#include "data/src/pixels.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kSurveyImages = 32;
constexpr std::int64_t kSurveyPixels = 1 << 16;  ///< Of each image.
constexpr std::int64_t kSmallSide = 64;
constexpr std::int64_t kPhotoSide = 224;
constexpr double kPhotoCropFraction = 0.875;
constexpr int kLuma = 3;

struct Glance {
  Size2d size = {};
  bool grey = true;
  Survey::Moments moments = {};
};

Glance glance_at(const Image& image) {
  Glance glance{.size = image.size()};
  const std::int64_t pixels = image.height() * image.width();
  const std::int64_t step = ceil_div(pixels, kSurveyPixels) | 1;  // Odd, to drift across columns.
  const auto count = static_cast<double>(ceil_div(pixels, step));
  with_value_type(image, [&]<typename T>(T) {
    const T* values = image.values<T>().data();
    const int next = image.channels() == 3 ? 1 : 0;
    for (std::int64_t i = 0; i < pixels; i += step) {
      const T* pixel = values + i * image.channels();
      const float red = pixel[0];
      const float green = pixel[next];
      const float blue = pixel[2 * next];
      glance.grey = glance.grey && red == green && red == blue;
      const std::array<double, 4> levels = {red, green, blue, luma(red, green, blue)};
      for (int c = 0; c < 4; ++c) {
        glance.moments[c][0] += levels[c];
        glance.moments[c][1] += levels[c] * levels[c];
      }
    }
    for (std::array<double, 2>& moments : glance.moments) {
      moments = {moments[0] / count / kWhite<T>, moments[1] / count / kWhite<T> / kWhite<T>};
    }
  });
  return glance;
}

/// The readable ones among `count` evenly spaced images.
std::vector<Glance> glance_over(const Dataset& dataset, std::int64_t count) {
  std::vector<Glance> glances(std::min(count, dataset.size()));
  for_each_image(std::ssize(glances), [&](std::int64_t i, int) {
    try {
      glances[i] = glance_at(dataset.image(i * dataset.size() / std::ssize(glances)));
    } catch (const Error&) {
      glances[i] = {};  // Whoever loads the image reports it.
    }
  });
  std::erase_if(glances, [](const Glance& glance) { return glance.size == Size2d(); });
  return glances;
}

std::int64_t median_side(const std::vector<Glance>& glances, std::int64_t Size2d::*side) {
  std::vector<std::int64_t> lengths;
  lengths.reserve(glances.size());
  for (const Glance& glance : glances) lengths.push_back(glance.size.*side);
  std::sort(lengths.begin(), lengths.end());
  return lengths[lengths.size() / 2];
}

}  // namespace

Survey::Survey(std::string_view op, const Dataset& dataset) {
  if (dataset.size() == 0) fail("{}: the dataset is empty", op);
  std::vector<Glance> glances = glance_over(dataset, kSurveyImages);
  if (glances.empty()) glances = glance_over(dataset, dataset.size());
  if (glances.empty()) {
    try {
      glances.push_back(glance_at(dataset.image(0)));
    } catch (const Error& error) {
      fail(
          "{}: none of the {} images can be read ({}). Expected whole files in one of these "
          "formats: {}",
          op, dataset.size(), error.what(), fmt::join(image_formats(), ", "));
    }
  }
  median_size_ = {median_side(glances, &Size2d::height), median_side(glances, &Size2d::width)};
  const auto [shorter, longer] = std::minmax(median_size_.height, median_size_.width);
  if (longer <= kSmallSide) {
    // Small images are cheap to read, so every tenth is measured.
    std::vector<Glance> more = glance_over(dataset, dataset.size() / 10);
    if (more.size() > glances.size()) glances = std::move(more);
  }

  bool one_size = true;
  for (const Glance& glance : glances) {
    one_size = one_size && glance.size == median_size_;
    grey_ = grey_ && glance.grey;
    for (int c = 0; c < 4; ++c) {
      for (int power = 0; power < 2; ++power) {
        moments_[c][power] += glance.moments[c][power] / static_cast<double>(glances.size());
      }
    }
  }
  const bool is_strip = longer >= 2 * shorter;
  if (one_size && (is_strip || (grey_ && longer > kSmallSide))) {
    kind_ = Kind::Frames;
  } else if (longer <= kSmallSide) {
    kind_ = Kind::Small;
  }
}

Size2d Survey::input_size() const {
  const auto [height, width] = median_size_;
  if (kind_ == Kind::Photos) return std::min({kPhotoSide, height, width});
  // Frames keep their shape, at no more than the cost of a photo.
  const double scale = kPhotoSide / std::sqrt(static_cast<double>(height * width));
  if (scale >= 1) return median_size_;
  return {std::max(1LL, std::llround(static_cast<double>(height) * scale)),
          std::max(1LL, std::llround(static_cast<double>(width) * scale))};
}

Preprocessing Survey::complete(Preprocessing preprocessing) const {
  Preprocessing& p = preprocessing;
  if (p.size == Size2d()) p.size = input_size();
  if (p.channels == 0) p.channels = grey_ && p.mean.size() < 3 && p.deviation.size() < 3 ? 1 : 3;
  if (p.resize == Resize::Auto) p.resize = kind_ == Kind::Frames ? Resize::Squash : Resize::Crop;
  if (p.crop_fraction == 0) {
    p.crop_fraction = kind_ == Kind::Photos && p.resize == Resize::Crop ? kPhotoCropFraction : 1;
  }

  std::vector<double> means;
  std::vector<double> deviations;
  for (int c = 0; c < p.channels; ++c) {
    const auto [mean, mean_square] = moments_[p.channels == 1 ? kLuma : c];
    const double variance = mean_square - mean * mean;
    means.push_back(mean);
    deviations.push_back(variance > 1e-12 ? std::sqrt(variance) : 1);  // 1 for a blank channel.
  }
  if (p.mean.empty()) p.mean = means;
  if (p.deviation.empty()) p.deviation = deviations;
  return preprocessing;
}

Augment Survey::augment() const { return kind_ == Kind::Photos ? Augment::Photo : Augment::Flips; }

bool is_complete(const Preprocessing& p) {
  return p.size != Size2d() && p.channels != 0 && p.resize != Resize::Auto &&
         p.crop_fraction != 0 && !p.mean.empty() && !p.deviation.empty();
}

Preprocessing complete(const Preprocessing& preprocessing, const Dataset& dataset) {
  check_preprocessing("complete", preprocessing);
  if (is_complete(preprocessing)) return preprocessing;
  return Survey("complete", dataset).complete(preprocessing);
}

Augment suggest_augment(const Dataset& dataset) {
  return Survey("suggest_augment", dataset).augment();
}

}  // namespace linnet::data
