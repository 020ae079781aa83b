#include "ops/kernels/elementwise/activation.h"

#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/elementwise/activation.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/elementwise/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename T>
void activate_run(Activation activation, std::int64_t count, const T* input, const T* gradient,
                  T* output) {
  with_inline_activation<T>(activation, [=]<typename Function>() HWY_ATTR {
    const Function function(activation);
    for (std::int64_t i = 0; i < count; i += kLanes<T>) {
      const FirstLanes<T> lanes(count - i);
      const Vec<T> x = lanes.load(input + i);
      lanes.store(gradient ? function.gradient(x, lanes.load(gradient + i)) : function.value(x),
                  output + i);
    }
  });
}

template void activate_run(Activation, std::int64_t, const float*, const float*, float*);
template void activate_run(Activation, std::int64_t, const double*, const double*, double*);

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

std::optional<Activation> Activation::named(std::string_view name, double parameter) {
  const auto& table = HWY_STATIC_DISPATCH(kActivationInfo);
  for (int row = 0; row < std::ssize(table); ++row) {
    if (table[row].name == name) return Activation{row, parameter};
  }
  return std::nullopt;
}

const ActivationInfo& Activation::info() const { return HWY_STATIC_DISPATCH(kActivationInfo)[row]; }

std::string Activation::to_onnx(OnnxBuilder& onnx, const std::string& x) const {
  constexpr auto kForms = std::apply([](auto... each) { return std::array{each.onnx...}; },
                                     HWY_STATIC_DISPATCH(Activations) < float > ::Table());
  return kForms.at(row)(onnx, x, static_cast<float>(parameter));
}

void activate(Activation activation, DType dtype, std::int64_t count, const void* input,
              const void* gradient, void* output) {
  with_floating(dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(activate_run<T>);
    parallel_for(count, kElementGrain, [&](Range range) {
      run(activation, range.size(), static_cast<const T*>(input) + range.begin,
          gradient != nullptr ? static_cast<const T*>(gradient) + range.begin : nullptr,
          static_cast<T*>(output) + range.begin);
    });
  });
}

}  // namespace linnet::kernels
#endif
