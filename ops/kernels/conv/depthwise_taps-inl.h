// The depthwise kernel's arithmetic, on lines that are already in the L1 cache.
#if defined(LINNET_DEPTHWISE_TAPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_DEPTHWISE_TAPS_INL_H
#undef LINNET_DEPTHWISE_TAPS_INL_H
#else
#define LINNET_DEPTHWISE_TAPS_INL_H
#endif

#include <vector>

#include "ops/kernels/conv/conv.h"
#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// What one phase does in a tile. It serves every strip.
struct PhaseLines {
  std::int64_t outputs = 0;  // In each line.
  std::int64_t taps = 0;
  std::int64_t sliding_width = 0;
  std::int64_t source_step = 0;  // From one output to the next.
  std::int64_t target_step = 0;
  std::vector<std::int64_t> targets;  // For each line, its first output within the tile.
  std::vector<std::int64_t> sources;  // [lines, taps]: what that output reads, within the ring.
};

/// The width of a window that is centred on each column in turn; 0 for any other.
inline std::int64_t sliding_width(const PhaseAxis& x) {
  const bool slides = x.stride == 1 && x.target_step == 1 && x.dilation == 1 &&
                      x.pad == x.taps / 2 && x.output == x.input && x.input >= 2 * x.pad;
  return slides ? x.taps : 0;
}

/// Some taps of one phase, for one vector of a strip.
template <typename T>
struct TapWork {
  const PhaseLines& lines;
  std::int64_t first_tap;
  const T* ring;
  const T* weight;
  T* product;  // Null without an epilogue.
  const T* partner;
  T* gradient;  // Null without a weight gradient.
};

/// The weights of a group of taps and the sums for their gradients, in registers.
template <int kTaps, bool kProduct, bool kGradient, typename T>
struct TapGroup {
  HWY_INLINE TapGroup(const TapWork<T>& work, Prefetcher& prefetcher)
      : ahead(prefetcher.take(std::ssize(work.lines.targets) * work.lines.outputs,
                              kTaps * (int{kProduct} + int{kGradient}) / 2 + 1)),
        accumulate(work.first_tap > 0) {
    LINNET_UNROLL for (int t = 0; t < kTaps; ++t) {
      weights[t] = kProduct ? load(work.weight + (work.first_tap + t) * kLanes<T>) : splat<T>(0);
      sums[t] = splat<T>(0);
    }
  }

  HWY_INLINE void put(Vec<T> value, T* product, std::int64_t at) const {
    if constexpr (kProduct)
      store(accumulate ? hn::Add(value, load(product + at)) : value, product + at);
  }

  HWY_INLINE void add_to_gradient(const TapWork<T>& work) const {
    LINNET_UNROLL for (int t = 0; t < (kGradient ? kTaps : 0); ++t) {
      T* const total = work.gradient + (work.first_tap + t) * kLanes<T>;
      store(hn::Add(sums[t], load(total)), total);
    }
  }

  Vec<T> weights[kTaps];
  Vec<T> sums[kTaps];
  Prefetcher::Cursor ahead;  // For each output.
  bool accumulate;
};

/// Any taps. Each output loads its own values, which feed both the product and the weight gradient.
template <int kTaps, bool kProduct, bool kGradient, typename T>
HWY_NOINLINE void gather_taps(const TapWork<T>& work, Prefetcher& prefetcher) {
  constexpr int kChains = kTaps >= 6 && !kGradient ? 3 : kTaps >= 4 ? 2 : 1;
  const PhaseLines& lines = work.lines;
  TapGroup<kTaps, kProduct, kGradient, T> group(work, prefetcher);
  const std::int64_t source_step = lines.source_step;
  const std::int64_t target_step = lines.target_step;
  T* const products = work.product;
  const T* const partners = work.partner;
  const std::int64_t* sources = lines.sources.data() + work.first_tap;
  for (std::int64_t target : lines.targets) {
    std::int64_t taps[kTaps];
    LINNET_UNROLL for (int t = 0; t < kTaps; ++t) taps[t] = sources[t] - sources[0];
    const T* window = work.ring + sources[0];
    sources += lines.taps;
    for (const std::int64_t end = target + lines.outputs * target_step; target != end;
         target += target_step, window += source_step) {
      group.ahead.next();
      const Vec<T> partner = kGradient ? load(partners + target) : splat<T>(0);
      Vec<T> chains[kChains];
      LINNET_UNROLL for (int t = 0; t < kTaps; ++t) {
        Vec<T> value = load(window + taps[t]);
        if constexpr (kProduct && kGradient) value = in_register(value);
        Vec<T>& chain = chains[t % kChains];
        chain = t < kChains ? hn::Mul(value, group.weights[t])
                            : hn::MulAdd(value, group.weights[t], chain);
        if constexpr (kGradient) group.sums[t] = hn::MulAdd(value, partner, group.sums[t]);
      }
      LINNET_UNROLL for (int i = 1; i < kChains; ++i) chains[0] = hn::Add(chains[0], chains[i]);
      group.put(chains[0], products, target);
    }
  }
  group.add_to_gradient(work);
}

