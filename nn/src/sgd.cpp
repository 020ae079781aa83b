#include <linnet/optimizer.h>

#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "nn/src/setting.h"
#include "nn/src/update.h"

namespace linnet::nn {
namespace {

template <typename T>
void sgd_update(const UpdatePiece& update, const SGDOptions& options) {
  T* __restrict values = static_cast<T*>(update.values);
  const T* __restrict gradient = static_cast<const T*>(update.gradient);
  T* __restrict velocity = static_cast<T*>(update.moments[0]);
  const std::int64_t count = update.count;
  const auto lr = static_cast<T>(update.lr);
  const auto decay = static_cast<T>(update.weight_decay);
  const auto momentum = static_cast<T>(options.momentum);
  // The velocity starts as the first gradient, undamped.
  const auto gain = static_cast<T>(update.step == 1 ? 1 : 1 - options.dampening);
  const bool nesterov = options.nesterov;

  if (velocity == nullptr) {
    for (std::int64_t i = 0; i < count; ++i) values[i] -= lr * (gradient[i] + decay * values[i]);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const T slope = gradient[i] + decay * values[i];
    const T speed = momentum * velocity[i] + gain * slope;
    velocity[i] = speed;
    values[i] -= lr * (nesterov ? slope + momentum * speed : speed);
  }
}

}  // namespace

SGD::SGD(const std::vector<Tensor>& parameters, const SGDOptions& options)
    : SGD(std::vector{ParameterGroup{.parameters = parameters}}, options) {}

SGD::SGD(const std::vector<ParameterGroup>& groups, const SGDOptions& options)
    : Optimizer("SGD", groups, options.lr, options.weight_decay,
                std::vector<std::string>(options.momentum > 0 ? 1 : 0, "momentum_buffer")),
      options_(options) {
  check_setting("SGD", "momentum", options.momentum);
  check_setting("SGD", "dampening", options.dampening);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    fail("SGD: nesterov needs momentum and no dampening, but momentum={} and dampening={}",
         options.momentum, options.dampening);
  }
}

void SGD::update(const std::vector<ParameterUpdate>& updates) {
  update_in_pieces(updates, [&](const UpdatePiece& piece) {
    with_floating(piece.dtype, [&]<typename T>() { sgd_update<T>(piece, options_); });
  });
}

}  // namespace linnet::nn
