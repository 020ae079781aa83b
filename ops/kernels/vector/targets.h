#pragma once

// A kernel file starts with this header, then names itself in HWY_TARGET_INCLUDE and includes
// <hwy/foreach_target.h>, which compiles it once for each instruction set.

#include <hwy/detect_compiler_arch.h>
#include <linnet/runtime.h>

#include <algorithm>

// Leaves AVX-512, AVX2 and the baseline on x86, whose targets are the low bits; elsewhere, the
// baseline alone, without the scalable vectors that cannot be kept in arrays.
#if HWY_ARCH_X86
// A build for one CPU has fewer: see cmake/InstructionSets.cmake.
#if defined(LINNET_WITHOUT_AVX2)
#define LINNET_UNUSED_TARGET HWY_AVX2
#elif defined(LINNET_WITHOUT_AVX512)
#define LINNET_UNUSED_TARGET HWY_AVX3
#else
#define LINNET_UNUSED_TARGET 0
#endif
#define HWY_DISABLED_TARGETS ((HWY_AVX3 - 1) | HWY_SSE4 | HWY_SSSE3 | LINNET_UNUSED_TARGET)
#ifdef LINNET_WITHOUT_BASELINE
#define HWY_BASELINE_TARGETS (LINNET_UNUSED_TARGET == HWY_AVX2 ? HWY_AVX3 : HWY_AVX2)
#endif
// Highway drops every target below the compiler's, but a CPU without VNNI needs AVX2's for bytes.
#if defined(__AVX512F__) && defined(__AVX512BW__) && !defined(HWY_BASELINE_TARGETS)
#define HWY_BASELINE_TARGETS HWY_AVX2
#endif
#else
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#endif

namespace linnet::kernels {

/// The instruction set for products of bytes, whose AVX-512 version needs VNNI.
inline Isa isa_for_bytes() {
#if HWY_ARCH_X86
  if (!__builtin_cpu_supports("avx512vnni")) return std::min(active_isa(), Isa::Avx2);
#endif
  return active_isa();
}

template <typename Function>
Function* for_isa(Isa isa, Function* baseline, decltype(baseline) avx2, decltype(baseline) avx512) {
  if (isa >= Isa::Avx512 && avx512 != nullptr) return avx512;
  if (isa >= Isa::Avx2 && avx2 != nullptr) return avx2;
  return baseline;
}

}  // namespace linnet::kernels

/// The version of a function for `active_isa()`. Highway's own dispatch is not used, since capping
/// it would also cap the host program's.
#define LINNET_DISPATCH(function) LINNET_DISPATCH_FOR(::linnet::active_isa(), function)
#define LINNET_DISPATCH_FOR(isa, function)                                                   \
  ::linnet::kernels::for_isa(isa, &HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
                             HWY_CHOOSE_AVX3(function))

/// Unrolls a loop of known length in full, so that an array that it indexes can live in registers.
/// AddressSanitizer adds a branch to each access, and unrolled copies of those take minutes to
/// compile.
#ifdef LINNET_SANITIZE
#define LINNET_UNROLL
#else
#define LINNET_UNROLL _Pragma("GCC unroll 32")
#endif
