#include "ops/kernels/packed/bytes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/packed/bytes.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/packed/stage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Finishes `form(index)`, a vector at a time, for the indices in `range`.
template <typename Sum, typename Form>
HWY_INLINE void finish_range(const KernelCall& call, Range range, const OutputStage& stage,
                             Sum bias, float scale, const Form& form) {
  constexpr std::int64_t kRunValues = 1024;
  HWY_ALIGN Sum sums[kRunValues];
  for (std::int64_t first = range.begin; first < range.end; first += kRunValues) {
    const std::int64_t count = std::min(kRunValues, range.end - first);
    for (std::int64_t i = 0; i < count; i += kLanes<Sum>) store(form(first + i), sums + i);
    finish_run(stage, sums, count, bias, scale,
               call.out<std::byte>() + first * stage.value_bytes());
  }
}

/// Shares out [0, count), each item of which is `width` values.
template <typename Body>
Kernel in_parallel(std::int64_t count, std::int64_t width, Body body) {
  return [=](const KernelCall& call) {
    parallel_for(count, ceil_div(kPackedGrain, width), [&](Range range) { body(call, range); });
  };
}

template <typename Sum>
Kernel plan_conversion(std::int64_t count, QuantParams quant, const OutputStage& stage) {
  const float scale = quant.scale / stage.unit();
  return in_parallel(count, 1, [=](const KernelCall& call, Range range) HWY_ATTR {
    const auto* const values = call.in<Stored<Sum>>(0);
    finish_range(call, range, stage, -static_cast<Sum>(quant.zero_point), scale,
                 [=](std::int64_t at) HWY_ATTR { return widen(values + at); });
  });
}

Kernel plan_planes(std::int64_t pixels, const OutputStage& stage) {
  constexpr std::int64_t kPlanes = 3;
  constexpr std::int64_t kRunPixels = 1024;
  const float scale = 1 / stage.unit();
  return in_parallel(pixels, kPlanes, [=](const KernelCall& call, Range range) HWY_ATTR {
    std::byte planes[kPlanes][kRunPixels];
    for (std::int64_t first = range.begin; first < range.end; first += kRunPixels) {
      const std::int64_t count = std::min(kRunPixels, range.end - first);
      const std::int64_t whole = count / kLanes<float> * kLanes<float>;
      for (std::int64_t plane = 0; plane < kPlanes; ++plane) {
        const float* const values = call.in<float>(0) + plane * pixels + first;
        finish_run(stage, values, whole, 0.F, scale, planes[plane]);
        if (whole == count) continue;
        float rest[kLanes<float>];
        store(FirstLanes<float>(count - whole).load(values + whole), rest);
        finish_run(stage, rest, count - whole, 0.F, scale, planes[plane] + whole);
      }
      std::byte* const to = call.out<std::byte>() + first * kPlanes;
      for (std::int64_t i = 0; i < count; ++i) {
        for (std::int64_t plane = 0; plane < kPlanes; ++plane)
          to[i * kPlanes + plane] = planes[plane][i];
      }
    }
  });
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
Kernel plan_sum(std::int64_t count, QuantParams left, QuantParams right, const OutputStage& stage) {
  const float left_ratio = left.scale / stage.unit();
  const float right_ratio = right.scale / stage.unit();
  const auto zero = static_cast<float>(stage.inner_quant.value_or(stage.quant.value()).zero_point);
  const float offset = zero - std::fma(left_ratio, static_cast<float>(left.zero_point),
                                       right_ratio * static_cast<float>(right.zero_point));
  return in_parallel(count, 1, [=](const KernelCall& call, Range range) HWY_ATTR {
    const auto* const a = call.in<std::uint8_t>(0);
    const auto* const b = call.in<std::uint8_t>(1);
    finish_range(call, range, stage, -zero, 1, [=](std::int64_t at) HWY_ATTR {
      const Vec<float> rest =
          fused_multiply_add(as_floats(widen(b + at)), right_ratio, splat(offset));
      return hn::Round(fused_multiply_add(as_floats(widen(a + at)), left_ratio, rest));
    });
  });
}

Kernel plan_gate(const Shape& shape, QuantParams images, QuantParams gates, QuantParams output) {
  const std::int64_t channels = shape[1];
  const std::int64_t pixels = shape[2] * shape[3];
  const OutputStage stage = {.quant = output};
  const float scale = images.scale * gates.scale / output.scale;
  const auto zero = static_cast<float>(output.zero_point);
  return in_parallel(shape[0] * pixels, channels, [=](const KernelCall& call, Range rows) HWY_ATTR {
    const Vec<std::int32_t> image_zero = splat(images.zero_point);
    const Vec<std::int32_t> gate_zero = splat(gates.zero_point);
    const auto* const values = call.in<std::uint8_t>(0);
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const auto* const gate = call.in<std::uint8_t>(1) + row / pixels * channels;
      const std::int64_t first = row * channels;
      const auto form = [=](std::int64_t at) HWY_ATTR {
        const Vec<std::int32_t> product = hn::Mul(hn::Sub(widen(values + at), image_zero),
                                                  hn::Sub(widen(gate + at - first), gate_zero));
        return hn::Round(hn::Add(hn::Mul(as_floats(product), splat(scale)), splat(zero)));
      };
      finish_range(call, {first, first + channels}, stage, -zero, 1, form);
    }
  });
}

