#pragma once

#include <cstdint>

#include "core/internal/pool.h"
#include "ops/kernels/conv/conv.h"

namespace linnet::kernels {

/// The taps of one phase, as [group][panel][tap y][tap x][source channel][target channel in panel].
struct PackedLayout {
  const ConvPhase& phase;
  std::int64_t groups;
  std::int64_t sources;  // Channels in each group.
  std::int64_t targets;
  std::int64_t panel_width;

  std::int64_t depth() const { return phase.taps() * sources; }
  std::int64_t panel_size() const { return depth() * panel_width; }
  std::int64_t group_size() const { return ceil_div(targets, panel_width) * panel_size(); }
  std::int64_t size() const { return groups * group_size(); }
  /// A worker's targets within each group: whole panels.
  Range columns_of(WorkSplit split, int worker) const {
    const Range panels =
        share(ceil_div(targets, panel_width), split.channel_part(worker), split.channel_parts);
    return {panels.begin * panel_width, std::min(panels.end * panel_width, targets)};
  }
};

/// A phase's weight in the order that its kernel reads it, and a gradient in that order for each
/// worker. It holds only those that the call needs.
template <typename T>
class PackedWeight {
 public:
  PackedWeight(const PackedLayout& layout, const ConvCall& call, int workers);

  const PackedLayout& layout() const { return layout_; }
  T* weight() const { return weight_.data(); }
  T* gradient(int worker) const { return gradients_.data() + worker * gradient_pitch_; }
  void clear_gradient(int worker) const;
  /// Writes the sum of the workers' gradients to the call's.
  void unpack_gradient() const;

 private:
  PackedLayout layout_;
  const ConvCall& call_;
  int workers_;
  std::int64_t gradient_pitch_;
  Scratch<T> weight_;
  Scratch<T> gradients_;
};

}  // namespace linnet::kernels
