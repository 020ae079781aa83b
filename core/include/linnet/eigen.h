#pragma once

#include <linnet/tensor.h>

#include <Eigen/Core>
#include <string>
#include <type_traits>

// Views between tensors and Eigen's matrices. None copies, and none keeps its source alive.
// <linnet/linnet.h> leaves this header out; a program that includes it links Eigen3::Eigen.
namespace linnet {

/// An Eigen matrix that uses a tensor's memory and strides. With a const T it is read-only.
template <typename T, typename Matrix = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic,
                                                      Eigen::Dynamic, Eigen::RowMajor>>
using EigenView = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Matrix, Matrix>,
                             Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

namespace detail {

template <typename T>
EigenView<T> eigen_view(const char* op, const Tensor& tensor) {
  if (tensor.dim() != 1 && tensor.dim() != 2) {
    throw Error(std::string(op) + ": the tensor has " + std::to_string(tensor.dim()) +
                " axes, but must have 1 or 2");
  }
  const Eigen::Index columns = tensor.dim() == 2 ? tensor.size(1) : 1;
  const Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic> strides(tensor.strides().front(),
                                                              tensor.strides().back());
  if constexpr (std::is_const_v<T>) {
    return {tensor.data<std::remove_const_t<T>>(), tensor.size(0), columns, strides};
  } else {
    return {tensor.mutable_data<T>(), tensor.size(0), columns, strides};
  }
}

/// Elements that can be written, and that outlive the expression: not a temporary Matrix or Array.
template <typename Argument, typename Dense = std::remove_cvref_t<Argument>>
concept EigenMemory = requires(Argument& dense) {
  { dense.data() } -> std::same_as<typename Dense::Scalar*>;
}
&&(std::is_lvalue_reference_v<Argument> || !std::is_same_v<Dense, typename Dense::PlainObject>);

}  // namespace detail

/// Views a tensor [rows, columns] as a read-only Eigen matrix, or [rows] as one column. T must
/// match the dtype, and the tensor must outlive the view.
template <Element T>
EigenView<const T> to_eigen(const Tensor& tensor) {
  return detail::eigen_view<const T>("to_eigen", tensor);
}

/// Views a tensor [rows, columns] as a writable Eigen matrix, or [rows] as one column. The call
/// counts as an in-place write, as `Tensor::mutable_data` does.
template <Element T>
EigenView<T> to_mutable_eigen(const Tensor& tensor) {
  return detail::eigen_view<T>("to_mutable_eigen", tensor);
}

/// Views an Eigen matrix, array, block or map as a tensor [rows, columns], or as [size] if its type
/// is a vector. The Eigen object must outlive the tensor.
template <detail::EigenMemory Argument>
Tensor from_eigen(Argument&& dense) {
  using Dense = std::remove_cvref_t<Argument>;
  constexpr DType kDType = dtype_of<typename Dense::Scalar>;
  if constexpr (Dense::IsVectorAtCompileTime) {
    return from_memory(dense.data(), {dense.size()}, kDType, {dense.innerStride()});
  } else {
    return from_memory(dense.data(), {dense.rows(), dense.cols()}, kDType,
                       {dense.rowStride(), dense.colStride()});
  }
}

}  // namespace linnet
