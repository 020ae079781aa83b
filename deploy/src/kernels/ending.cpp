#include <cmath>
#include <cstring>

#include "deploy/src/kernels/steps.h"
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "deploy/src/kernels/ending.cpp"
#include <hwy/foreach_target.h>

#include "deploy/src/kernels/ending-inl.h"
#include "ops/src/kernels/activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// A float this large has no fraction, so adding it rounds to even, and leaves the result in the
// low bits.
constexpr float kRounder = 0x1.8p23F;

/// Limits values, in steps of a grid, to what the grid holds and a ReLU allows.
class GridClamp {
 public:
  HWY_INLINE explicit GridClamp(Grid grid, Activation activation = Activation::None) {
    const auto zero = static_cast<float>(grid.zero_point);
    const float six = activation == Activation::Relu6 ? 6 / grid.scale : 255;
    low_ = splat(activation == Activation::None ? -zero : 0);
    high_ = splat(std::min(255 - zero, six));
  }

  /// NaN goes to the low end.
  HWY_INLINE Vec<float> plus_rounder(Vec<float> x) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    const Vec<float> raised = hn::Max(x, low_);
#else
    const Vec<float> raised = hn::IfThenElse(hn::Gt(x, low_), x, low_);
#endif
    return hn::Add(hn::Min(raised, high_), splat(kRounder));
  }

 private:
  Vec<float> low_;
  Vec<float> high_;
};

/// Stores the low byte of each of the first `count` lanes.
HWY_INLINE void store_bytes(Vec<std::int32_t> values, std::int64_t count, std::uint8_t* to) {
#if LINNET_HAS_AVX512
  const __m128i bytes = _mm512_maskz_cvtepi32_epi8(0xFFFF, values.raw);
  if (count >= kLanes<float>) return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), bytes);
  _mm_mask_storeu_epi8(to, static_cast<__mmask16>((1U << count) - 1), bytes);
#else
  const hn::Rebind<std::uint8_t, Tag<float> > narrow;
  const auto bytes = hn::TruncateTo(narrow, hn::BitCast(Tag<std::uint32_t>(), values));
  if (count >= kLanes<float>) return hn::StoreU(bytes, narrow, to);
  std::uint8_t lanes[kLanes<float>];
  hn::StoreU(bytes, narrow, lanes);
  std::memcpy(to, lanes, count);
#endif
}

template <typename To, typename Sum, typename Put>
HWY_INLINE void each_vector(Strip<Sum> strip, Vec<Sum> bias, Vec<float> scale, const Put& put) {
  for (std::int64_t line = 0; line < strip.lines; ++line) {
    const Sum* sums = strip.sums + line * strip.sum_line_step;
    To* to = reinterpret_cast<To*>(strip.to) + line * strip.to_line_step;
    for (std::int64_t row = strip.rows; row > 0; --row) {
      put(hn::Mul(as_floats(hn::Add(load(sums), bias)), scale), to);
      sums += strip.sum_step;
      to += strip.to_step;
    }
  }
}

}  // namespace

template <typename Sum>
HWY_FLATTEN void end_strip(const Ending& ending, const Strip<Sum>& strip, Vec<Sum> bias,
                           Vec<float> scale) {
  const std::int64_t channels = strip.channels;
  const auto as_float = [&](const auto& function) HWY_ATTR {
    const FirstLanes<float> lanes(channels);
    each_vector<float>(strip, bias, scale, [&](Vec<float> x, float* to) HWY_ATTR {
      lanes.store(function.value(x), to);
    });
  };
  const auto as_bytes = [&](Activation clamped, const auto& change) HWY_ATTR {
    const GridClamp clamp(*ending.grid, clamped);
    const Vec<std::int32_t> zero = splat(ending.grid->zero_point);
    each_vector<std::uint8_t>(strip, bias, scale, [&](Vec<float> x, std::uint8_t* to) HWY_ATTR {
      const auto steps = hn::BitCast(Tag<std::int32_t>(), clamp.plus_rounder(change(x)));
      store_bytes(hn::Add(steps, zero), channels, to);
    });
  };
  const Activation activation = ending.activation;
  if (!ending.grid) {
    if (activation == Activation::Hardswish) return as_float(Hardswish<float>());
    if (activation == Activation::Hardsigmoid) return as_float(Hardsigmoid<float>());
    return as_float(Clamp<float>(activation));
  }
  if (!ending.inner_grid) return as_bytes(activation, [](Vec<float> x) HWY_ATTR { return x; });

  // Step for step as ONNX Runtime computes it, so that both give the same bytes.
  const GridClamp inner(*ending.inner_grid);
  const Vec<float> one = splat(1.F);
  const Vec<float> inner_step = splat(ending.inner_grid->scale);
  const Vec<float> step = splat(ending.grid->scale);
  const Vec<float> before = strip.before != nullptr ? load(strip.before) : one;
  const Vec<float> after = strip.after != nullptr ? load(strip.after) : one;
  as_bytes(Activation::None, [&](Vec<float> steps) HWY_ATTR {
    const Vec<float> x =
        hn::Mul(hn::Mul(hn::Sub(inner.plus_rounder(steps), splat(kRounder)), inner_step), before);
    const Vec<float> gate =
        clamp(hn::Add(hn::Mul(x, splat(1.F / 6)), splat(0.5F)), splat(0.F), one);
    return hn::Div(hn::Mul(activation == Activation::Hardswish ? hn::Mul(x, gate) : gate, after),
                   step);
  });
}

template void end_strip(const Ending&, const Strip<float>&, Vec<float>, Vec<float>);
template void end_strip(const Ending&, const Strip<std::int32_t>&, Vec<std::int32_t>, Vec<float>);

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
