#include "ops/src/kernels/activation.h"

#include "core/src/dispatch.h"
#include "core/src/parallel.h"
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/activation.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename Function, typename T>
void activate_with(Activation activation, Range range, const T* input, const T* gradient,
                   T* output) {
  const Function function(activation);
  for (std::int64_t i = range.begin; i < range.end; i += kLanes<T>) {
    const FirstLanes<T> lanes(range.end - i);
    const Vec<T> x = lanes.load(input + i);
    lanes.store(gradient ? function.gradient(x, lanes.load(gradient + i)) : function.value(x),
                output + i);
  }
}

template <typename T>
void activate_range(Activation activation, Range range, const T* input, const T* gradient,
                    T* output) {
  const auto run = activation == Activation::Hardswish     ? activate_with<Hardswish<T>, T>
                   : activation == Activation::Hardsigmoid ? activate_with<Hardsigmoid<T>, T>
                                                           : activate_with<Clamp<T>, T>;
  run(activation, range, input, gradient, output);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void activate(Activation activation, DType dtype, std::int64_t count, const void* input,
              const void* gradient, void* output) {
  with_floating(dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(activate_range<T>);
    parallel_for(count, kElementGrain, [&](Range range) {
      run(activation, range, static_cast<const T*>(input), static_cast<const T*>(gradient),
          static_cast<T*>(output));
    });
  });
}

}  // namespace linnet::kernels
#endif
