// Float32 vectors to and from bfloat16 in memory.
#if defined(LINNET_BFLOAT16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_BFLOAT16_INL_H
#undef LINNET_BFLOAT16_INL_H
#else
#define LINNET_BFLOAT16_INL_H
#endif

#include <cstring>

#include "core/internal/bfloat16.h"
#include "ops/kernels/vector/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

#if LINNET_HAS_AVX512
using Halves = __m256i;
#else
using HalvesTag = hn::Rebind<std::uint16_t, Tag<float> >;
using Halves = hn::Vec<HalvesTag>;
#endif

HWY_INLINE Vec<float> from_halves(Halves halves) {
#if LINNET_HAS_AVX512
  // One shuffle puts half i in the upper part of lane i.
  const auto order = hn::ShiftLeft<16>(hn::Iota(Tag<std::uint32_t>(), 0));
  return {_mm512_castsi512_ps(
      _mm512_maskz_permutexvar_epi16(0xAAAAAAAA, order.raw, _mm512_castsi256_si512(halves)))};
#else
  return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(hn::PromoteTo(Tag<std::uint32_t>(), halves)));
#endif
}

/// To nearest even, where Highway would truncate.
HWY_INLINE Halves to_halves(Vec<float> values, [[maybe_unused]] bool has_instruction) {
#if LINNET_HAS_AVX512
  if (HWY_LIKELY(has_instruction)) {
    Halves halves;
    asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(values.raw));
    return halves;
  }
#endif
  const Tag<std::uint32_t> words;
  const auto bits = hn::BitCast(words, values);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), splat(1U));
  const auto nearest = hn::ShiftRight<16>(hn::Add(bits, hn::Add(odd, splat(0x7FFFU))));
  const auto wide =
      hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(values)), splat(0x7FC0U), nearest);
#if LINNET_HAS_AVX512
  return _mm512_maskz_cvtepi32_epi16(0xFFFF, wide.raw);
#else
  return hn::TruncateTo(HalvesTag(), wide);
#endif
}

/// As FirstLanes, for memory of type `Stored` that is computed on as T.
template <typename T, typename Stored>
class StoredLanes {
 public:
  HWY_INLINE explicit StoredLanes(std::int64_t count) : lanes_(count) {}

  HWY_INLINE Vec<T> load(const T* from) const { return lanes_.load(from); }
  /// Returns the values as they were stored.
  HWY_INLINE Vec<T> store(Vec<T> values, T* to) const {
    lanes_.store(values, to);
    return values;
  }

 private:
  FirstLanes<T> lanes_;
};

template <>
class StoredLanes<float, BFloat16> {
 public:
  HWY_INLINE explicit StoredLanes(std::int64_t count) : count_(std::min(count, kLanes<float>)) {}

  HWY_INLINE Vec<float> load(const BFloat16* from) const {
#if LINNET_HAS_AVX512
    return from_halves(_mm256_maskz_loadu_epi16(mask(), from));
#else
    if (HWY_LIKELY(count_ == kLanes<float>))
      return from_halves(hn::LoadU(HalvesTag(), &from->bits));
    std::uint16_t lanes[kLanes<float>] = {};
    std::memcpy(lanes, from, count_ * sizeof(BFloat16));
    return from_halves(hn::LoadU(HalvesTag(), lanes));
#endif
  }

  HWY_INLINE Vec<float> store(Vec<float> values, BFloat16* to) const {
    const Halves halves = to_halves(values, has_instruction_);
#if LINNET_HAS_AVX512
    _mm256_mask_storeu_epi16(to, mask(), halves);
#else
    if (HWY_LIKELY(count_ == kLanes<float>)) {
      hn::StoreU(halves, HalvesTag(), &to->bits);
    } else {
      std::uint16_t lanes[kLanes<float>];
      hn::StoreU(halves, HalvesTag(), lanes);
      std::memcpy(to, lanes, count_ * sizeof(BFloat16));
    }
#endif
    return from_halves(halves);
  }

 private:
  HWY_INLINE std::uint16_t mask() const { return (1U << count_) - 1; }

  std::int64_t count_;
  bool has_instruction_ = kCpuHasBFloat16;
};

/// Calls `body` with `values` as a pointer to BFloat16 if they are stored so, and otherwise to T.
template <typename T, typename Void, typename Body>
HWY_INLINE void with_stored(Void* values, bool in_bfloat16, const Body& body) {
  constexpr bool kConst = std::is_const_v<Void>;
  if constexpr (std::is_same_v<T, float>) {
    if (in_bfloat16)
      return body(static_cast<std::conditional_t<kConst, const BFloat16, BFloat16>*>(values));
  }
  body(static_cast<std::conditional_t<kConst, const T, T>*>(values));
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
