#include <linnet/arithmetic.h>
#include <linnet/matmul.h>
#include <linnet/mixed_precision.h>
#include <linnet/optimizer.h>
#include <linnet/reduction.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "nn/src/setting.h"

namespace linnet::nn {
namespace {

/// Each step maps a singular value s to a*s + b*s^3 + c*s^5, which takes (0, 1] quickly to near 1.
Tensor orthogonalised(const Tensor& matrix, const MuonOptions& options) {
  constexpr double kA = 3.4445;
  constexpr double kB = -4.7750;
  constexpr double kC = 2.0315;
  const bool is_tall = matrix.size(0) > matrix.size(1);
  const double norm = std::sqrt(sum(matrix * matrix).item<double>());
  Tensor x = (is_tall ? transpose(matrix, 0, 1) : matrix) / std::max(norm, options.eps);
  for (int step = 0; step < options.ns_steps; ++step) {
    const Tensor gram = matmul(x, transpose(x, 0, 1));
    x = matmul(matmul(gram, gram).mul_(kC).add_(gram, kB), x).add_(x, kA);
  }
  return is_tall ? transpose(x, 0, 1) : x;
}

}  // namespace

Muon::Muon(const std::vector<Tensor>& parameters, const MuonOptions& options)
    : Muon(std::vector{ParameterGroup{.parameters = parameters}}, options) {}

Muon::Muon(const std::vector<ParameterGroup>& groups, const MuonOptions& options)
    : Optimizer("Muon", groups, options.lr, options.weight_decay, {"momentum_buffer"}),
      options_(options) {
  check_setting("Muon", "momentum", options.momentum);
  check_setting("Muon", "eps", options.eps);
  check_setting("Muon", "ns_steps", options.ns_steps);
  for (const ParameterGroup& group : groups) {
    for (const Tensor& parameter : group.parameters) {
      if (parameter.dim() < 2) {
        fail("Muon: a parameter has shape {}, but needs 2 axes or more; give it to AdamW",
             parameter.shape());
      }
    }
  }
}

void Muon::update(const std::vector<ParameterUpdate>& updates) {
  const MixedPrecision in_float32(false);
  const double momentum = options_.momentum;
  for (const ParameterUpdate& each : updates) {
    const Tensor& average = each.moments[0].mul_(momentum).add_(each.gradient, 1 - momentum);
    const Tensor direction =
        options_.nesterov ? (each.gradient * (1 - momentum)).add_(average, momentum) : average;
    const Tensor step = orthogonalised(flatten(direction, 1), options_);
    const auto rows = static_cast<double>(step.size(0));
    const auto columns = static_cast<double>(step.size(1));
    const double scale = options_.match_rms_adamw ? 0.2 * std::sqrt(std::max(rows, columns))
                                                  : std::sqrt(std::max(1.0, rows / columns));
    each.values.mul_(1 - each.lr * each.weight_decay)
        .add_(reshape(step, each.values.shape()), -each.lr * scale);
  }
}

}  // namespace linnet::nn
