// The inner loop of the matrix product for up to 24 columns of floats, with AVX-512. Broadcasting
// one value at a time would take a load for each multiply-add, or leave a quarter of the lanes
// idle.
#if defined(LINNET_SKINNY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_SKINNY_INL_H
#undef LINNET_SKINNY_INL_H
#else
#define LINNET_SKINNY_INL_H
#endif

#include <cstring>

#include "ops/kernels/gemm/gemm-inl.h"

#if LINNET_HAS_AVX512
HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE::skinny {

inline constexpr std::int64_t kMaxColumns = 3 * kLanes<float> / 2;

/// Two neighbours, in the even and the odd lanes.
HWY_INLINE Vec<float> splat_pair(const float* from) {
  double both = 0;
  std::memcpy(&both, from, sizeof both);
  return hn::BitCast(Tag<float>(), splat(both));
}

HWY_INLINE Vec<float> swap_neighbours(Vec<float> values) {
  return hn::Reverse2(Tag<float>(), values);
}

/// The values of the lower half, each twice.
HWY_INLINE Vec<float> spread(Vec<float> values) {
  const auto halves = hn::ShiftRight<1>(hn::Iota(Tag<std::int32_t>(), 0));
  return hn::TableLookupLanes(values, hn::IndicesFromVec(Tag<float>(), halves));
}

/// The products of a pair with a row of b for each of its values, in the lanes where they fall.
struct PairSums {
  Vec<float> straight;  // With the first 16 columns.
  Vec<float> crossed;   // With their neighbours.
  Vec<float> half;      // With the next 8, spread.
};

/// The sums for a block of c. The pairs are of neighbours along the depth, or else along the rows.
template <bool kAlongDepth, int kRows, int kVectors>
HWY_INLINE void sum_block(std::int64_t depth, const Strided<float>& left,
                          const Panels<const float>& right, Prefetcher& prefetcher,
                          Vec<float> (&sums)[kRows][kVectors]) {
  constexpr int kDepths = kAlongDepth ? 2 : 1;
  constexpr int kPairs = kRows * kDepths / 2;
  constexpr bool kHasHalf = kVectors == 2;
  const auto weave = [](Vec<float> even, Vec<float> odd)
                         HWY_ATTR { return kAlongDepth ? hn::OddEven(odd, even) : even; };
  PairSums pairs[kPairs];
  LINNET_UNROLL for (int i = 0; i < kPairs; ++i) pairs[i] = {splat(0.F), splat(0.F), splat(0.F)};
  const std::int64_t pair_step = kAlongDepth ? left.row_step : 2;
  const std::int64_t a_step = kAlongDepth ? 2 : left.column_step;
  const std::int64_t b_step = kDepths * right.row_step;
  const std::int64_t to_second = b_step - right.row_step;
  const float* a = left.data;
  const float* b = right.data;
  Prefetcher::Cursor ahead = prefetcher.take(depth / kDepths, 2 * kPairs * kVectors);
  for (std::int64_t k = depth / kDepths; k > 0; --k, a += a_step, b += b_step) {
    ahead.next();
    const Vec<float> first = in_register(load(b));
    const Vec<float> second = kAlongDepth ? in_register(load(b + to_second)) : first;
    const Vec<float> straight = weave(first, second);
    const Vec<float> crossed = swap_neighbours(weave(second, first));
    const Vec<float> half = kHasHalf ? weave(spread(load(b + kLanes<float>)),
                                             spread(load(b + to_second + kLanes<float>)))
                                     : first;
    LINNET_UNROLL for (int i = 0; i < kPairs; ++i) {
      const Vec<float> pair = splat_pair(a + i * pair_step);
      pairs[i].straight = hn::MulAdd(pair, straight, pairs[i].straight);
      pairs[i].crossed = hn::MulAdd(pair, crossed, pairs[i].crossed);
      if constexpr (kHasHalf) pairs[i].half = hn::MulAdd(pair, half, pairs[i].half);
    }
  }

  LINNET_UNROLL for (int i = 0; i < kPairs; ++i) {
    const Vec<float> straight = pairs[i].straight;
    const Vec<float> uncrossed = swap_neighbours(pairs[i].crossed);
    const Vec<float> evens = hn::ConcatEven(Tag<float>(), pairs[i].half, pairs[i].half);
    const Vec<float> odds = hn::ConcatOdd(Tag<float>(), pairs[i].half, pairs[i].half);
    if constexpr (kAlongDepth) {
      sums[i][0] = hn::Add(straight, uncrossed);
      if constexpr (kHasHalf) sums[i][1] = hn::Add(evens, odds);
    } else {
      sums[2 * i][0] = hn::OddEven(uncrossed, straight);
      sums[2 * i + 1][0] = hn::OddEven(straight, uncrossed);
      if constexpr (kHasHalf) {
        sums[2 * i][1] = evens;
        sums[2 * i + 1][1] = odds;
      }
    }
  }
  if (depth % kDepths == 0) return;
  LINNET_UNROLL for (int i = 0; i < kRows; ++i) {
    LINNET_UNROLL for (int j = 0; j < kVectors; ++j) {
      sums[i][j] = hn::MulAdd(splat(a[i * pair_step]), load(b + j * kLanes<float>), sums[i][j]);
    }
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE::skinny
HWY_AFTER_NAMESPACE();
#endif

#endif
