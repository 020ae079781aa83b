// Float32 vectors to and from bfloat16 in memory.
#if defined(LINNET_BFLOAT16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_BFLOAT16_INL_H
#undef LINNET_BFLOAT16_INL_H
#else
#define LINNET_BFLOAT16_INL_H
#endif

#include <cstring>

#include "ops/src/kernels/bfloat16.h"
#include "ops/src/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// As FirstLanes, for memory of type `Stored` that is computed on as T. With `kWhole`, it is known
/// that all the lanes are used.
template <typename T, typename Stored, bool kWhole = false>
class StoredLanes {
 public:
  HWY_INLINE explicit StoredLanes(std::int64_t count) : lanes_(kWhole ? kLanes<T> : count) {}

  HWY_INLINE Vec<T> load(const T* from) const { return lanes_.load(from); }
  /// Returns the values as they were stored.
  HWY_INLINE Vec<T> store(Vec<T> values, T* to) const {
    lanes_.store(values, to);
    return values;
  }

 private:
  FirstLanes<T> lanes_;
};

template <bool kWhole>
class StoredLanes<float, BFloat16, kWhole> {
 public:
  HWY_INLINE explicit StoredLanes(std::int64_t count)
      : count_(kWhole ? kLanes<float> : std::min(count, kLanes<float>)) {}

  HWY_INLINE Vec<float> load(const BFloat16* from) const {
    if (HWY_LIKELY(count_ == kLanes<float>)) return widened(hn::LoadU(Halves(), &from->bits));
#if LINNET_HAS_AVX512
    return widened(hn::MaskedLoad(hn::FirstN(Halves(), count_), Halves(), &from->bits));
#else
    std::uint16_t lanes[kLanes<float>] = {};
    std::memcpy(lanes, from, count_ * sizeof(BFloat16));
    return widened(hn::LoadU(Halves(), lanes));
#endif
  }

  HWY_INLINE Vec<float> store(Vec<float> values, BFloat16* to) const {
    const hn::Vec<Halves> halves = rounded(values);
    if (HWY_LIKELY(count_ == kLanes<float>)) {
      hn::StoreU(halves, Halves(), &to->bits);
    } else {
#if LINNET_HAS_AVX512
      hn::BlendedStore(halves, hn::FirstN(Halves(), count_), Halves(), &to->bits);
#else
      std::uint16_t lanes[kLanes<float>];
      hn::StoreU(halves, Halves(), lanes);
      std::memcpy(to, lanes, count_ * sizeof(BFloat16));
#endif
    }
    return widened(halves);
  }

  static HWY_INLINE Vec<float> as_stored(Vec<float> values) {
    return widened(StoredLanes(0).rounded(values));
  }

 private:
  using Bits = Tag<std::uint32_t>;
  using Halves = hn::Rebind<std::uint16_t, Bits>;

  static HWY_INLINE Vec<float> widened(hn::Vec<Halves> halves) {
    return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(hn::PromoteTo(Bits(), halves)));
  }

  /// To nearest even, where Highway would truncate.
  HWY_INLINE hn::Vec<Halves> rounded(Vec<float> values) const {
#if LINNET_HAS_AVX512
    if (HWY_LIKELY(has_instruction_)) {
      hn::Vec<Halves> halves;
      asm("vcvtneps2bf16 %1, %0" : "=v"(halves.raw) : "v"(values.raw));
      return halves;
    }
#endif
    const auto bits = hn::BitCast(Bits(), values);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), splat(1U));
    const auto nearest = hn::ShiftRight<16>(hn::Add(bits, hn::Add(odd, splat(0x7FFFU))));
    const auto is_nan = hn::RebindMask(Bits(), hn::IsNaN(values));
    return hn::TruncateTo(Halves(), hn::IfThenElse(is_nan, splat(0x7FC0U), nearest));
  }

  std::int64_t count_;
  bool has_instruction_ = kCpuHasBFloat16;
};

/// Calls `body` with `values` as a pointer to BFloat16 if they are narrow, and otherwise to T.
template <typename T, typename Void, typename Body>
HWY_INLINE void with_stored(Void* values, bool narrow, const Body& body) {
  constexpr bool kConst = std::is_const_v<Void>;
  if constexpr (std::is_same_v<T, float>) {
    if (narrow)
      return body(static_cast<std::conditional_t<kConst, const BFloat16, BFloat16>*>(values));
  }
  body(static_cast<std::conditional_t<kConst, const T, T>*>(values));
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
