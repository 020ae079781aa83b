// The product of bfloat16 pairs on Intel's AMX, whose eight registers are squares of 16x16 lanes.
// Its instructions lie outside Highway's targets, so they are written as assembly.
#if defined(LINNET_AMX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_AMX_INL_H
#undef LINNET_AMX_INL_H
#else
#define LINNET_AMX_INL_H
#endif

#include "ops/kernels/gemm/gemm-inl.h"

#if LINNET_HAS_AVX512
HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE::amx {

inline constexpr std::int64_t kSide = 16;
/// Registers 0 to 3 hold 2x2 squares of sums, 4 and 5 the left operand, and 6 and 7 the right.
inline constexpr int kLeft = 4;
inline constexpr int kRight = 6;

/// Other libraries shape the registers too, and a thread that holds them is slower to switch.
struct Registers {
  Registers() {
    static constexpr struct alignas(64) {
      std::uint8_t palette[16] = {1};
      std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    } kShapes;
    asm volatile("ldtilecfg %0" ::"m"(kShapes));
  }
  ~Registers() { asm volatile("tilerelease"); }
};

/// A whole square of lanes in memory.
struct Square {
  const void* data;
  std::int64_t row_bytes;

  template <int kRegister>
  HWY_INLINE void load() const {
    asm volatile("tileloadd (%0,%1), %%tmm%c2" ::"r"(data), "r"(row_bytes), "i"(kRegister)
                 : "memory");
  }
  template <int kRegister>
  HWY_INLINE void store() const {
    asm volatile("tilestored %%tmm%c2, (%0,%1)" ::"r"(data), "r"(row_bytes), "i"(kRegister)
                 : "memory");
  }
};

/// The part of a matrix that lies in one square.
template <typename T>
struct Part {
  T* data;
  std::int64_t row_step;
  std::int64_t rows;
  std::int64_t columns;

  bool is_whole() const { return rows >= kSide && columns >= kSide; }
  Square in_place() const { return {data, row_step * std::int64_t{sizeof(T)}}; }
  Part from(std::int64_t row, std::int64_t column) const {
    return {data + row * row_step + column, row_step, rows - row, columns - column};
  }
};

/// Stands in for a square that a matrix does not fill.
template <typename T>
class Padded {
 public:
  template <typename From>
  HWY_INLINE Square read(const Part<From>& part) {
    if (part.is_whole()) return part.in_place();
    const FirstLanes<T> lanes(part.columns);
    for (std::int64_t row = 0; row < kSide; ++row) {
      store(row < part.rows ? lanes.load(part.data + row * part.row_step) : splat<T>(0),
            lanes_[row]);
    }
    return {lanes_, sizeof(lanes_[0])};
  }

  template <int kRegister>
  HWY_INLINE void write(const Part<T>& part) {
    if (part.is_whole()) return part.in_place().template store<kRegister>();
    Square{lanes_, sizeof(lanes_[0])}.store<kRegister>();
    const FirstLanes<T> lanes(part.columns);
    for (std::int64_t row = 0; row < std::min(kSide, part.rows); ++row) {
      lanes.store(load(lanes_[row]), part.data + row * part.row_step);
    }
  }

 private:
  alignas(64) T lanes_[kSide][kSide];
};

template <int kCount, typename Visit>
HWY_INLINE void for_each_index(const Visit& visit) {
  if constexpr (kCount > 1) for_each_index<kCount - 1>(visit);
  visit(std::integral_constant<int, kCount - 1>());
}

using Operand = Part<const BFloat16Pair>;

/// kDown x kAcross squares of c, held in registers over the whole depth.
template <int kDown, int kAcross>
HWY_NOINLINE void multiply_block(const Operand a, const Operand b, const Part<float> c,
                                 bool accumulate, Prefetcher& prefetcher) {
  Padded<BFloat16Pair> left[kDown];
  Padded<BFloat16Pair> right[kAcross];
  Padded<float> sums[kDown * kAcross];
  const auto sums_of = [&](int i) { return c.from(i / kAcross * kSide, i % kAcross * kSide); };
  for_each_index<kDown * kAcross>([&](auto i) HWY_ATTR {
    if (accumulate) return sums[i].read(sums_of(i)).template load<i>();
    asm volatile("tilezero %%tmm%c0" ::"i"(i.value));
  });
  for (std::int64_t k = 0; k < a.columns; k += kSide) {
    for_each_index<kDown * kAcross>([&](auto i) HWY_ATTR {
      constexpr int kRow = i / kAcross;
      constexpr int kColumn = i % kAcross;
      if (kColumn == 0) left[kRow].read(a.from(kRow * kSide, k)).template load<kLeft + kRow>();
      if (kRow == 0)
        right[kColumn].read(b.from(k, kColumn * kSide)).template load<kRight + kColumn>();
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(i.value), "i"(kLeft + kRow),
                   "i"(kRight + kColumn));
      Prefetcher::Cursor ahead = prefetcher.take(kSide, kSide);
      for (int line = 0; line < kSide; ++line) ahead.next();
    });
  }
  for_each_index<kDown * kAcross>([&](auto i) HWY_ATTR { sums[i].template write<i>(sums_of(i)); });
}

/// As the other `gemm`, for an `a` with contiguous rows.
inline void gemm(const GemmSize& size, const Strided<BFloat16Pair>& a,
                 const Panels<const BFloat16Pair>& b, const Panels<float>& c, bool accumulate,
                 Prefetcher& prefetcher) {
  const Registers registers;
  const std::int64_t width = panel_width<float>(size.columns);
  const Operand left = {a.data, a.row_step, size.rows, size.depth};
  for (std::int64_t panel = 0; panel * width < size.columns; ++panel) {
    const Operand right = {b.data + panel * b.panel_step, b.row_step, size.depth, width};
    const Part<float> sums = {c.data + panel * c.panel_step, c.row_step, size.rows,
                              std::min(width, size.columns - panel * width)};
    for (std::int64_t row = 0; row < sums.rows; row += 2 * kSide) {
      for (std::int64_t column = 0; column < sums.columns; column += 2 * kSide) {
        const bool is_wide = sums.columns - column > kSide;
        const auto block = sums.rows - row > kSide
                               ? (is_wide ? multiply_block<2, 2> : multiply_block<2, 1>)
                               : (is_wide ? multiply_block<1, 2> : multiply_block<1, 1>);
        block(left.from(row, 0), right.from(0, column), sums.from(row, column), accumulate,
              prefetcher);
      }
    }
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE::amx
HWY_AFTER_NAMESPACE();
#endif

#endif
