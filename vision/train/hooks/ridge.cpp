#include "vision/train/hooks/ridge.h"

#include <linnet/arithmetic.h>
#include <linnet/matmul.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <cmath>

#include "vision/train/internal/eigenvectors.h"

namespace linnet::training {
namespace {

constexpr double kTiny = 1e-20;  // Keeps 0 / 0 at 0.

struct Standardised {
  explicit Standardised(const Tensor& features) : centre(mean(features, 0)) {
    const Tensor variance = var(features, 0, {.correction = 0});
    // A feature that hardly varies in training may well do so later, so it is not magnified fully.
    const Tensor floored = variance + 0.01 * mean(variance) + kTiny;
    scale = 1 / sqrt(floored * static_cast<double>(features.size(1)));
    values = (features - centre) * scale;
  }

  Tensor centre;  // [D]
  Tensor scale;   // [D]
  Tensor values;  // [N, D]
};

}  // namespace

LeaveOneOut leave_one_out(const Tensor& features, const Tensor& targets) {
  const Tensor x = Standardised(features).values;
  const Tensor y = targets.to(DType::Float64);
  const Tensor centred = y - mean(y, 0);
  const double variance = sum(centred * centred).item<double>() + kTiny;
  const Eigenvectors gram = symmetric_eigenvectors(linear(x, x));
  const Tensor values = reshape(clamp(gram.values, 0, {}), {-1, 1});
  const Tensor vectors = transpose(gram.vectors, 0, 1).contiguous();
  const Tensor squares = vectors * vectors;
  const Tensor components = matmul(gram.vectors, centred);

  LeaveOneOut best;
  for (int half_decade = -4; half_decade <= 4; ++half_decade) {
    const double penalty = std::pow(10, half_decade / 2.0);
    const Tensor kept = values / (values + penalty);
    // A row's leverage is its own weight in its fitted value, which leaving it out takes away.
    const Tensor leverage = matmul(squares, kept) + 1 / static_cast<double>(x.size(0));
    const Tensor errors = (centred - matmul(vectors, kept * components)) / (1 - leverage);
    const double unexplained = sum(errors * errors).item<double>() / variance;
    if (!best.predictions.defined() || unexplained < best.unexplained)
      best = {penalty, unexplained, (y - errors).to(targets.dtype())};
  }
  return best;
}

LinearFit fit_ridge(const Tensor& features, const Tensor& targets, double penalty) {
  constexpr int kMostIterations = 500;
  constexpr double kTolerance = 1e-8;  // For the squared residual, as a share of the first.
  const Standardised x(features);
  const Tensor target_mean = mean(targets, 0);
  const auto dot = [](const Tensor& a, const Tensor& b) { return sum(a * b, 1, /*keepdim=*/true); };

  // Each row of these [C, D] tensors is one output's own problem.
  Tensor residual = matmul(transpose(targets - target_mean, 0, 1), x.values);
  Tensor direction = residual;
  Tensor weight = zeros(residual.shape());
  Tensor size = dot(residual, residual);
  const Tensor first_size = size + kTiny;
  for (int i = 0; i < kMostIterations && max(size / first_size).item<double>() > kTolerance; ++i) {
    const Tensor product = matmul(linear(direction, x.values), x.values) + penalty * direction;
    const Tensor step = size / (dot(direction, product) + kTiny);
    weight = weight + step * direction;
    residual = residual - step * product;
    const Tensor size_before = std::exchange(size, dot(residual, residual));
    direction = residual + size / (size_before + kTiny) * direction;
  }
  weight = weight * x.scale;
  return {weight, target_mean - sum(weight * x.centre, 1)};
}

}  // namespace linnet::training
