#include <linnet/transforms.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/internal/check.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/pixels.h"
#include "vision/image/internal/transform_steps.h"
#include "vision/image/internal/warp.h"

namespace linnet::data {
namespace {

double real(std::int64_t value) { return static_cast<double>(value); }

/// Returns true with probability `p`. An even chance draws a single bit, because the runs in stored
/// checkpoints drew their flips that way.
bool happens(double p, Generator& generator) {
  return p == 0.5 ? generator.below(2) == 1 : generator.uniform() < p;
}

/// Returns the warp that cuts out a window of this size, with its corner at this place in the
/// source.
Warp window_warp(std::int64_t top, std::int64_t left, Size2d size, double fill) {
  return {.matrix = {1, 0, real(-left), 0, 1, real(-top)}, .size = size, .fill = fill};
}

Warp flip_warp(Size2d size, bool across, bool down) {
  return {{across ? -1.0 : 1, 0, across ? real(size.width) : 0, 0, down ? -1.0 : 1,
           down ? real(size.height) : 0},
          size};
}

Inset draw_resized_crop(Size2d image, const ResizedCropOptions& options, Generator& generator) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = real(image.height * image.width) * draw_uniform(options.scale, generator);
    const double ratio = draw_log_uniform(options.ratio, generator);
    const Size2d size = {std::llround(std::sqrt(area / ratio)),
                         std::llround(std::sqrt(area * ratio))};
    if (size.height < 1 || size.height > image.height || size.width < 1 || size.width > image.width)
      continue;
    return {size, generator.below(image.height - size.height + 1),
            generator.below(image.width - size.width + 1)};
  }
  const double ratio = std::clamp(aspect(image), options.ratio.low, options.ratio.high);
  const Size2d size = {
      std::clamp<std::int64_t>(std::llround(real(image.width) / ratio), 1, image.height),
      std::clamp<std::int64_t>(std::llround(real(image.height) * ratio), 1, image.width)};
  return {size, (image.height - size.height) / 2, (image.width - size.width) / 2};
}

}  // namespace

void check_within(std::string_view op, std::string_view role, double value, double least,
                  double most) {
  if (std::isfinite(value) && value >= least && value <= most) return;
  fail("{}: {} must be from {} to {}, not {}", op, role, least, most, value);
}

void check_interval(std::string_view op, std::string_view role, Interval interval, double floor) {
  if (interval.low > floor && interval.low <= interval.high && std::isfinite(interval.high)) return;
  fail("{}: {} is from {} to {}, but must be two finite numbers above {}, the lesser first", op,
       role, interval.low, interval.high, floor);
}

double draw_log_uniform(Interval interval, Generator& generator) {
  return std::exp(generator.uniform(std::log(interval.low), std::log(interval.high)));
}

detail::TransformStep warping_step(const std::function<Warp(Size2d, Generator&)>& draw) {
  return {[draw](Sample& sample, Generator& generator) {
            sample.warp(draw(sample.image.size(), generator));
          },
          [draw](const Sample& sample, Generator& generator) {
            return warped(sample, draw(sample.image.size(), generator));
          }};
}

void Transform::add_edit(std::function<void(Sample&, Generator&)> edit) {
  if (edit) steps_.push_back({std::move(edit)});
}

void Transform::add_image_edit(std::function<void(Image&, Generator&)> edit) {
  if (!edit) return;
  add_edit([edit = std::move(edit)](Sample& sample, Generator& generator) {
    const Size2d size = sample.image.size();
    edit(sample.image, generator);
    if (sample.image.size() == size || !(sample.inputs.any_moves() || sample.targets.any_moves()))
      return;
    fail(
        "a transform changed the size of an Image from {} to {}, which its mask, boxes or points "
        "cannot follow. Let it take the Sample, and call Sample::warp",
        describe(size), describe(sample.image.size()));
  });
}

void Transform::operator()(Sample& sample, Generator& generator) const {
  for (const detail::TransformStep& step : steps_) {
    check_not_empty("Transform", sample.image);
    step.edit(sample, generator);
  }
}

void Transform::operator()(Image& image, Generator& generator) const {
  Sample sample{image};
  (*this)(sample, generator);
  image = std::move(sample.image);
}

Compose::Compose(const std::vector<Transform>& transforms) {
  auto& all = detail::TransformAccess::steps(*this);
  for (const Transform& each : transforms) {
    std::ranges::copy(detail::TransformAccess::steps(each), std::back_inserter(all));
  }
}

RandomApply::RandomApply(Transform transform, double p) {
  check_within("RandomApply", "p", p, 0, 1);
  add_edit([transform = std::move(transform), p](Sample& sample, Generator& generator) {
    if (happens(p, generator)) transform(sample, generator);
  });
}

