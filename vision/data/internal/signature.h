#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>

#include "vision/data/src/image_stats.h"

namespace linnet::data {

/// Fifteen bytes by which a model recognises a training image that was saved again, at another size
/// or in another format. Model files store them, so their meaning is fixed: see docs/formats.md.
using Signature = std::array<std::uint8_t, 15>;

/// Returns an image's signature, or nothing if the image is too like others to be told from them.
/// `clearance` is its `Item::clearance`.
std::optional<Signature> signature_of(const Sketch& sketch, float clearance);

/// Returns whether the sketch lies within the radius of any of the signatures.
bool matches_any(const Sketch& sketch, const std::set<Signature>& signatures);

}  // namespace linnet::data
