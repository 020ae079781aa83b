#pragma once

#include <linnet/transforms.h>

#include <string_view>

namespace linnet::data {

struct detail::TransformAccess {
  static const std::vector<TransformStep>& steps(const Transform& of) { return of.steps_; }
  static std::vector<TransformStep>& steps(Transform& of) { return of.steps_; }
};

/// Returns a step that applies the warp which `draw` picks for an image's size.
detail::TransformStep warping_step(const std::function<Warp(Size2d, Generator&)>& draw);

/// Refuses a value outside [least, most]. `op` and `role` name it in the message.
void check_within(std::string_view op, std::string_view role, double value, double least,
                  double most);
/// Refuses an interval that is not finite, runs backwards or does not lie above `floor`.
void check_interval(std::string_view op, std::string_view role, Interval interval, double floor);

inline double draw_uniform(Interval interval, Generator& generator) {
  return generator.uniform(interval.low, interval.high);
}
/// Draws a number whose logarithm is uniform, so that a factor and its inverse are equally likely.
double draw_log_uniform(Interval interval, Generator& generator);

}  // namespace linnet::data