/// Rows of a sliding window. A value is loaded once for a whole row of taps, while the outputs that
/// it feeds move through the registers. The padding at a line's ends is never read.
template <int kRows, int kWidth, bool kProduct, bool kGradient, typename T>
HWY_NOINLINE HWY_FLATTEN void slide_taps(const TapWork<T>& work, Prefetcher& prefetcher) {
  constexpr int kPad = kWidth / 2;
  constexpr int kLast = kWidth - 1;
  constexpr std::int64_t kStep = kStripLanes<T>;
  const PhaseLines& lines = work.lines;
  TapGroup<kRows * kWidth, kProduct, kGradient, T> group(work, prefetcher);
  const std::int64_t end = lines.outputs * kStep;
  const std::int64_t* sources = lines.sources.data() + work.first_tap;
  for (const std::int64_t target : lines.targets) {
    const T* rows[kRows];
    LINNET_UNROLL for (int y = 0; y < kRows; ++y) rows[y] = work.ring + sources[y * kWidth + kPad];
    sources += lines.taps;
    T* const product = kProduct ? work.product + target : nullptr;
    const T* const partner = work.partner + target;
    // By the tap through which the latest column reaches them.
    Vec<T> outputs[kWidth];
    Vec<T> partners[kWidth];
    LINNET_UNROLL for (int x = 0; x < kWidth; ++x) {
      outputs[x] = splat<T>(0);
      partners[x] = kGradient && x < kPad ? load(partner + (kPad - 1 - x) * kStep) : splat<T>(0);
    }
    // Near the ends of a line, only the taps from `first` to `last` reach an output.
    const auto take_column = [&](std::int64_t at, int first, int last) HWY_ATTR {
      group.ahead.next();
      LINNET_UNROLL for (int x = kLast; x > 0; --x) {
        outputs[x] = outputs[x - 1];
        partners[x] = partners[x - 1];
      }
      if (kGradient && first == 0) partners[0] = load(partner + at + kPad * kStep);
      LINNET_UNROLL for (int y = 0; y < kRows; ++y) {
        const Vec<T> value = in_register(load(rows[y] + at));
        LINNET_UNROLL for (int x = kLast; x >= 0; --x) {
          if (x < first || x > last) continue;
          const int t = y * kWidth + x;
          outputs[x] = t == 0 ? hn::Mul(value, group.weights[t])
                              : hn::MulAdd(value, group.weights[t], outputs[x]);
          if constexpr (kGradient) group.sums[t] = hn::MulAdd(value, partners[x], group.sums[t]);
        }
      }
      if (last == kLast) group.put(outputs[kLast], product, at - kPad * kStep);
    };
    LINNET_UNROLL for (int i = 0; i < kPad; ++i) take_column(i * kStep, 0, kPad + i);
    for (std::int64_t at = kPad * kStep; at < end - kPad * kStep; at += kStep) {
      take_column(at, 0, kLast);
    }
    LINNET_UNROLL for (int i = 0; i < kPad; ++i)
        take_column(end - (kPad - i) * kStep, i + 1, kLast);
    LINNET_UNROLL for (int i = 0; i < kPad; ++i) {
      group.put(outputs[kPad + i], product, end - (i + 1) * kStep);
    }
  }
  group.add_to_gradient(work);
}

/// Takes groups of taps while there are enough left: kCount of any, or kCount rows that slide.
template <bool kHasGradient, int kCount, int kSlidingWidth = 0, typename T>
void take_groups(TapWork<T>& work, Prefetcher& prefetcher) {
  constexpr int kTaps = kCount * std::max(kSlidingWidth, 1);
  // With 16 registers, only a sliding row of five has room for its weights and its sums.
  constexpr bool kBothFit = kHas32Registers || kSlidingWidth == 0 || kTaps <= 5;
  const auto apply = [&]<bool kProduct, bool kGradient>() {
    if constexpr (kSlidingWidth > 0) {
      slide_taps<kCount, kSlidingWidth, kProduct, kGradient>(work, prefetcher);
    } else {
      gather_taps<kCount, kProduct, kGradient>(work, prefetcher);
    }
  };
  for (std::int64_t left = work.lines.taps - work.first_tap;
       left >= kTaps && (kTaps != 9 || left != 16); left -= kTaps, work.first_tap += kTaps) {
    if constexpr (kHasGradient && kBothFit) {
      if (work.product != nullptr) {
        apply.template operator()<true, true>();
        continue;
      }
    }
    if (work.product != nullptr) apply.template operator()<true, false>();
    if constexpr (kHasGradient) apply.template operator()<false, true>();
  }
}

/// The groups fit the registers. Their sizes suit 3x3, 5x5 and 7x7, and their phases.
template <bool kHasGradient, typename T>
void apply_taps(TapWork<T>& work, Prefetcher& prefetcher) {
  if (work.lines.sliding_width == 3) take_groups<kHasGradient, 3, 3>(work, prefetcher);
  if (work.lines.sliding_width == 5) take_groups<kHasGradient, 1, 5>(work, prefetcher);
  if (work.lines.sliding_width == 7) take_groups<kHasGradient, 1, 7>(work, prefetcher);
  [&]<int... kCounts>(std::integer_sequence<int, kCounts...>) {
    (take_groups<kHasGradient, kCounts>(work, prefetcher), ...);
  }
  (std::integer_sequence<int, 9, 8, 6, 4, 2, 1>());
}

template <typename T>
void apply_taps_with_gradient(TapWork<T>& work, Prefetcher& prefetcher) {
  apply_taps<true>(work, prefetcher);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
