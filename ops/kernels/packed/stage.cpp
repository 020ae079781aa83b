#include <cmath>
#include <cstring>

#include "ops/kernels/packed/layer.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/packed/stage.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/elementwise/activation-inl.h"
#include "ops/kernels/packed/stage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// A float this large has no fraction, so adding it rounds to even, and leaves the result in the
// low bits.
constexpr float kRounder = 0x1.8p23F;

/// Limits values, in quantisation steps, to what a byte holds and an activation allows.
class QuantClamp {
 public:
  HWY_INLINE explicit QuantClamp(QuantParams quant,
                                 const ActivationInfo& limits = kActivationInfo[0])
      : low_(splat(std::max(static_cast<float>(-quant.zero_point), limits.low / quant.scale))),
        high_(splat(
            std::min(static_cast<float>(255 - quant.zero_point), limits.high / quant.scale))) {}

  /// NaN goes to the low end.
  HWY_INLINE Vec<float> operator()(Vec<float> x) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    const Vec<float> raised = hn::Max(x, low_);
#else
    const Vec<float> raised = hn::IfThenElse(hn::Gt(x, low_), x, low_);
#endif
    return hn::Min(raised, high_);
  }

  HWY_INLINE Vec<float> plus_rounder(Vec<float> x) const {
    return hn::Add((*this)(x), splat(kRounder));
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

template <typename Sum, typename Change>
HWY_INLINE void store_as_bytes(const Strip<Sum>& strip, Vec<Sum> bias, Vec<float> scale,
                               const QuantClamp& clamp, QuantParams quant, const Change& change) {
  const std::int64_t channels = strip.channels;
  const Vec<std::int32_t> zero = splat(quant.zero_point);
  each_vector<std::uint8_t>(strip, bias, scale, [&](Vec<float> x, std::uint8_t* to) HWY_ATTR {
    const auto steps = hn::BitCast(Tag<std::int32_t>(), clamp.plus_rounder(change(x)));
    store_bytes(hn::Add(steps, zero), channels, to);
  });
}

HWY_INLINE Vec<float> factors_at(const float* stretch) {
  return stretch != nullptr ? load(stretch) : splat(1.F);
}

template <typename Function, typename Sum>
HWY_NOINLINE HWY_FLATTEN void store_activated(const OutputStage& stage, const Strip<Sum>& strip,
                                              Vec<Sum> bias, Vec<float> scale) {
  const Function function(stage.activation);
  if (!stage.quant) {
    const FirstLanes<float> lanes(strip.channels);
    return each_vector<float>(strip, bias, scale, [&](Vec<float> x, float* to) HWY_ATTR {
      lanes.store(function.value(x), to);
    });
  }
  const Vec<float> before = factors_at(strip.before);
  const Vec<float> after = hn::Div(factors_at(strip.after), splat(stage.quant->scale));
  store_as_bytes(strip, bias, hn::Mul(scale, before), QuantClamp(*stage.quant), *stage.quant,
                 [&](Vec<float> x) HWY_ATTR { return hn::Mul(function.value(x), after); });
}

/// Step for step as ONNX Runtime computes it, so that both give the same bytes.
template <typename Sum>
HWY_NOINLINE HWY_FLATTEN void store_hard_curve(const OutputStage& stage, const Strip<Sum>& strip,
                                               Vec<Sum> bias, Vec<float> scale) {
  const bool swish = kActivationInfo[stage.activation.row].int8 == Int8Form::Hardswish;
  const QuantClamp inner(stage.inner_quant.value());
  const QuantParams quant = stage.quant.value();
  const Vec<float> inner_step = splat(stage.inner_quant->scale);
  const Vec<float> step = splat(quant.scale);
  const Vec<float> before = factors_at(strip.before);
  const Vec<float> after = factors_at(strip.after);
  store_as_bytes(strip, bias, scale, QuantClamp(quant), quant, [&](Vec<float> steps) HWY_ATTR {
    const Vec<float> x =
        hn::Mul(hn::Mul(hn::Sub(inner.plus_rounder(steps), splat(kRounder)), inner_step), before);
    const Vec<float> gate =
        clamp(hn::Add(hn::Mul(x, splat(1.F / 6)), splat(0.5F)), splat(0.F), splat(1.F));
    return hn::Div(hn::Mul(swish ? hn::Mul(x, gate) : gate, after), step);
  });
}

/// Stores `form(index)` for as many whole blocks as it can, and returns how many values that is.
template <typename Form>
HWY_INLINE std::int64_t round_blocks([[maybe_unused]] QuantParams quant,
                                     [[maybe_unused]] const QuantClamp& clamp,
                                     [[maybe_unused]] std::int64_t count,
                                     [[maybe_unused]] std::byte* to,
                                     [[maybe_unused]] const Form& form) {
  std::int64_t at = 0;
#if LINNET_HAS_BYTE_BLOCKS
  const auto zero = splat(static_cast<std::int16_t>(quant.zero_point));
  for (; at + kBlockBytes <= count; at += kBlockBytes) {
    Vec<float> values[4];
    LINNET_UNROLL for (int i = 0; i < 4; ++i) values[i] = clamp(form(at + i * kLanes<float>));
    store(round_to_bytes(values, zero), reinterpret_cast<std::uint8_t*>(to + at));
  }
#endif
  return at;
}

}  // namespace

