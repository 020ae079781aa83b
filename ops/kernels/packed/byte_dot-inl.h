// The ways to multiply lanes of four bytes, unsigned on the left and signed on the right. Each is
// exact. Highway 1.0.3 lacks their instructions, and most lie outside its targets, so they are
// written as assembly.
#if defined(LINNET_BYTE_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_BYTE_DOT_INL_H
#undef LINNET_BYTE_DOT_INL_H
#else
#define LINNET_BYTE_DOT_INL_H
#endif

#include <linnet/runtime.h>

#include "ops/kernels/vector/vector-inl.h"

#undef LINNET_HAS_AVX2_ALONE
#define LINNET_HAS_AVX2_ALONE (HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2)
#undef LINNET_HAS_SDOT
#define LINNET_HAS_SDOT (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

#if HWY_ARCH_X86 && !defined(LINNET_WITHOUT_AVX2)
static_assert(HWY_STATIC_TARGET > HWY_AVX3, "a CPU without VNNI would have no product of bytes");
#endif

using Int32s = Vec<std::int32_t>;

/// What the ways have in common. Each adds `add(left, right, sum)`, which returns
/// sum + left . right, lane by lane.
struct ByteDot {
  /// How many vectors of sums the registers hold beside the operands.
  static constexpr int kSums = LINNET_HAS_AVX512 || HWY_ARCH_ARM_A64 ? 28 : 12;
  /// The values in a lane.
  static constexpr int kTerms = 4;
  /// What `prepared` takes off each byte of a left operand.
  static constexpr int kOffset = 0;
  static HWY_INLINE Int32s prepared(Int32s left) { return left; }
};

/// For any CPU and any weights.
struct WideningDot : ByteDot {
  static constexpr int kSums = ByteDot::kSums * 2 / 3;

  static HWY_INLINE Int32s add(Int32s left, Int32s right, Int32s sum) {
#if LINNET_HAS_AVX2_ALONE
    const __m256i even = _mm256_madd_epi16(_mm256_and_si256(left.raw, _mm256_set1_epi16(0xFF)),
                                           _mm256_srai_epi16(_mm256_slli_epi16(right.raw, 8), 8));
    const __m256i odd =
        _mm256_madd_epi16(_mm256_srli_epi16(left.raw, 8), _mm256_srai_epi16(right.raw, 8));
    sum.raw = _mm256_add_epi32(sum.raw, _mm256_add_epi32(even, odd));
#else
    LINNET_UNROLL for (int byte = 0; byte < 4; ++byte) {
      const auto value = hn::And(hn::ShiftRightSame(left, 8 * byte), splat<std::int32_t>(0xFF));
      const auto weight = hn::ShiftRight<24>(hn::ShiftLeftSame(right, 24 - 8 * byte));
      sum = hn::Add(sum, hn::Mul(value, weight));
    }
#endif
    return sum;
  }
};

#if LINNET_HAS_AVX512
struct VnniDot : ByteDot {
  static HWY_INLINE Int32s add(Int32s left, Int32s right, Int32s sum) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
    return sum;
  }
};
#elif LINNET_HAS_AVX2_ALONE
struct VnniDot : ByteDot {
  static HWY_INLINE Int32s add(Int32s left, Int32s right, Int32s sum) {
    // Without the prefix, this would assemble to AVX-512's encoding.
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
    return sum;
  }
};

/// Adds neighbours in 16 bits, so each pair of weights must add up to 128 or less in magnitude.
struct PairedDot : ByteDot {
  static HWY_INLINE Int32s add(Int32s left, Int32s right, Int32s sum) {
    alignas(32) static constexpr std::int16_t kOnes[16] = {1, 1, 1, 1, 1, 1, 1, 1,
                                                           1, 1, 1, 1, 1, 1, 1, 1};
    __m256i product;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+x"(sum.raw), "=&x"(product)
        : "x"(left.raw), "x"(right.raw), "m"(kOnes));
    return sum;
  }
};

/// For a kernel that lays out its own left operand, and so can give each byte 16 bits.
struct SpacedDot : ByteDot {
  static constexpr int kTerms = 2;

  static HWY_INLINE Int32s add(Int32s left, Int32s right, Int32s sum) {
    return {_mm256_add_epi32(sum.raw, _mm256_madd_epi16(left.raw, right.raw))};
  }
};
#elif LINNET_HAS_SDOT
/// `sdot` takes signed bytes on both sides.
struct ArmDot : ByteDot {
  static constexpr int kOffset = 128;

  static HWY_INLINE Int32s prepared(Int32s left) { return hn::Xor(left, splat(~0x7F7F7F7F)); }
  static HWY_INLINE Int32s add(Int32s left, Int32s right, Int32s sum) {
    asm(
#ifndef __ARM_FEATURE_DOTPROD
        ".arch armv8.2-a+dotprod\n"
#endif
        "sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(left.raw), "w"(right.raw));
    return sum;
  }
};
#endif

/// Returns `body.operator()<Dot>()` for the instruction that multiplies bytes, if `active_isa()`
/// has one, and otherwise `otherwise(body)`.
template <typename Body, typename Otherwise>
auto with_dot_instruction(const Body& body, [[maybe_unused]] const Otherwise& otherwise) {
#if LINNET_HAS_AVX512
  return body.template operator()<VnniDot>();
#else
#if LINNET_HAS_AVX2_ALONE
  if (active_isa() == Isa::AvxVnni) return body.template operator()<VnniDot>();
#elif LINNET_HAS_SDOT
  if (active_isa() == Isa::DotProd) return body.template operator()<ArmDot>();
#endif
  return otherwise(body);
#endif
}

/// Call it after a loop that adds to `sums`. Otherwise GCC keeps two copies of each in that loop,
/// one for each type that it is read as, and spills them.
template <int kRows, int kVectors>
HWY_INLINE void settle(Int32s (&sums)[kRows][kVectors]) {
  LINNET_UNROLL for (int i = 0; i < kRows; ++i) {
    LINNET_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] = in_register(sums[i][j]);
  }
}

/// Puts a whole number in one of the `terms` equal parts of a lane, which starts as zero.
inline void place_integer(std::int32_t& lane, std::int64_t part, std::int64_t terms, float value) {
  const std::int64_t bits = 32 / terms;
  const auto pattern = static_cast<std::uint32_t>(static_cast<int>(value)) & ((1U << bits) - 1);
  lane |= static_cast<std::int32_t>(pattern << (bits * part));
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
