// The steps without weights: pools, conversions, and the sum and gate of bytes.
#include <cmath>
#include <limits>

#include "deploy/src/kernels/steps.h"
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "deploy/src/kernels/passes.cpp"
#include <hwy/foreach_target.h>

#include "deploy/src/kernels/ending-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

inline constexpr std::int64_t kRunValues = 1024;

/// Ends `form(index)`, a vector at a time, for the indices in `range`.
template <typename Sum, typename Form>
HWY_INLINE void end_range(const Task& task, Range range, const Ending& ending, Sum bias,
                          float scale, const Slot& output, const Form& form) {
  HWY_ALIGN Sum sums[kRunValues];
  for (std::int64_t first = range.begin; first < range.end; first += kRunValues) {
    const std::int64_t count = std::min(kRunValues, range.end - first);
    for (std::int64_t i = 0; i < count; i += kLanes<Sum>) store(form(first + i), sums + i);
    end_run(ending, sums, count, bias, scale, output.to(task) + first * output.value_bytes());
  }
}

template <typename Sum>
Step plan_conversion(std::int64_t count, Slot input, const Ending& ending, Slot output) {
  const Grid grid = input.grid.value_or(Grid());
  return {[=](const Task& task) HWY_ATTR {
    const auto* const values = input.from<Stored<Sum>>(task);
    end_range(task, task.share_of(count), ending, -static_cast<Sum>(grid.zero_point),
              grid.scale / ending.unit(), output,
              [=](std::int64_t at) HWY_ATTR { return widen(values + at); });
  }};
}

/// One rounding on every CPU, where Highway's makes two on some.
HWY_INLINE Vec<float> fused_multiply_add(Vec<float> x, float factor, Vec<float> addend) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(x, splat(factor), addend);
#else
  float values[kLanes<float>];
  float sums[kLanes<float>];
  store(x, values);
  store(addend, sums);
  for (int i = 0; i < kLanes<float>; ++i) sums[i] = std::fma(values[i], factor, sums[i]);
  return load(sums);
#endif
}

// These two round where ONNX Runtime does, so that both give the same bytes.

Step plan_sum(std::int64_t count, Slot left, Slot right, const Ending& ending, Slot output) {
  const float left_ratio = left.grid.value().scale / ending.unit();
  const float right_ratio = right.grid.value().scale / ending.unit();
  const auto zero = static_cast<float>(ending.inner_grid.value_or(*ending.grid).zero_point);
  const float offset = zero - std::fma(left_ratio, static_cast<float>(left.grid->zero_point),
                                       right_ratio * static_cast<float>(right.grid->zero_point));
  return {[=](const Task& task) HWY_ATTR {
    const auto* const a = left.from<std::uint8_t>(task);
    const auto* const b = right.from<std::uint8_t>(task);
    end_range(task, task.share_of(count), ending, -zero, 1, output, [=](std::int64_t at) HWY_ATTR {
      const Vec<float> rest =
          fused_multiply_add(as_floats(widen(b + at)), right_ratio, splat(offset));
      return hn::Round(fused_multiply_add(as_floats(widen(a + at)), left_ratio, rest));
    });
  }};
}

Step plan_gate(const Shape& shape, Slot images, Slot gates, Slot output) {
  const std::int64_t channels = shape[1];
  const std::int64_t pixels = shape[2] * shape[3];
  const std::int64_t rows = shape[0] * pixels;
  const Ending ending = {.grid = output.grid};
  const float scale = images.grid.value().scale * gates.grid.value().scale / ending.unit();
  const auto zero = static_cast<float>(output.grid.value().zero_point);
  return {[=](const Task& task) HWY_ATTR {
    const Vec<std::int32_t> image_zero = splat(images.grid->zero_point);
    const Vec<std::int32_t> gate_zero = splat(gates.grid->zero_point);
    const Range share = task.share_of(rows);
    for (std::int64_t row = share.begin; row < share.end; ++row) {
      const auto* const values = images.from<std::uint8_t>(task);
      const auto* const gate = gates.from<std::uint8_t>(task) + row / pixels * channels;
      const std::int64_t first = row * channels;
      const auto form = [=](std::int64_t at) HWY_ATTR {
        const Vec<std::int32_t> product = hn::Mul(hn::Sub(widen(values + at), image_zero),
                                                  hn::Sub(widen(gate + at - first), gate_zero));
        return hn::Round(hn::Add(hn::Mul(as_floats(product), splat(scale)), splat(zero)));
      };
      end_range(task, {first, first + channels}, ending, -zero, 1, output, form);
    }
  }};
}