Kernel plan_pool(const PoolGeometry& geometry, std::int64_t channels, QuantParams quant,
                 QuantParams output) {
  const OutputStage stage = {.quant = output};
  const WindowAxis y = geometry.window.y;
  const WindowAxis x = geometry.window.x;
  const bool is_max = geometry.kind == PoolKind::Max;
  const auto pool = [=](const KernelCall& call, Range share) HWY_ATTR {
    for (std::int64_t row = share.begin / channels; row * channels < share.end; ++row) {
      const std::int64_t line = row / x.output;
      const PoolCover down(y, line % y.output, geometry.kind);
      const PoolCover across(x, row % x.output, geometry.kind);
      const auto* const corner =
          call.in<std::uint8_t>(0) +
          ((line / y.output * y.input + down.inside.begin) * x.input + across.inside.begin) *
              channels;
      const auto form = [&](std::int64_t at) HWY_ATTR {
        const auto* const first = corner + (at - row * channels);
        Vec<std::int32_t> result = splat<std::int32_t>(0);
        for (std::int64_t i = 0; i < down.inside.size(); ++i) {
          for (std::int64_t j = 0; j < across.inside.size(); ++j) {
            const Vec<std::int32_t> value = widen(first + (i * x.input + j) * channels);
            result = is_max ? hn::Max(result, value) : hn::Add(result, value);
          }
        }
        return result;
      };
      const std::int64_t terms = is_max ? 1 : down.inside.size() * across.inside.size();
      const auto divisor = static_cast<float>(is_max ? 1 : down.divisor * across.divisor);
      finish_range(
          call, {std::max(share.begin, row * channels), std::min(share.end, (row + 1) * channels)},
          stage, -static_cast<std::int32_t>(quant.zero_point * terms),
          quant.scale / (output.scale * divisor), form);
    }
  };
  return in_parallel(geometry.batch * y.output * x.output * channels, y.taps * x.taps, pool);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

Kernel convert_kernel(std::int64_t count, std::optional<QuantParams> input,
                      const OutputStage& stage) {
  const auto plan = input ? LINNET_DISPATCH(plan_conversion<std::int32_t>)
                          : LINNET_DISPATCH(plan_conversion<float>);
  return plan(count, input.value_or(QuantParams()), stage);
}

BandKernel rounding_kernel(const Layer& layer, BandKernel floats) {
  // The floats stay in the L1 cache, unless so few pixels would not repay reading the weight.
  constexpr std::int64_t kStepValues = 6144;
  constexpr std::int64_t kLeastPixels = 24;
  const std::int64_t line_values = layer.window.x.output * layer.out_channels;
  const std::int64_t step =
      std::max(kStepValues / line_values, ceil_div(kLeastPixels, layer.window.x.output));
  std::vector<float> factors =
      layer.factors.defined() ? layer.factors.to_vector<float>() : std::vector<float>{1};
  // They are repeated to a long run of whole blocks.
  const std::int64_t period = std::ssize(factors);
  factors.resize(round_up(512, std::lcm(period, kSlackBytes)));
  for (std::int64_t i = period; i < std::ssize(factors); ++i) factors[i] = factors[i - period];
  const std::int64_t offset = round_up(floats.scratch_bytes, kSlackBytes) + kSlackBytes;
  const auto run = [=, inner = std::move(floats.run), round = LINNET_DISPATCH(round_floats),
                    quant = layer.rounding.value()](const Band& band) {
    const Range mine = share(band.lines.size(), band.part, band.parts);
    const std::int64_t end = band.lines.begin + mine.end;
    std::byte* const values = band.scratch + offset;
    for (std::int64_t line = band.lines.begin + mine.begin; line < end; line += step) {
      const Range lines = {line, std::min(line + step, end)};
      inner({lines, band.input, band.input_line, values, line, band.scratch});
      round(quant, factors, reinterpret_cast<float*>(values), lines.size() * line_values,
            band.output + (line - band.output_line) * line_values);
    }
  };
  return {run, offset + step * line_values * std::int64_t{sizeof(float)} + kSlackBytes,
          floats.algorithm};
}

Kernel convert_planes_kernel(std::int64_t pixels, const OutputStage& stage) {
  return LINNET_DISPATCH(plan_planes)(pixels, stage);
}

Kernel add_bytes_kernel(std::int64_t count, QuantParams left, QuantParams right,
                        const OutputStage& stage) {
  return LINNET_DISPATCH(plan_sum)(count, left, right, stage);
}

Kernel gate_bytes_kernel(const Shape& shape, QuantParams images, QuantParams gates,
                         QuantParams output) {
  return LINNET_DISPATCH(plan_gate)(shape, images, gates, output);
}

Kernel pool_bytes_kernel(const PoolGeometry& geometry, std::int64_t channels, QuantParams input,
                         QuantParams output) {
  return LINNET_DISPATCH(plan_pool)(geometry, channels, input, output);
}

}  // namespace linnet::kernels
#endif
