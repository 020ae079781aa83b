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

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
