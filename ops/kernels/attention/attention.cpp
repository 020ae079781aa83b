#include "ops/kernels/attention/attention.h"

#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "ops/kernels/gemm/int16_rule.h"
#include "ops/kernels/link/int16_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/attention/attention.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/gemm/operands-inl.h"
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

template <typename T>
const T* head_row(const HeadMatrices& matrices, std::int64_t sample, std::int64_t head,
                  std::int64_t row) {
  return static_cast<const T*>(matrices.values) + sample * matrices.sample_step +
         head * matrices.head_step + row * matrices.row_step;
}

inline bool takes_int16(const Attention& call) {
  return call.allows_int16 && int16_pays(call.queries, call.keys, call.key_width) &&
         int16_pays(call.queries, call.value_width, call.keys);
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
      return head_row<T>(matrices, sample, head, row);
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
    if (takes_int16(call)) return int16_only<&attend_int16_share<T>>()(call, share);
  }
  attend_queries<T, T>(call, share);
}

/// Turns the gradient of one query's weights into that of its products with the keys. `plain` gets
/// that of the scores, unless it is null.
template <typename T>
void back_through_weights(const T* weights, T* gradient, std::int64_t keys, T scale, T* plain) {
  Vec<T> totals = splat<T>(0);
  for (std::int64_t i = 0; i < keys; i += kLanes<T>)
    totals = hn::MulAdd(load(weights + i), FirstLanes<T>(keys - i).load(gradient + i), totals);
  const Vec<T> total = hn::SumOfLanes(Tag<T>(), totals);
  for (std::int64_t i = 0; i < keys; i += kLanes<T>) {
    const Vec<T> score = load(weights + i) * (load(gradient + i) - total);
    if (plain != nullptr) FirstLanes<T>(keys - i).store(score, plain + i);
    store(score * splat(scale), gradient + i);
  }
}

/// Sums transpose(left) * right over tiles of queries, where the left has a column for each key.
template <typename T, typename Operand>
class SumOverQueries {
 public:
  SumOverQueries(std::int64_t most_rows, std::int64_t keys, std::int64_t most_columns)
      : keys_(keys),
        pitch_(tile_pitch<T>(most_columns)),
        padded_(most_rows * pitch_),
        left_(most_rows, keys),
        right_(most_rows, most_columns) {}

  void add(Tile<T> left, Tile<T> right, std::int64_t rows, std::int64_t columns, T* sum,
           std::int64_t pitch, bool accumulate) const {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t i = 0; i < columns; i += kLanes<T>) {
        store(FirstLanes<T>(columns - i).load(right.data + row * right.pitch + i),
              padded_.data() + row * pitch_ + i);
      }
    }
    Panels<const Operand> panels = right_.of({padded_.data(), pitch_}, rows, columns);
    panels.panel_step = panel_width<Operand>(columns);
    Prefetcher idle;
    gemm<Operand>({keys_, columns, ceil_div(rows, kPerLane<Operand>)}, left_.of(left, rows, keys_),
                  panels, {sum, pitch, panels.panel_step}, accumulate, idle);
  }

 private:
  std::int64_t keys_;
  std::int64_t pitch_;
  Scratch<T> padded_;
  TransposedTile<Operand> left_;
  LaneTile<Operand> right_;
};

