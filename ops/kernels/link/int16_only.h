#pragma once

#include "ops/kernels/link/backward_only.h"

// The kernels for int16 are called through pointers, as those for gradients are. Only a
// MixedPrecision sets them, so a program that has none leaves the kernels out.
namespace linnet::kernels {

[[noreturn]] void fail_without_int16();

/// Returns a kernel for int16. Its file has to name it in LINNET_LINK_INT16.
template <auto kKernel>
auto int16_only() {
  if (backward_address<kKernel> == nullptr) fail_without_int16();
  return backward_address<kKernel>;
}

// A file with such kernels defines one of these, and int16_only.cpp calls them all.
void link_attention_int16();
void link_batched_int16();
void link_gemm_int16();
void link_winograd_int16();

}  // namespace linnet::kernels

/// Sets the pointers to a kernel, for each instruction set that has products of int16.
#define LINNET_LINK_INT16(function) \
  ::linnet::kernels::link_backward<HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function)>()
