// Vector types and partial loads and stores, once for each instruction set.
#if defined(LINNET_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_VECTOR_INL_H
#undef LINNET_VECTOR_INL_H
#else
#define LINNET_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

// Elsewhere Highway emulates masks by touching the whole vector.
#undef LINNET_HAS_MASKED_MEMORY
#define LINNET_HAS_MASKED_MEMORY (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)
#undef LINNET_HAS_AVX512
#define LINNET_HAS_AVX512 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vec = hn::Vec<Tag<T>>;
template <typename T>
inline constexpr std::int64_t kLanes = hn::MaxLanes(Tag<T>());

template <typename T>
HWY_INLINE Vec<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

template <typename T>
HWY_INLINE Vec<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}

template <typename T>
HWY_INLINE void store(Vec<T> value, T* to) {
  hn::StoreU(value, Tag<T>(), to);
}

/// For a value with several uses, which GCC would otherwise load again for each.
template <typename V>
HWY_INLINE V in_register(V value) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("" : "+v"(value.raw));
#endif
  return value;
}

/// As FirstLanes, for a loop that is known to need no mask.
template <typename T>
struct AllLanes {
  HWY_INLINE Vec<T> load(const T* from) const { return hn::LoadU(Tag<T>(), from); }
  HWY_INLINE void store(Vec<T> value, T* to) const { hn::StoreU(value, Tag<T>(), to); }
};

/// Loads and stores the first `count` lanes, or all if there are fewer, and touches nothing past
/// them. The other lanes load as zero.
template <typename T>
class FirstLanes {
 public:
  HWY_INLINE explicit FirstLanes(std::int64_t count)
      : count_(std::min(count, kLanes<T>)),
        mask_(hn::FirstN(Tag<T>(), static_cast<std::size_t>(count_))) {}

  HWY_INLINE Vec<T> load(const T* from) const {
    if (skips_mask()) return hn::LoadU(Tag<T>(), from);
#if !LINNET_HAS_MASKED_MEMORY
    T lanes[kLanes<T>] = {};
    std::copy_n(from, count_, lanes);
    return hn::LoadU(Tag<T>(), lanes);
#else
    return hn::MaskedLoad(mask_, Tag<T>(), from);
#endif
  }

  HWY_INLINE void store(Vec<T> value, T* to) const {
    if (skips_mask()) return hn::StoreU(value, Tag<T>(), to);
#if !LINNET_HAS_MASKED_MEMORY
    T lanes[kLanes<T>];
    hn::StoreU(value, Tag<T>(), lanes);
    std::copy_n(lanes, count_, to);
#else
    hn::BlendedStore(value, mask_, Tag<T>(), to);
#endif
  }

 private:
  // AVX-512's masks cost less than a branch.
  HWY_INLINE bool skips_mask() const {
    return !LINNET_HAS_AVX512 && HWY_LIKELY(count_ == kLanes<T>);
  }

  std::int64_t count_;
  hn::Mask<Tag<T>> mask_;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
