#include <linnet/optimizer.h>

#include <cmath>
#include <concepts>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "nn/src/setting.h"
#include "nn/src/update.h"

namespace linnet::nn {
namespace {

template <typename T, typename Options>
void adam_update(const UpdatePiece& update, const Options& options) {
  // AdamW shrinks the parameter itself, where Adam adds an L2 penalty to the gradient.
  constexpr bool kDecoupled = std::same_as<Options, AdamWOptions>;
  T* __restrict values = static_cast<T*>(update.values);
  const T* __restrict gradient = static_cast<const T*>(update.gradient);
  T* __restrict average = static_cast<T*>(update.moments[0]);
  T* __restrict average_square = static_cast<T*>(update.moments[1]);
  const std::int64_t count = update.count;
  const auto gain1 = static_cast<T>(1 - options.beta1);
  const auto gain2 = static_cast<T>(1 - options.beta2);
  const auto beta2 = static_cast<T>(options.beta2);
  const auto eps = static_cast<T>(options.eps);
  const auto shrink = static_cast<T>(kDecoupled ? 1 - update.lr * update.weight_decay : 1);
  const auto penalty = static_cast<T>(update.weight_decay);
  // Both averages start at zero, so each is divided by the weight that it has gathered so far.
  const auto step = static_cast<double>(update.step);
  const auto step_size = static_cast<T>(update.lr / (1 - std::pow(options.beta1, step)));
  const auto root_scale = static_cast<T>(1 / std::sqrt(1 - std::pow(options.beta2, step)));

  for (std::int64_t i = 0; i < count; ++i) {
    const T slope = kDecoupled ? gradient[i] : gradient[i] + penalty * values[i];
    const T first = average[i] + gain1 * (slope - average[i]);
    const T second = beta2 * average_square[i] + gain2 * slope * slope;
    average[i] = first;
    average_square[i] = second;
    values[i] = shrink * values[i] - step_size * first / (std::sqrt(second) * root_scale + eps);
  }
}

template <typename Options>
void adam_step(const std::vector<ParameterUpdate>& updates, const Options& options) {
  update_in_pieces(updates, [&](const UpdatePiece& piece) {
    with_floating(piece.dtype, [&]<typename T>() { adam_update<T>(piece, options); });
  });
}

template <typename Options>
void check_adam_options(std::string_view name, const Options& options) {
  check_setting(name, "eps", options.eps);
  if (!(options.beta1 >= 0 && options.beta1 < 1 && options.beta2 >= 0 && options.beta2 < 1)) {
    fail("{}: beta1 is {} and beta2 is {}, but both must be in [0, 1)", name, options.beta1,
         options.beta2);
  }
}

}  // namespace

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options)
    : Adam(std::vector{ParameterGroup{.parameters = parameters}}, options) {}

Adam::Adam(const std::vector<ParameterGroup>& groups, const AdamOptions& options)
    : Optimizer("Adam", groups, options.lr, options.weight_decay, {"exp_avg", "exp_avg_sq"}),
      options_(options) {
  check_adam_options("Adam", options);
}

void Adam::update(const std::vector<ParameterUpdate>& updates) { adam_step(updates, options_); }

AdamW::AdamW(const std::vector<Tensor>& parameters, const AdamWOptions& options)
    : AdamW(std::vector{ParameterGroup{.parameters = parameters}}, options) {}

AdamW::AdamW(const std::vector<ParameterGroup>& groups, const AdamWOptions& options)
    : Optimizer("AdamW", groups, options.lr, options.weight_decay, {"exp_avg", "exp_avg_sq"}),
      options_(options) {
  check_adam_options("AdamW", options);
}

void AdamW::update(const std::vector<ParameterUpdate>& updates) { adam_step(updates, options_); }

}  // namespace linnet::nn
