// Multiply-adds on lanes that hold one value or several. Highway 1.0.3 lacks the packed ones, and
// their instructions lie outside its AVX-512 target, so they are written as assembly.
#if defined(LINNET_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_DOT_INL_H
#undef LINNET_DOT_INL_H
#else
#define LINNET_DOT_INL_H
#endif

#include <type_traits>

#include "ops/kernels/vector/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

#if HWY_ARCH_X86 && !defined(LINNET_WITHOUT_AVX2)
static_assert(HWY_STATIC_TARGET > HWY_AVX3, "a CPU without VNNI would have no product of bytes");
#endif

/// Four bytes: unsigned on the left of a product, and signed on the right.
using ByteQuad = std::int32_t;
/// Two of BFloat16.
using BFloat16Pair = std::uint32_t;

template <typename T>
using SumOf = std::conditional_t<std::is_same_v<T, BFloat16Pair>, float, T>;

// Each returns sum + left . right, lane by lane.

template <typename V, HWY_IF_FLOAT(hn::TFromV<V>)>
HWY_INLINE V dot(V left, V right, V sum) {
  return hn::MulAdd(left, right, sum);
}

#if LINNET_HAS_AVX512
/// Only for a CPU with `kCpuHasBFloat16`.
HWY_INLINE Vec<float> dot(Vec<BFloat16Pair> left, Vec<BFloat16Pair> right, Vec<float> sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
  return sum;
}
#endif

/// Exact on every instruction set. AVX2's byte product is of no use, since it saturates at 16 bits.
HWY_INLINE Vec<std::int32_t> dot(Vec<ByteQuad> left, Vec<ByteQuad> right, Vec<std::int32_t> sum) {
#if LINNET_HAS_AVX512
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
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

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
