#pragma once

#include <linnet/tensor.h>

// Ridge regression from features [N, D] to targets [N, C], with an intercept. Each feature is first
// scaled to a variance of 1 / D, so that one range of penalties suits any features.
namespace linnet::training {

/// How well each row is predicted by a fit to all the other rows.
struct LeaveOneOut {
  double penalty = 0;      ///< The one that predicts best.
  double unexplained = 0;  ///< The squared error, as a share of the targets' variance.
  Tensor predictions;      ///< [N, C]
};

/// Tries a range of penalties, all from one eigendecomposition. Its time grows with the cube of N.
LeaveOneOut leave_one_out(const Tensor& features, const Tensor& targets);

/// The parameters of a Linear layer.
struct LinearFit {
  Tensor weight;  ///< [C, D]
  Tensor bias;    ///< [C]
};

/// Solves by conjugate gradients, in time and memory that are linear in N and in D.
LinearFit fit_ridge(const Tensor& features, const Tensor& targets, double penalty);

}  // namespace linnet::training
