#include <linnet/preprocessing.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/internal/check.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/input.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

// These names are in the order of the enumerators.
constexpr std::array<std::string_view, 5> kResizeNames = {"auto", "crop", "squash", "pad", "tile"};
constexpr std::array<std::string_view, 6> kAugmentNames = {"none",   "flips",  "photo",
                                                           "shifts", "jitter", "aerial"};
constexpr std::array<std::string_view, 2> kInterpolationNames = {"bilinear", "bicubic"};

constexpr double kSmallestCropFraction = 0.01;

template <typename Enum>
Enum parse_name(std::string_view op, std::span<const std::string_view> names,
                std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) fail("{}: '{}' is not one of {}", op, name, fmt::join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

void check_preprocessing(std::string_view op, const Preprocessing& preprocessing) {
  // If the number of channels is not set, the number of means or standard deviations gives it.
  const std::int64_t channels =
      preprocessing.channels != 0
          ? preprocessing.channels
          : std::max({std::ssize(preprocessing.mean), std::ssize(preprocessing.deviation),
                      std::ptrdiff_t{1}});
  check_size(op, preprocessing.size != Size2d() ? preprocessing.size : Size2d(1), channels);
  const double fraction = preprocessing.crop_fraction;
  if (fraction != 0 && !(fraction >= kSmallestCropFraction && fraction <= 1)) {
    fail("{}: crop_fraction must be {} to 1, not {}", op, kSmallestCropFraction, fraction);
  }
  if (!(preprocessing.tile_scale >= 0 && preprocessing.tile_scale <= 1)) {
    fail("{}: tile_scale must be 0 to 1, not {}", op, preprocessing.tile_scale);
  }
  const auto check = [&](const char* role, const std::vector<double>& values, bool positive) {
    if (values.size() > 1 && std::ssize(values) != channels) {
      fail("{}: {} {} must have one value, or one for each channel", op, role, values);
    }
    for (const double value : values) {
      if (!std::isfinite(value) || (positive && value <= 0)) {
        fail("{}: {} {} must be {}", op, role, values, positive ? "positive" : "finite");
      }
    }
  };
  if (const auto [black, white] = preprocessing.range;
      preprocessing.range != LevelRange() && !(0 <= black && black < white && white <= 65535)) {
    fail("{}: range must rise within 0 to 65535, but is {} to {}", op, black, white);
  }
  check("mean", preprocessing.mean, false);
  check("deviation", preprocessing.deviation, true);
}

Tensor preprocess(const Image& image, const Preprocessing& preprocessing) {
  check_not_empty("preprocess", image);
  check_preprocessing("preprocess", preprocessing);
  return normalised_input("preprocess", prepare(image, Geometry(preprocessing)), preprocessing);
}

std::string_view to_string(Resize resize) { return kResizeNames.at(static_cast<int>(resize)); }

std::string_view to_string(Augment augment) { return kAugmentNames.at(static_cast<int>(augment)); }

std::string_view to_string(Interpolation interpolation) {
  return kInterpolationNames.at(static_cast<int>(interpolation));
}

Resize parse_resize(std::string_view name) {
  return parse_name<Resize>("parse_resize", kResizeNames, name);
}

Augment parse_augment(std::string_view name) {
  return parse_name<Augment>("parse_augment", kAugmentNames, name);
}

Interpolation parse_interpolation(std::string_view name) {
  return parse_name<Interpolation>("parse_interpolation", kInterpolationNames, name);
}

}  // namespace linnet::data
