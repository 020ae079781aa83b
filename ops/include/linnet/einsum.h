#pragma once

#include <linnet/tensor.h>

#include <concepts>
#include <string_view>
#include <vector>

namespace linnet {

/// Multiplies floating-point tensors and sums over the axes that the equation leaves out of its
/// output: `einsum("bhid,bhjd->bhij", {query, key})`. As in PyTorch, spaces are ignored, "..."
/// stands for several axes, and axes of size 1 broadcast. Without "->", the output has the letters
/// that occur once, in alphabetical order. The operands are multiplied from left to right. A letter
/// must not occur twice in one operand, so there are no diagonals.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

/// Computes an Einstein sum of operands that are given one by one: `einsum("ij,jk->ik", a, b)`.
template <std::convertible_to<Tensor>... Others>
Tensor einsum(std::string_view equation, const Tensor& first, const Others&... others) {
  return einsum(equation, std::vector<Tensor>{first, others...});
}

}  // namespace linnet
