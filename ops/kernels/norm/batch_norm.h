#pragma once

#include "ops/kernels/tile/tile.h"

// Batch norm's passes over row-major [N, C, plane] data, vectorised along each plane. Channels-last
// data, [N, C] among it, takes `transfer_rows` instead.
namespace linnet::kernels {

struct Planes {
  std::int64_t images;
  std::int64_t size;  // Values in one plane.
};

/// Gather::Moments of the source's values.
ChannelSums plane_moments(Planes planes, const Prologue& source);

/// Gather::GradientSums of `gradient`, about the mean among the constants of `input`.
ChannelSums plane_gradient_sums(Planes planes, const Prologue& input, const void* gradient);

/// Forms the source, which has constants and no activation.
void form_planes(Planes planes, const Prologue& source, void* output);

}  // namespace linnet::kernels
