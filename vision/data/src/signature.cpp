#include "vision/data/internal/signature.h"

#include <linnet/random.h>

#include <algorithm>
#include <cmath>

namespace linnet::data {
namespace {

// These are the positions of a signature's bytes. The mean and the contrast come first, so that a
// search in a sorted set can narrow by them.
constexpr int kMean = 0;
constexpr int kContrast = 1;
constexpr int kRadius = 2;
constexpr int kFirstProjection = 3;
constexpr int kProjections = std::tuple_size_v<Signature> - kFirstProjection;

constexpr float kProjectionSteps = 40;  ///< The byte's steps for each standard deviation.
constexpr float kRadiusSteps = 1000;
constexpr float kLeastRadius = 0.025F;  ///< Rounding the projections moves them by about 0.01.
constexpr float kMostRadius = 0.08F;

std::uint8_t to_byte(float value) {
  return static_cast<std::uint8_t>(std::clamp(std::lround(value), 0L, 255L));
}

/// Returns a signature without its radius. Random projections preserve distances, so two signatures
/// lie about as far apart as their sketches do.
Signature projections_of(const Sketch& sketch) {
  static const auto signs = [] {
    std::array<std::array<std::int16_t, Sketch::kCells>, kProjections> rows = {};
    Generator generator(0);
    for (auto& row : rows) {
      for (std::int16_t& sign : row) sign = generator.below(2) == 0 ? -1 : 1;
    }
    return rows;
  }();
  Signature signature = {to_byte(sketch.mean), to_byte(16 * std::log2(1 + sketch.contrast))};
  for (int p = 0; p < kProjections; ++p) {
    int sum = 0;
    for (int i = 0; i < Sketch::kCells; ++i) sum += signs[p][i] * sketch.cells[i];
    const float unit = static_cast<float>(sum) * sketch.step / sketch.contrast / Sketch::kSide;
    signature[kFirstProjection + p] = to_byte(128 + kProjectionSteps * unit);
  }
  return signature;
}

bool lies_within(const Signature& stored, const Signature& image) {
  int square = 0;
  for (int p = kFirstProjection; p < std::ssize(stored); ++p)
    square += (stored[p] - image[p]) * (stored[p] - image[p]);
  return std::sqrt(static_cast<float>(square) / kProjections) / kProjectionSteps <=
         static_cast<float>(stored[kRadius]) / kRadiusSteps;
}

}  // namespace

std::optional<Signature> signature_of(const Sketch& sketch, float clearance) {
  const float radius = std::min(kMostRadius, clearance / 4);
  if (radius < kLeastRadius) return {};
  Signature signature = projections_of(sketch);
  signature[kRadius] = to_byte(kRadiusSteps * radius);
  return signature;
}

bool matches_any(const Sketch& sketch, const std::set<Signature>& signatures) {
  if (sketch.contrast == 0) return false;
  const Signature own = projections_of(sketch);
  for (int mean = std::max(0, own[kMean] - 2); mean <= std::min(255, own[kMean] + 2); ++mean) {
    const Signature lowest = {static_cast<std::uint8_t>(mean),
                              static_cast<std::uint8_t>(std::max(0, own[kContrast] - 1))};
    for (auto stored = signatures.lower_bound(lowest);
         stored != signatures.end() && (*stored)[kMean] == mean &&
         (*stored)[kContrast] <= own[kContrast] + 1;
         ++stored) {
      if (lies_within(*stored, own)) return true;
    }
  }
  return false;
}

}  // namespace linnet::data