RandomResizedCrop::RandomResizedCrop(Size2d size, const ResizedCropOptions& options) {
  check_size("RandomResizedCrop", size);
  check_interval("RandomResizedCrop", "scale", options.scale, 0);
  check_interval("RandomResizedCrop", "ratio", options.ratio, 0);
  detail::TransformStep step = warping_step([=](Size2d image, Generator& generator) {
    Warp warp = crop_warp(image, box_of(draw_resized_crop(image, options, generator)), size);
    warp.interpolation = options.interpolation;
    return warp;
  });
  step.crop = size;
  step.detail = detail_for_crops(options.scale.low);
  detail::TransformAccess::steps(*this) = {step};
}

RandomCrop::RandomCrop(Size2d size, const CropOptions& options) {
  check_size("RandomCrop", size);
  check_within("RandomCrop", "padding",
               real(std::min(options.padding.height, options.padding.width)), 0, HUGE_VAL);
  check_within("RandomCrop", "fill", options.fill, 0, 1);
  add_edit([=](Sample& sample, Generator& generator) {
    const auto corner = [&](std::int64_t Size2d::*side) {
      const std::int64_t room = sample.image.size().*side + 2 * options.padding.*side - size.*side;
      if (room < 0 && !options.pad_if_needed) {
        fail("RandomCrop: an image of {} is too small for a crop of {}; set pad_if_needed",
             describe(sample.image.size()), describe(size));
      }
      return generator.below(std::abs(room) + 1) + std::min<std::int64_t>(room, 0) -
             options.padding.*side;
    };
    const std::int64_t top = corner(&Size2d::height);
    sample.warp(window_warp(top, corner(&Size2d::width), size, options.fill));
  });
  detail::TransformAccess::steps(*this)[0].crop = size;
}

RandomHorizontalFlip::RandomHorizontalFlip(double p) {
  check_within("RandomHorizontalFlip", "p", p, 0, 1);
  add_edit([p](Sample& sample, Generator& generator) {
    if (happens(p, generator)) sample.warp(flip_warp(sample.image.size(), true, false));
  });
}

RandomVerticalFlip::RandomVerticalFlip(double p) {
  check_within("RandomVerticalFlip", "p", p, 0, 1);
  add_edit([p](Sample& sample, Generator& generator) {
    if (happens(p, generator)) sample.warp(flip_warp(sample.image.size(), false, true));
  });
}

RandomQuarterTurn::RandomQuarterTurn() {
  add_edit([](Sample& sample, Generator& generator) {
    const Size2d size = sample.image.size();
    const double side = real(size.width);
    const std::int64_t turns =
        size.height == size.width ? generator.below(4) : 2 * generator.below(2);
    if (turns == 1) sample.warp({{0, -1, side, 1, 0, 0}, size});
    if (turns == 2) sample.warp(flip_warp(size, true, true));
    if (turns == 3) sample.warp({{0, 1, 0, -1, 0, side}, size});
  });
}

RandomShift::RandomShift(double fraction, double fill) {
  check_within("RandomShift", "fraction", fraction, 0, 1);
  check_within("RandomShift", "fill", fill, 0, 1);
  add_edit([=](Sample& sample, Generator& generator) {
    const auto shift = [&](std::int64_t side) {
      const auto most = static_cast<std::int64_t>(real(side) * fraction + 1e-9);
      return generator.below(2 * most + 1) - most;
    };
    const Size2d size = sample.image.size();
    const std::int64_t top = shift(size.height);
    sample.warp(window_warp(top, shift(size.width), size, fill));
  });
}

RandomAffine::RandomAffine(const AffineOptions& options) {
  constexpr std::string_view op = "RandomAffine";
  check_interval(op, "degrees", options.degrees, -HUGE_VAL);
  check_interval(op, "scale", options.scale, 0);
  check_interval(op, "shear", options.shear, -90);
  check_within(op, "shear", options.shear.high, -90, 89);
  for (const double share : {options.translate.x, options.translate.y})
    check_within(op, "translate", share, 0, 1);
  check_within(op, "fill", options.fill, 0, 1);
  add_edit([options](Sample& sample, Generator& generator) {
    constexpr double kRadians = std::numbers::pi / 180;
    const Size2d size = sample.image.size();
    const double angle = draw_uniform(options.degrees, generator) * kRadians;
    const double slant = std::tan(draw_uniform(options.shear, generator) * kRadians);
    const double scale = draw_uniform(options.scale, generator);
    const double cos = scale * std::cos(angle), sin = scale * std::sin(angle);
    Warp warp = {.matrix = {cos, -cos * slant - sin, 0, sin, cos - sin * slant, 0},
                 .size = size,
                 .fill = options.fill};
    const auto centre = [&](std::int64_t side, double share) {
      return real(side) / 2 + std::round(draw_uniform(share * real(side), generator));
    };
    const auto [x, y] = warp.apply(real(size.width) / 2, real(size.height) / 2);
    warp.matrix[2] = centre(size.width, options.translate.x) - x;
    warp.matrix[5] = centre(size.height, options.translate.y) - y;
    sample.warp(warp);
  });
}

}  // namespace linnet::data
