#include "core/internal/machine.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/gemm/gemm.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/amx-inl.h"
#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/gemm/skinny-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// Keeps one panel of b well inside the L2 cache.
constexpr std::int64_t kMaxDepth = 512;
// A transposed a takes a new cache line at each step, so b has to stay in the L1 cache.
constexpr std::int64_t kMaxPanelBytesIfTransposed = 24 << 10;

template <typename T>
struct Panel {
  GemmSize size;
  Strided<T> a;
  Panels<const T> b;
  Panels<ResultOf<T>> c;
  bool accumulate;
  BiasClamp finish;
};

/// The versions of the inner loop. One load from `a` brings a value, or two neighbours along the
/// depth or the rows. `Vnni` is `Single` with the 256-bit instruction for int16.
enum class Loop { Single, DepthPair, RowPair, Vnni };

template <Loop kLoop, int kRows, int kVectors, typename T, typename Sums>
HWY_INLINE void sum_block(const Panel<T>& panel, const T* a, Prefetcher& prefetcher,
                          Sums (&sums)[kRows][kVectors]) {
  LINNET_UNROLL for (int i = 0; i < kRows; ++i) {
    LINNET_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] = splat<hn::TFromV<Sums>>(0);
  }
  const std::int64_t a_row_step = panel.a.row_step;
  const std::int64_t a_step = panel.a.column_step;
  const std::int64_t b_step = panel.b.row_step;
  const T* b = panel.b.data;
  Prefetcher::Cursor ahead = prefetcher.take(panel.size.depth, kRows * kVectors);
  for (std::int64_t k = panel.size.depth; k > 0; --k, a += a_step, b += b_step) {
    ahead.next();
    decltype(load(b)) across[kVectors];
    LINNET_UNROLL for (int j = 0; j < kVectors; ++j) across[j] = load(b + j * kLanes<T>);
    LINNET_UNROLL for (int i = 0; i < kRows; ++i) {
      const auto down = splat(a[i * a_row_step]);
      LINNET_UNROLL for (int j = 0; j < kVectors; ++j) {
#if LINNET_HAS_INT16 && !LINNET_HAS_AVX512
        if constexpr (kLoop == Loop::Vnni) {
          sums[i][j] = dot_with_vnni(down, across[j], sums[i][j]);
          continue;
        }
#endif
        sums[i][j] = dot(down, across[j], sums[i][j]);
      }
    }
  }
}

/// As `sum_block`, for sums of integers that the operands' scales turn into floats.
template <Loop kLoop, int kRows, int kVectors, typename T>
HWY_INLINE void sum_scaled_block(const Panel<T>& panel, std::int64_t row, Prefetcher& prefetcher,
                                 Vec<float> (&sums)[kRows][kVectors]) {
  Vec<std::int32_t> whole[kRows][kVectors];
  sum_block<kLoop>(panel, panel.a.data + row * panel.a.row_step, prefetcher, whole);
  LINNET_UNROLL for (int i = 0; i < kRows; ++i) {
    const Vec<float> row_scale = splat(panel.a.scales[row + i]);
    LINNET_UNROLL for (int j = 0; j < kVectors; ++j) {
      // The column's scale comes first, since that product cannot overflow.
      const Vec<float> column_scale = load(panel.b.scales + j * kLanes<T>);
      sums[i][j] = hn::ConvertTo(Tag<float>(), whole[i][j]) * column_scale * row_scale;
    }
  }
}

/// One block of c, held in registers over the whole depth.
template <int kRows, int kVectors, Loop kLoop, typename T>
HWY_INLINE void multiply_block(const Panel<T>& panel, std::int64_t row, Prefetcher& prefetcher) {
  using Sum = ResultOf<T>;
  Vec<Sum> sums[kRows][kVectors];
  [[maybe_unused]] const T* const a = panel.a.data + row * panel.a.row_step;
  if constexpr (std::is_same_v<T, Int16Pair>) {
    sum_scaled_block<kLoop>(panel, row, prefetcher, sums);
  } else if constexpr (kLoop == Loop::Single) {
    sum_block<kLoop>(panel, a, prefetcher, sums);
  }
#if LINNET_HAS_AVX512
  if constexpr (kLoop != Loop::Single) {
    skinny::sum_block<kLoop == Loop::DepthPair>(
        panel.size.depth, {a, panel.a.row_step, panel.a.column_step}, panel.b, prefetcher, sums);
  }
#endif

  constexpr int kLast = kVectors - 1;
  const FirstLanes<Sum> last(panel.size.columns - kLast * kLanes<T>);
  const std::int64_t c_step = panel.c.row_step;
  const bool accumulate = panel.accumulate;
  const auto store_block = [&](const auto finish) HWY_ATTR {
    Sum* c = panel.c.data + row * c_step;
    LINNET_UNROLL for (int i = 0; i < kRows; ++i, c += c_step) {
      LINNET_UNROLL for (int j = 0; j < kLast; ++j) {
        Sum* const to = c + j * kLanes<T>;
        store(finish(accumulate ? hn::Add(sums[i][j], load(to)) : sums[i][j], j * kLanes<T>), to);
      }
      Sum* const to = c + kLast * kLanes<T>;
      const Vec<Sum> sum = accumulate ? hn::Add(sums[i][kLast], last.load(to)) : sums[i][kLast];
      last.store(finish(sum, kLast * kLanes<T>), to);
    }
  };
  if constexpr (std::is_same_v<Sum, float>) {
    if (panel.finish.bias != nullptr) return store_block(panel.finish);
  }
  store_block([](Vec<Sum> sum, std::int64_t /*column*/) HWY_ATTR { return sum; });
}

