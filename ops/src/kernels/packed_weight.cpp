#include "ops/src/kernels/packed_weight.h"

#include <algorithm>

namespace linnet::kernels {
namespace {

// Source channels in a block: few enough that transposing one stays in the L1 cache.
constexpr std::int64_t kBlockSources = 16;

/// Part of one tap of one panel.
struct Block {
  std::int64_t packed;  // Offsets of its first element.
  std::int64_t plain;
  std::int64_t sources;
  std::int64_t targets;
};

template <typename Visit>
void for_each_block(const PackedLayout& layout, const WeightSteps& steps, const Visit& visit) {
  const Sweep& sweep = layout.sweep;
  const std::int64_t panels = ceil_div(layout.targets, layout.panel_width);
  const std::int64_t blocks = ceil_div(layout.sources, kBlockSources);
  const std::int64_t jobs = layout.groups * panels * blocks;
  const std::int64_t grain = kElementGrain * jobs / std::max<std::int64_t>(2 * layout.size(), 1);
  parallel_for(jobs, grain, [&](Range range) {
    for (std::int64_t job = range.begin; job < range.end; ++job) {
      const std::int64_t panel = job / blocks;  // Counted over all groups.
      const std::int64_t source = job % blocks * kBlockSources;
      const std::int64_t target = panel % panels * layout.panel_width;
      Block block = {panel * layout.panel_size() + source * layout.panel_width, 0,
                     std::min(kBlockSources, layout.sources - source),
                     std::min(layout.panel_width, layout.targets - target)};
      const std::int64_t origin =
          panel / panels * steps.group + source * steps.source + target * steps.target;
      for (std::int64_t y = 0; y < sweep.y.taps; ++y) {
        for (std::int64_t x = 0; x < sweep.x.taps; ++x) {
          block.plain = origin + (sweep.y.first_tap + y * sweep.y.tap_step) * steps.y +
                        (sweep.x.first_tap + x * sweep.x.tap_step) * steps.x;
          visit(block);
          block.packed += layout.sources * layout.panel_width;
        }
      }
    }
  });
}

/// Calls `move(packed, plain)` for each element, along whichever axis is closer in the plain
/// weight.
template <typename Move>
void move_block(const Block& block, std::int64_t width, WeightSteps steps, const Move& move) {
  const auto [packed, plain, sources, targets] = block;
  if (steps.target == 1) {
    for (std::int64_t s = 0; s < sources; ++s) {
      for (std::int64_t t = 0; t < targets; ++t) {
        move(packed + s * width + t, plain + s * steps.source + t);
      }
    }
  } else if (steps.target < steps.source || sources == 1) {
    for (std::int64_t s = 0; s < sources; ++s) {
      for (std::int64_t t = 0; t < targets; ++t) {
        move(packed + s * width + t, plain + s * steps.source + t * steps.target);
      }
    }
  } else {
    for (std::int64_t t = 0; t < targets; ++t) {
      for (std::int64_t s = 0; s < sources; ++s) {
        move(packed + s * width + t, plain + s * steps.source + t * steps.target);
      }
    }
  }
}

}  // namespace

template <typename T>
PackedWeight<T>::PackedWeight(const PackedLayout& layout, const ConvCall& call, int workers)
    : layout_(layout),
      call_(call),
      workers_(workers),
      gradient_pitch_(call.weight_gradient != nullptr ? round_up(layout.size(), 16) + 16 : 0),
      weight_(call.sink != nullptr ? layout.size() : 0),
      gradients_(workers * gradient_pitch_) {
  if (call.sink == nullptr) return;
  T* const packed = weight_.data();
  const T* const plain = static_cast<const T*>(call.weight);
  const std::int64_t width = layout.panel_width;
  for_each_block(layout, call.steps, [&](const Block& block) {
    if (block.targets < width) std::fill_n(packed + block.packed, block.sources * width, T{0});
    move_block(block, width, call.steps,
               [=](std::int64_t to, std::int64_t from) { packed[to] = plain[from]; });
  });
}

template <typename T>
void PackedWeight<T>::clear_gradient(int worker) const {
  std::fill_n(gradient(worker), gradient_pitch_, T{0});
}

template <typename T>
void PackedWeight<T>::unpack_gradient() const {
  if (call_.weight_gradient == nullptr) return;
  T* const total = gradient(0);
  T* const plain = static_cast<T*>(call_.weight_gradient);
  const std::int64_t width = layout_.panel_width;
  for_each_block(layout_, call_.steps, [&](const Block& block) {
    const std::int64_t end = block.packed + block.sources * width;
    for (int worker = 1; worker < workers_; ++worker) {
      const T* const part = gradient(worker);
      for (std::int64_t i = block.packed; i < end; ++i) total[i] += part[i];
    }
    move_block(block, width, call_.steps,
               [=](std::int64_t from, std::int64_t to) { plain[to] = total[from]; });
  });
}

template class PackedWeight<float>;
template class PackedWeight<double>;

}  // namespace linnet::kernels
