// Lanes that hold two 16-bit integers, and their multiply-add.
#if defined(LINNET_INT16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_INT16_INL_H
#undef LINNET_INT16_INL_H
#else
#define LINNET_INT16_INL_H
#endif

#include "ops/kernels/vector/vector-inl.h"

// Elsewhere a product of int16 would be no faster than one of floats.
#undef LINNET_HAS_INT16
#define LINNET_HAS_INT16 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Two neighbours along the depth of a product.
enum class Int16Pair : std::int32_t {};

template <>
inline constexpr std::int64_t kLanes<Int16Pair> = kLanes<std::int32_t>;

#if LINNET_HAS_INT16
HWY_INLINE Vec<std::int16_t> splat(Int16Pair pair) {
  return hn::BitCast(Tag<std::int16_t>(), splat(static_cast<std::int32_t>(pair)));
}

HWY_INLINE Vec<std::int16_t> load(const Int16Pair* from) {
  return load(reinterpret_cast<const std::int16_t*>(from));
}

HWY_INLINE void store(Vec<std::int16_t> pairs, Int16Pair* to) {
  store(pairs, reinterpret_cast<std::int16_t*>(to));
}

/// Highway's NearestInt takes three more instructions, to saturate.
HWY_INLINE Vec<std::int32_t> nearest_in_range(Vec<float> values) {
#if LINNET_HAS_AVX512
  return {_mm512_maskz_cvtps_epi32(0xFFFF, values.raw)};
#else
  return {_mm256_cvtps_epi32(values.raw)};
#endif
}

/// Rounds two vectors to integers, and pairs each lane of the first with that of the second.
HWY_INLINE Vec<std::int16_t> zip_rounded(Vec<float> first, Vec<float> second) {
  const Vec<std::int32_t> low = nearest_in_range(first);
  const Vec<std::int32_t> high = hn::ShiftLeft<16>(nearest_in_range(second));
#if LINNET_HAS_AVX512
  return {_mm512_mask_blend_epi16(0xAAAAAAAA, low.raw, high.raw)};
#else
  return {_mm256_blend_epi16(low.raw, high.raw, 0xAA)};
#endif
}

/// Rounds two vectors to integers, and puts those of the second after those of the first.
HWY_INLINE Vec<std::int16_t> join_rounded(Vec<float> first, Vec<float> second) {
  const Vec<std::int32_t> low = nearest_in_range(first);
  const Vec<std::int32_t> high = nearest_in_range(second);
#if LINNET_HAS_AVX512
  return {_mm512_maskz_permutexvar_epi64(0xFF, _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                         _mm512_packs_epi32(low.raw, high.raw))};
#else
  return {_mm256_permute4x64_epi64(_mm256_packs_epi32(low.raw, high.raw), 0xD8)};
#endif
}

/// Returns sum + left . right, pair by pair. With AVX-512, the CPU must have VNNI. As intrinsics,
/// GCC would hoist the multiplies and spill the sums.
HWY_INLINE Vec<std::int32_t> dot(Vec<std::int16_t> left, Vec<std::int16_t> right,
                                 Vec<std::int32_t> sum) {
#if LINNET_HAS_AVX512
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#else
  __m256i product;
  asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
      : "+x"(sum.raw), "=&x"(product)
      : "x"(left.raw), "x"(right.raw));
#endif
  return sum;
}
#endif

#if LINNET_HAS_INT16 && !LINNET_HAS_AVX512
/// As `dot`, in one instruction, for a CPU with 256-bit VNNI.
HWY_INLINE Vec<std::int32_t> dot_with_vnni(Vec<std::int16_t> left, Vec<std::int16_t> right,
                                           Vec<std::int32_t> sum) {
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
  return sum;
}
#endif

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