/// The rows from `row` on, in blocks of kRows and then in smaller ones.
template <int kRows, int kVectors, Loop kLoop = Loop::Single, typename T>
HWY_NOINLINE HWY_FLATTEN void multiply_rows(const Panel<T>& panel, std::int64_t row,
                                            Prefetcher& prefetcher) {
  for (; row + kRows <= panel.size.rows; row += kRows) {
    multiply_block<kRows, kVectors, kLoop>(panel, row, prefetcher);
  }
  if constexpr (kRows > 1) {
    constexpr int kFewer = kRows > 8 ? kRows - 8 : kRows > 4 ? 4 : kRows - 1;
    constexpr Loop kNext = kLoop == Loop::RowPair && kFewer % 2 == 1 ? Loop::Single : kLoop;
    if (row < panel.size.rows) multiply_rows<kFewer, kVectors, kNext>(panel, row, prefetcher);
  }
}

template <int kVectors, typename T>
void multiply_panel(const Panel<T>& panel, Prefetcher& prefetcher) {
  if constexpr (kVectors > 1) {
    if (panel.size.columns <= (kVectors - 1) * kLanes<T>) {
      return multiply_panel<kVectors - 1>(panel, prefetcher);
    }
  }
#if LINNET_HAS_AVX512
  if constexpr (kVectors <= 2 && std::is_same_v<T, float>) {
    const bool is_skinny = panel.size.columns <= skinny::kMaxColumns;
    if (is_skinny && panel.a.column_step == 1)
      return multiply_rows<8, kVectors, Loop::DepthPair>(panel, 0, prefetcher);
    constexpr int kPairedRows = kVectors == 1 ? 24 : 16;
    if (is_skinny && panel.a.row_step == 1)
      return multiply_rows<kPairedRows, kVectors, Loop::RowPair>(panel, 0, prefetcher);
  }
#endif
  constexpr int kSums =
      kMaxPanelVectors<T> * (kHas32Registers || std::is_same_v<T, Int16Pair> ? 6 : 4);
  constexpr int kRows = std::min(8, kSums / kVectors);
  if constexpr (!LINNET_HAS_AVX512 && std::is_same_v<T, Int16Pair>) {
    // Between those two lies only AVX2 with 256-bit VNNI.
    if (active_isa() > Isa::Avx2 && active_isa() < Isa::Avx512)
      return multiply_rows<kRows, kVectors, Loop::Vnni>(panel, 0, prefetcher);
  }
  multiply_rows<kRows, kVectors>(panel, 0, prefetcher);
}

}  // namespace

template <typename T>
void gemm(const GemmSize& size, const Strided<T>& a, const Panels<const T>& b,
          const Panels<ResultOf<T>>& c, bool accumulate, Prefetcher& prefetcher,
          const BiasClamp& finish) {
  const std::int64_t width = panel_width<T>(size.columns);
#if LINNET_HAS_AVX512
  if constexpr (std::is_same_v<T, BFloat16Pair>) {
    if (a.column_step == 1 && can_use_amx())
      return amx::gemm(size, a, b, c, accumulate, prefetcher);
  }
#endif
  constexpr std::int64_t kInL1 = kMaxPanelBytesIfTransposed / sizeof(T);
  const std::int64_t most = a.column_step == 1 ? kMaxDepth : std::min(kMaxDepth, kInL1 / width);
  const std::int64_t slices = std::max<std::int64_t>(ceil_div(size.depth, most), 1);
  for (std::int64_t slice = 0; slice < slices; ++slice) {
    const Range depth = slices == 1 ? Range{0, size.depth} : share(size.depth, slice, slices);
    for (std::int64_t panel = 0; panel * width < size.columns; ++panel) {
      multiply_panel<kMaxPanelVectors<T>>(
          Panel<T>{{size.rows, std::min(width, size.columns - panel * width), depth.size()},
                   {a.data + depth.begin * a.column_step, a.row_step, a.column_step, a.scales},
                   {b.data + panel * b.panel_step + depth.begin * b.row_step, b.row_step, 0,
                    std::is_same_v<T, Int16Pair> ? b.scales + panel * width : nullptr},
                   {c.data + panel * c.panel_step, c.row_step, 0},
                   accumulate || slice > 0,
                   slice + 1 == slices ? finish.from(panel * width) : BiasClamp()},
          prefetcher);
    }
  }
}

template void gemm(const GemmSize&, const Strided<float>&, const Panels<const float>&,
                   const Panels<float>&, bool, Prefetcher&, const BiasClamp&);
template void gemm(const GemmSize&, const Strided<double>&, const Panels<const double>&,
                   const Panels<double>&, bool, Prefetcher&, const BiasClamp&);
#if LINNET_HAS_AVX512
template void gemm(const GemmSize&, const Strided<BFloat16Pair>&, const Panels<const BFloat16Pair>&,
                   const Panels<float>&, bool, Prefetcher&, const BiasClamp&);
#endif
#if LINNET_HAS_INT16
template void gemm(const GemmSize&, const Strided<Int16Pair>&, const Panels<const Int16Pair>&,
                   const Panels<float>&, bool, Prefetcher&, const BiasClamp&);
#endif

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
