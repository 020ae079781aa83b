#include <linnet/activation.h>
#include <linnet/arithmetic.h>
#include <linnet/autograd.h>

#include <cmath>

#include "core/src/dispatch.h"
#include "core/src/strided_loop.h"
#include "core/src/tensor_impl.h"
#include "ops/src/broadcast.h"

// These call the C library, since Highway's Exp and Log lose NaN and the infinities.
namespace linnet {
namespace {

template <typename Function>
Tensor map_elements(const Tensor& input, Function function) {
  Tensor output = empty_like(input);
  with_floating(input.dtype(), [&]<typename T>() {
    const T* in = input.data<T>();
    T* out = write_pointer<T>(output);
    for_each_run(input.shape(), {output.strides(), input.strides()}, [&](const Run& run) {
      for (std::int64_t i = 0; i < run.count; ++i) {
        out[run.offset[0] + i] = function(in[run.offset[1] + i * run.stride[1]]);
      }
    });
  });
  return output;
}

}  // namespace

Tensor exp(const Tensor& input) {
  const Tensor x = as_floating("exp", input);
  Op op("exp", {x});
  const Tensor y = map_elements(x, [](auto value) { return std::exp(value); });
  return op.finish(y, {y}, [](const BackwardContext& context) {
    return std::vector{context.grad() * context.saved(0)};
  });
}

Tensor log(const Tensor& input) {
  const Tensor x = as_floating("log", input);
  Op op("log", {x});
  const Tensor y = map_elements(x, [](auto value) { return std::log(value); });
  return op.finish(y, {x}, [](const BackwardContext& context) {
    return std::vector{context.grad() / context.saved(0)};
  });
}

Tensor sqrt(const Tensor& input) {
  const Tensor x = as_floating("sqrt", input);
  Op op("sqrt", {x});
  const Tensor y = map_elements(x, [](auto value) { return std::sqrt(value); });
  return op.finish(y, {y}, [](const BackwardContext& context) {
    return std::vector{context.grad() / (2 * context.saved(0))};
  });
}

Tensor sigmoid(const Tensor& input) {
  const Tensor x = as_floating("sigmoid", input);
  Op op("sigmoid", {x});
  const Tensor y = map_elements(x, [](auto value) { return 1 / (1 + std::exp(-value)); });
  return op.finish(y, {y}, [](const BackwardContext& context) {
    return std::vector{context.grad() * context.saved(0) * (1 - context.saved(0))};
  });
}

Tensor tanh(const Tensor& input) {
  const Tensor x = as_floating("tanh", input);
  Op op("tanh", {x});
  const Tensor y = map_elements(x, [](auto value) { return std::tanh(value); });
  return op.finish(y, {y}, [](const BackwardContext& context) {
    return std::vector{context.grad() * (1 - context.saved(0) * context.saved(0))};
  });
}

}  // namespace linnet