template <typename Sum>
void finish_strip(const OutputStage& stage, const Strip<Sum>& strip, Vec<Sum> bias,
                  Vec<float> scale) {
  const ActivationInfo& info = kActivationInfo[stage.activation.row];
  if (stage.quant && info.int8 == Int8Form::Limits) {
    return store_as_bytes(strip, bias, scale, QuantClamp(*stage.quant, info), *stage.quant,
                          [](Vec<float> x) HWY_ATTR { return x; });
  }
  if (stage.inner_quant) return store_hard_curve(stage, strip, bias, scale);
  with_activation<float>(stage.activation, [&]<typename Function>() HWY_ATTR {
    store_activated<Function>(stage, strip, bias, scale);
  });
}

template <typename Sum>
void finish_run(const OutputStage& stage, const Sum* sums, std::int64_t count, Sum bias,
                float scale, std::byte* to) {
  const ActivationInfo& info = kActivationInfo[stage.activation.row];
  if (stage.quant && info.int8 == Int8Form::Limits) {
    const std::int64_t done = round_blocks(
        *stage.quant, QuantClamp(*stage.quant, info), count, to, [=](std::int64_t at) HWY_ATTR {
          return hn::Mul(as_floats(hn::Add(load(sums + at), splat(bias))), splat(scale));
        });
    sums += done;
    to += done;
    count -= done;
  }
  const std::int64_t whole = count / kLanes<Sum> * kLanes<Sum>;
  if (whole > 0) {
    finish_strip<Sum>(stage, {sums, kLanes<Sum>, to, kLanes<Sum>, whole / kLanes<Sum>, kLanes<Sum>},
                      splat(bias), splat(scale));
  }
  if (whole == count) return;
  finish_strip<Sum>(stage, {sums + whole, 0, to + whole * stage.value_bytes(), 0, 1, count - whole},
                    splat(bias), splat(scale));
}

void round_floats(QuantParams quant, const std::vector<float>& factors, float* values,
                  std::int64_t count, std::byte* to) {
  const QuantClamp clamp(quant);
  const float scale = 1 / quant.scale;
  const float* const factor = factors.data();
  for (std::int64_t first = 0; first < count; first += std::ssize(factors)) {
    const std::int64_t some = std::min<std::int64_t>(std::ssize(factors), count - first);
    float* const run = values + first;
    const auto product = [=](std::int64_t at)
                             HWY_ATTR { return hn::Mul(load(run + at), load(factor + at)); };
    const std::int64_t done =
        round_blocks(quant, clamp, some, to + first,
                     [=](std::int64_t at) HWY_ATTR { return hn::Mul(product(at), splat(scale)); });
    if (done == some) continue;
    for (std::int64_t at = done; at < some; at += kLanes<float>) store(product(at), run + at);
    finish_run({.quant = quant}, run + done, some - done, 0.F, scale, to + first + done);
  }
}

template void finish_run(const OutputStage&, const float*, std::int64_t, float, float, std::byte*);
template void finish_run(const OutputStage&, const std::int32_t*, std::int64_t, std::int32_t, float,
                         std::byte*);
template void finish_strip(const OutputStage&, const Strip<float>&, Vec<float>, Vec<float>);
template void finish_strip(const OutputStage&, const Strip<std::int32_t>&, Vec<std::int32_t>,
                           Vec<float>);

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
