#include "ops/kernels/elementwise/fold.h"

#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/elementwise/fold.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// A lane adds only this many terms in T before they move to a double, so the error of a sum does
// not grow with its length.
constexpr std::int64_t kTermsPerLane = 16;

HWY_INLINE Vec<double> load_as_doubles(const float* from) {
  return hn::PromoteTo(Tag<double>(), hn::LoadU(hn::Rebind<float, Tag<double>>(), from));
}

HWY_INLINE Vec<double> load_as_doubles(const double* from) { return load(from); }

template <Fold kFold, typename T>
struct Folder {
  static constexpr bool kSums = kFold == Fold::Sum || kFold == Fold::SumOfProducts;
  static constexpr T kIdentity = kSums ? 0 : kFold == Fold::Max ? -kInfinity<T> : kInfinity<T>;

  template <typename V>
  static HWY_INLINE V join(V a, V b) {
    if constexpr (kSums) return a + b;
    return kFold == Fold::Max ? larger(a, b) : smaller(a, b);
  }

  static HWY_INLINE T join_lanes(Vec<T> v) {
    if constexpr (kSums) return hn::GetLane(hn::SumOfLanes(Tag<T>(), v));
    if (!hn::AllFalse(Tag<T>(), hn::IsNaN(v))) return kNan<T>;
    return hn::GetLane(kFold == Fold::Max ? hn::MaxOfLanes(Tag<T>(), v)
                                          : hn::MinOfLanes(Tag<T>(), v));
  }

  template <typename Lanes>
  HWY_INLINE Vec<T> term(const Lanes& lanes, std::int64_t at) const {
    if constexpr (kFold == Fold::SumOfProducts)
      return lanes.load(values + at) * lanes.load(factors + at);
    return lanes.load(values + at);
  }

  /// Folds the vectors at `at`, `at + step` and so on, short of `end`.
  template <typename Lanes>
  HWY_INLINE Vec<T> fold_vectors(const Lanes& lanes, std::int64_t at, std::int64_t end,
                                 std::int64_t step) const {
    Vec<T> total = splat(kIdentity);
    for (; at + step < end; at += 2 * step) {  // In pairs, which halves the chain of dependencies.
      total = join(total, join(term(lanes, at), term(lanes, at + step)));
    }
    return at < end ? join(total, term(lanes, at)) : total;
  }

  HWY_INLINE double fold_run(std::int64_t at, std::int64_t count) const {
    const std::int64_t rest = count % kLanes<T>;
    const std::int64_t end = at + count - rest;
    const Vec<T> tail = hn::IfThenElse(hn::FirstN(Tag<T>(), static_cast<std::size_t>(rest)),
                                       rest > 0 ? term(FirstLanes<T>(rest), end) : splat(kIdentity),
                                       splat(kIdentity));
    double total = 0;
    constexpr std::int64_t kPiece = kTermsPerLane * kLanes<T>;
    if constexpr (kSums) {
      for (; at + kPiece <= end; at += kPiece) {
        total += join_lanes(fold_vectors(AllLanes<T>(), at, at + kPiece, kLanes<T>));
      }
    }
    const T last = join_lanes(join(tail, fold_vectors(AllLanes<T>(), at, end, kLanes<T>)));
    return kSums ? total + last : last;
  }

  template <typename Lanes>
  HWY_INLINE void fold_strip(const Lanes& lanes, std::int64_t width, std::int64_t at,
                             std::int64_t end, std::int64_t stride, double* totals) const {
    T parts[kLanes<T>];
    store(fold_vectors(lanes, at, end, stride), parts);
    for (std::int64_t lane = 0; lane < width; lane += kLanes<double>) {
      const FirstLanes<double> wide(width - lane);
      wide.store(join(wide.load(totals + lane), load_as_doubles(parts + lane)), totals + lane);
    }
  }

  HWY_INLINE void fold_columns(std::int64_t at, const FoldBlock& block, double* totals) const {
    std::fill_n(totals, block.columns, kIdentity);
    const std::int64_t rest = block.columns % kLanes<T>;
    const std::int64_t whole = block.columns - rest;
    for (std::int64_t row = 0; row < block.rows; row += kTermsPerLane) {
      const std::int64_t first = at + row * block.stride;
      const std::int64_t end = at + std::min(block.rows, row + kTermsPerLane) * block.stride;
      for (std::int64_t column = 0; column < whole; column += kLanes<T>) {
        fold_strip(AllLanes<T>(), kLanes<T>, first + column, end, block.stride, totals + column);
      }
      if (rest > 0)
        fold_strip(FirstLanes<T>(rest), rest, first + whole, end, block.stride, totals + whole);
    }
  }

  const T* values;
  const T* factors;
};

template <Fold kFold, typename T>
void fold_block(const FoldBlock& block, const T* values, const T* factors, double* totals) {
  const Folder<kFold, T> folder = {values, factors};
  for (std::int64_t slab = 0; slab < block.depth; ++slab) {
    const std::int64_t at = slab * block.rows * block.stride;
    if (block.stride == 1) {
      totals[slab] = folder.fold_run(at, block.rows);
    } else {
      folder.fold_columns(at, block, totals + slab * block.stride);
    }
  }
}

template <typename T>
FoldKernel<T>* choose_fold(Fold fold) {
  if (fold == Fold::Sum) return fold_block<Fold::Sum, T>;
  if (fold == Fold::SumOfProducts) return fold_block<Fold::SumOfProducts, T>;
  return fold == Fold::Max ? fold_block<Fold::Max, T> : fold_block<Fold::Min, T>;
}

}  // namespace
}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

template <typename T>
FoldKernel<T>* fold_kernel(Fold fold) {
  return LINNET_DISPATCH(choose_fold<T>)(fold);
}

template FoldKernel<float>* fold_kernel<float>(Fold);
template FoldKernel<double>* fold_kernel<double>(Fold);

}  // namespace linnet::kernels
#endif