template <typename Sum>
HWY_INLINE Vec<Sum> larger(Vec<Sum> best, Vec<Sum> value) {
  if constexpr (std::is_same_v<Sum, float>) {
    return hn::IfThenElse(hn::Or(hn::Gt(value, best), hn::IsNaN(value)), value, best);
  } else {
    return hn::Max(best, value);
  }
}

template <typename Sum>
Step plan_pool(const PoolGeometry& geometry, std::int64_t channels, Slot input, Slot output) {
  const Grid grid = input.grid.value_or(Grid());
  const Ending ending = {.grid = output.grid};
  return {[=](const Task& task) HWY_ATTR {
    const WindowAxis y = geometry.window.y;
    const WindowAxis x = geometry.window.x;
    const bool is_max = geometry.kind == PoolKind::Max;
    const Range share = task.share_of(geometry.batch * y.output * x.output * channels);
    for (std::int64_t row = share.begin / channels; row * channels < share.end; ++row) {
      const std::int64_t line = row / x.output;
      const PoolCover down(y, line % y.output, geometry.kind);
      const PoolCover across(x, row % x.output, geometry.kind);
      const auto* const corner =
          input.from<Stored<Sum>>(task) +
          ((line / y.output * y.input + down.inside.begin) * x.input + across.inside.begin) *
              channels;
      const auto form = [&](std::int64_t at) HWY_ATTR {
        const auto* const first = corner + (at - row * channels);
        Vec<Sum> result = is_max ? widen(first) : splat<Sum>(0);
        for (std::int64_t i = 0; i < down.inside.size(); ++i) {
          for (std::int64_t j = 0; j < across.inside.size(); ++j) {
            const Vec<Sum> value = widen(first + (i * x.input + j) * channels);
            result = is_max ? larger<Sum>(result, value) : hn::Add(result, value);
          }
        }
        return result;
      };
      const std::int64_t terms = is_max ? 1 : down.inside.size() * across.inside.size();
      const auto divisor = static_cast<float>(is_max ? 1 : down.divisor * across.divisor);
      end_range(task,
                {std::max(share.begin, row * channels), std::min(share.end, (row + 1) * channels)},
                ending, -static_cast<Sum>(grid.zero_point * terms),
                grid.scale / (ending.unit() * divisor), output, form);
    }
  }};
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::deploy {

using namespace kernels;

Step pool_step(const PoolGeometry& geometry, std::int64_t channels, Slot input, Slot output) {
  const auto plan =
      input.grid ? LINNET_DISPATCH(plan_pool<std::int32_t>) : LINNET_DISPATCH(plan_pool<float>);
  return plan(geometry, channels, input, output);
}

Step convert_step(std::int64_t count, Slot input, const Ending& ending, Slot output) {
  const auto plan = input.grid ? LINNET_DISPATCH(plan_conversion<std::int32_t>)
                               : LINNET_DISPATCH(plan_conversion<float>);
  return plan(count, input, ending, output);
}

Step add_bytes_step(std::int64_t count, Slot left, Slot right, const Ending& ending, Slot output) {
  return LINNET_DISPATCH(plan_sum)(count, left, right, ending, output);
}

Step gate_bytes_step(const Shape& shape, Slot images, Slot gates, Slot output) {
  return LINNET_DISPATCH(plan_gate)(shape, images, gates, output);
}

}  // namespace linnet::deploy
#endif