/// `jobs` counts the parts of all heads.
template <typename T, typename Operand>
void attend_jobs_backward(const Attention& call, const AttentionGradients& to, Range jobs) {
  const std::int64_t tile_rows = std::min<std::int64_t>(call.queries, 96);
  const std::int64_t pitch = tile_pitch<T>(call.keys);
  const RightMatrix<Operand> keys_across(call.key_width, call.keys, tile_rows);
  const RightMatrix<Operand> values_across(call.value_width, call.keys, tile_rows);
  const RightMatrix<Operand> keys_down(call.keys, call.key_width, tile_rows);
  const SumOverQueries<T, Operand> sums(tile_rows, call.keys,
                                        std::max(call.key_width, call.value_width));
  const Scratch<T> scratch(2 * tile_rows * pitch);
  std::fill_n(scratch.data(), 2 * tile_rows * pitch, T{0});
  T* const weights = scratch.data();
  T* const scores = weights + tile_rows * pitch;  // Their gradient.
  const auto scale = static_cast<T>(call.scale);
  for (std::int64_t job = jobs.begin; job < jobs.end; ++job) {
    const std::int64_t part = job % to.parts;
    const std::int64_t head = job / to.parts % call.heads;
    const std::int64_t sample = job / to.parts / call.heads;
    const auto rows_from = [&](const HeadMatrices& matrices, std::int64_t row) {
      return Tile<T>{head_row<T>(matrices, sample, head, row), matrices.row_step};
    };
    keys_across.pack({rows_from(call.key, 0).data, 1, call.key.row_step});
    keys_down.pack({rows_from(call.key, 0).data, call.key.row_step, 1});
    values_across.pack({rows_from(call.value, 0).data, 1, call.value.row_step});
    const std::int64_t key_place = (part * call.samples + sample) * call.keys * call.heads + head;
    const Range queries = share(call.queries, part, to.parts);
    const std::int64_t tiles = ceil_div(queries.size(), tile_rows);
    for (std::int64_t index = 0; index < tiles; ++index) {
      const Range tile = share(queries.size(), index, tiles);
      const std::int64_t first = queries.begin + tile.begin;
      const std::int64_t rows = tile.size();
      const Tile<T> query = rows_from(call.query, first);
      const Tile<T> given = rows_from(to.output, first);
      keys_across.multiply(rows, {query.data, query.pitch, 1}, weights, pitch);
      values_across.multiply(rows, {given.data, given.pitch, 1}, scores, pitch);
      for (std::int64_t row = 0; row < rows; ++row) {
        weigh_keys(weights + row * pitch, call.keys, scale,
                   call.bias.values != nullptr ? rows_from(call.bias, first + row).data : nullptr);
        const std::int64_t place = (sample * call.heads + head) * call.queries + first + row;
        back_through_weights(
            weights + row * pitch, scores + row * pitch, call.keys, scale,
            to.scores != nullptr ? static_cast<T*>(to.scores) + place * call.keys : nullptr);
      }
      if (to.query != nullptr) {
        const std::int64_t place = (sample * call.queries + first) * call.heads + head;
        keys_down.multiply(rows, {scores, pitch, 1},
                           static_cast<T*>(to.query) + place * call.key_width,
                           call.heads * call.key_width);
      }
      const auto add_to = [&](void* sum, const T* left, Tile<T> right, std::int64_t width) {
        if (sum == nullptr) return;
        sums.add({left, pitch}, right, rows, width, static_cast<T*>(sum) + key_place * width,
                 call.heads * width, index > 0);
      };
      add_to(to.key, scores, query, call.key_width);
      add_to(to.value, weights, given, call.value_width);
    }
  }
}

template <typename T>
void attend_share_backward(const Attention& call, const AttentionGradients& to, Range jobs) {
  if constexpr (LINNET_HAS_INT16 && std::is_same_v<T, float>) {
    if (takes_int16(call)) return attend_jobs_backward<T, Int16Pair>(call, to, jobs);
  }
  attend_jobs_backward<T, T>(call, to, jobs);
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

void attend_backward(const Attention& attention, const AttentionGradients& gradients) {
  with_floating(attention.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH_BACKWARD(attend_share_backward<T>);
    parallel_for(attention.samples * attention.heads * gradients.parts,
                 2 * kElementGrain * gradients.parts /
                     (attention.queries * attention.keys * attention.key_width),
                 [&](Range jobs) { run(attention, gradients, jobs); });
  });
}

void link_attention_backward() { LINNET_LINK_BACKWARD(attend_share_backward); }

void link_attention_int16() { LINNET_LINK_INT16(attend_int16_share<float>); }

}  // namespace linnet::kernels
#endif
