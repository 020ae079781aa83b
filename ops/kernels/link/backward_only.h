#pragma once

#include "ops/kernels/vector/targets.h"

// Every op records its backward, so a linker would keep the kernels for gradients in any program.
// They are therefore called through pointers, which only `Tensor::backward` sets. A program that
// never calls it then has no reference to them.
namespace linnet::kernels {

/// Naming a kernel as a template's argument makes no reference to it.
template <auto kKernel>
inline decltype(kKernel) backward_address = nullptr;

[[noreturn]] void fail_before_backward();

template <typename Function>
Function* checked_address(Function* address) {
  if (address == nullptr) fail_before_backward();
  return address;
}

/// Returns a kernel that only backward calls. Its file has to name it in LINNET_LINK_BACKWARD.
template <auto kKernel>
auto backward_only() {
  return checked_address(backward_address<kKernel>);
}

template <auto... kKernels>
void link_backward() {
  ((backward_address<kKernels> = kKernels), ...);
}

// A file with such kernels defines one of these, and backward_only.cpp calls them all.
void link_attention_backward();
void link_depthwise_backward();
void link_formula_backward();
void link_group_norm_backward();
void link_pool_backward();
void link_reader_backward();
void link_winograd_backward();
void link_writer_backward();

}  // namespace linnet::kernels

/// As LINNET_DISPATCH, for a kernel that only backward calls.
#define LINNET_DISPATCH_BACKWARD(function)                                                         \
  ::linnet::kernels::checked_address(::linnet::kernels::for_isa(                                   \
      ::linnet::active_isa(), ::linnet::kernels::backward_address<&HWY_STATIC_DISPATCH(function)>, \
      ::linnet::kernels::backward_address<HWY_CHOOSE_AVX2(function)>,                              \
      ::linnet::kernels::backward_address<HWY_CHOOSE_AVX3(function)>))

// NOLINTBEGIN(bugprone-macro-parentheses): the name of a template cannot have them.
/// Sets the pointers to a template of kernels, for float and double and every instruction set.
#define LINNET_LINK_BACKWARD(function)                                          \
  ::linnet::kernels::link_backward<                                             \
      &HWY_STATIC_DISPATCH(function<float>), HWY_CHOOSE_AVX2(function<float>),  \
      HWY_CHOOSE_AVX3(function<float>), &HWY_STATIC_DISPATCH(function<double>), \
      HWY_CHOOSE_AVX2(function<double>), HWY_CHOOSE_AVX3(function<double>)>()
// NOLINTEND(bugprone-macro-parentheses)
