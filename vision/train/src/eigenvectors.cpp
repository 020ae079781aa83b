#include "vision/train/internal/eigenvectors.h"

#include <Eigen/Eigenvalues>

#include "core/internal/check.h"

namespace linnet::training {

Eigenvectors symmetric_eigenvectors(const Tensor& matrix) {
  using Matrix = Eigen::Map<Eigen::MatrixXd>;
  const std::int64_t size = matrix.size(0);
  const Tensor given = matrix.to(DType::Float64).contiguous();
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(
      Eigen::Map<const Eigen::MatrixXd>(given.data<double>(), size, size));
  if (solver.info() != Eigen::Success) fail("a covariance matrix has values that are not finite");
  const Eigenvectors result{empty({size}, DType::Float64), empty({size, size}, DType::Float64)};
  // Eigen sorts upwards, and its columns are a tensor's rows.
  Matrix(result.values.mutable_data<double>(), size, 1) = solver.eigenvalues().reverse();
  Matrix(result.vectors.mutable_data<double>(), size, size) =
      solver.eigenvectors().rowwise().reverse();
  return result;
}

}  // namespace linnet::training
