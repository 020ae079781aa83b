#include "ops/kernels/attention/attention.h"

#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "ops/kernels/gemm/int16_rule.h"
#include "ops/kernels/link/int16_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/attention/attention.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/right_matrix-inl.h"
#include "ops/kernels/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// Turns one query's products with the keys into weights that add up to 1. The row is padded to
/// whole vectors.
template <typename T>
void weigh_keys(T* row, std::int64_t keys, T scale, const T* bias) {
  Vec<T> peaks = splat(-kInfinity<T>);
  for (std::int64_t i = 0; i < keys; i += kLanes<T>) {
    Vec<T> score = load(row + i) * splat(scale);
    if (bias != nullptr) score = score + FirstLanes<T>(keys - i).load(bias + i);
    score = hn::IfThenElse(hn::FirstN(Tag<T>(), std::min(keys - i, kLanes<T>)), score,
                           splat(-kInfinity<T>));
    store(score, row + i);
    peaks = hn::Max(peaks, score);
  }
  // Finite, so that a row with every key masked gives 0 and not NaN.
  const Vec<T> peak =
      hn::Max(hn::MaxOfLanes(Tag<T>(), peaks), splat(std::numeric_limits<T>::lowest()));
  Vec<T> totals = splat<T>(0);
  for (std::int64_t i = 0; i < keys; i += kLanes<T>) {
    // A weight that would be denormal is dropped, since the product would crawl through it.
    const Vec<T> gap = load(row + i) - peak;
    const Vec<T> least = splat<T>(sizeof(T) == sizeof(float) ? -64 : -600);
    const Vec<T> weight =
        hn::IfThenZeroElse(hn::Lt(gap, least), exp(clamp(gap, least, splat<T>(0))));
    store(weight, row + i);
    totals = totals + weight;
  }
  const T total = hn::GetLane(hn::SumOfLanes(Tag<T>(), totals));
  const Vec<T> share = splat<T>(total == 0 ? 0 : 1 / total);
  for (std::int64_t i = 0; i < keys; i += kLanes<T>) store(load(row + i) * share, row + i);
}

/// `share` counts the queries of all heads.
template <typename T, typename Operand>
void attend_queries(const Attention& call, Range share) {
  constexpr std::int64_t kTileRows = 24;
  const std::int64_t pitch = round_up(call.keys, kLanes<T>);
  const RightMatrix<Operand> keys(call.key_width, call.keys, kTileRows);
  const RightMatrix<Operand> values(call.keys, call.value_width, kTileRows);
  const Scratch<T> scores(kTileRows * pitch);
  std::fill_n(scores.data(), kTileRows * pitch, T{0});
  for (std::int64_t at = share.begin; at < share.end;) {
    const std::int64_t sample = at / call.queries / call.heads;
    const std::int64_t head = at / call.queries % call.heads;
    const std::int64_t first = at % call.queries;
    const std::int64_t rows = std::min({kTileRows, call.queries - first, share.end - at});
    const auto row_of = [&](const HeadMatrices& matrices, std::int64_t row) {
      return static_cast<const T*>(matrices.values) + sample * matrices.sample_step +
             head * matrices.head_step + row * matrices.row_step;
    };
    if (first == 0 || at == share.begin) {
      keys.pack({row_of(call.key, 0), 1, call.key.row_step});
      values.pack({row_of(call.value, 0), call.value.row_step, 1});
    }
    keys.multiply(rows, {row_of(call.query, first), call.query.row_step, 1}, scores.data(), pitch);
    for (std::int64_t row = 0; row < rows; ++row) {
      weigh_keys(scores.data() + row * pitch, call.keys, static_cast<T>(call.scale),
                 call.bias.values != nullptr ? row_of(call.bias, first + row) : nullptr);
    }
    const std::int64_t place = (sample * call.queries + first) * call.heads + head;
    values.multiply(rows, {scores.data(), pitch, 1},
                    static_cast<T*>(call.output) + place * call.value_width,
                    call.heads * call.value_width);
    at += rows;
  }
}

template <typename T>
void attend_int16_share(const Attention& call, Range share) {
  attend_queries<T, Int16Pair>(call, share);
}

template <typename T>
void attend_share(const Attention& call, Range share) {
  if constexpr (LINNET_HAS_INT16 && std::is_same_v<T, float>) {
    if (call.precision == Precision::Int16 && int16_pays(call.queries, call.keys, call.key_width) &&
        int16_pays(call.queries, call.value_width, call.keys)) {
      return int16_only<&attend_int16_share<T>>()(call, share);
    }
  }
  attend_queries<T, T>(call, share);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void attend(const Attention& attention) {
  with_floating(attention.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(attend_share<T>);
    parallel_for(attention.samples * attention.heads * attention.queries,
                 4 * kElementGrain / (attention.keys * attention.key_width),
                 [&](Range share) { run(attention, share); });
  });
}

void link_attention_int16() { LINNET_LINK_INT16(attend_int16_share<float>); }

}  // namespace linnet::kernels
#endif
