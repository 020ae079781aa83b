#include "ops/kernels/pool/pooling.h"

#include <limits>

#include "core/internal/dispatch.h"
#include "core/internal/pool.h"
#include "ops/kernels/link/backward_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/pool/pooling.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

template <typename T>
void pool_lines(Range lines, const PoolGeometry& geometry, const Prologue& input, T* output,
                T* winners) {
  const auto& [y, x] = geometry.window;
  const std::int64_t channels = input.channels;
  const std::int64_t pitch = tile_pitch<T>(channels);
  Prefetcher idle;
  const Reader<T> reader(input, idle);
  const Scratch<T> scratch(
      reader.template is_tile_of<T>() ? 0 : std::min(y.taps, y.input) * x.input * pitch);
  for (std::int64_t line = lines.begin; line < lines.end; ++line) {
    const PoolCover down(y, line % y.output, geometry.kind);
    const Rows rows = {(line / y.output * y.input + down.inside.begin) * x.input,
                       down.inside.size() * x.input};
    const Tile<T> band = reader.view(rows, {0, channels}, scratch.data(), pitch);
    for (std::int64_t column = 0; column < x.output; ++column) {
      const PoolCover across(x, column, geometry.kind);
      const std::int64_t first_tap =
          (down.inside.begin - down.origin) * x.taps + across.inside.begin - across.origin;
      const bool is_max = geometry.kind == PoolKind::Max;
      for (std::int64_t c = 0; c < channels; c += kLanes<T>) {
        const FirstLanes<T> lanes(channels - c);
        Vec<T> result = splat<T>(is_max ? -std::numeric_limits<T>::infinity() : 0);
        Vec<T> winner = splat(static_cast<T>(first_tap));
        for (std::int64_t i = 0; i < down.inside.size(); ++i) {
          const T* const from = band.data + (i * x.input + across.inside.begin) * band.pitch + c;
          Vec<T> tap = splat(static_cast<T>(first_tap + i * x.taps));
          for (std::int64_t j = 0; j < across.inside.size(); ++j) {
            const Vec<T> value = lanes.load(from + j * band.pitch);
            if (!is_max) {
              result = hn::Add(result, value);
              continue;
            }
            const auto wins = hn::Or(hn::Gt(value, result), hn::IsNaN(value));
            result = hn::IfThenElse(wins, value, result);
            winner = hn::IfThenElse(wins, tap, winner);
            tap = hn::Add(tap, splat<T>(1));
          }
        }
        if (!is_max) result = hn::Div(result, splat(static_cast<T>(down.divisor * across.divisor)));
        const std::int64_t at = (line * x.output + column) * channels + c;
        lanes.store(result, output + at);
        if (winners != nullptr) lanes.store(winner, winners + at);
      }
    }
  }
}

/// Each line of the input collects from the windows that cover it, so workers never share a row.
template <typename T>
void unpool_lines(Range lines, const PoolGeometry& geometry, const Prologue& gradient,
                  const T* winners, Epilogue& epilogue, int worker) {
  const auto& [y, x] = geometry.window;
  const std::int64_t channels = gradient.channels;
  const std::int64_t pitch = tile_pitch<T>(channels);
  const Scratch<T> scratch((x.input + x.output) * pitch);
  T* const sums = scratch.data();
  Prefetcher idle;
  const Reader<T> reader(gradient, idle);
  Writer<T> writer(epilogue, worker, idle);
  for (std::int64_t line = lines.begin; line < lines.end; ++line) {
    std::fill_n(sums, x.input * pitch, T{0});
    const std::int64_t reach = line % y.input + y.pad;
    for (std::int64_t out = y.first_reaching(line % y.input, y.taps - 1);
         out < y.output && out * y.stride <= reach; ++out) {
      const PoolCover down(y, out, geometry.kind);
      const Rows rows = {(line / y.input * y.output + out) * x.output, x.output};
      const Tile<T> tile = reader.view(rows, {0, channels}, sums + x.input * pitch, pitch);
      for (std::int64_t column = 0; column < x.output; ++column) {
        const PoolCover across(x, column, geometry.kind);
        const Vec<T> first_tap = splat(static_cast<T>((reach - out * y.stride) * x.taps +
                                                      across.inside.begin - across.origin));
        const Vec<T> divisor = splat(static_cast<T>(down.divisor * across.divisor));
        for (std::int64_t c = 0; c < channels; c += kLanes<T>) {
          const FirstLanes<T> lanes(channels - c);
          Vec<T> g = lanes.load(tile.data + column * tile.pitch + c);
          Vec<T> winner = first_tap;
          if (winners != nullptr) {
            winner = lanes.load(winners + (rows.first + column) * channels + c);
          } else {
            g = hn::Div(g, divisor);
          }
          Vec<T> tap = first_tap;
          for (std::int64_t at = across.inside.begin; at < across.inside.end; ++at) {
            T* const sum = sums + at * pitch + c;
            const Vec<T> part = winners != nullptr ? hn::IfThenElseZero(hn::Eq(winner, tap), g) : g;
            store(hn::Add(load(sum), part), sum);
            tap = hn::Add(tap, splat<T>(1));
          }
        }
      }
    }
    writer.store({line * x.input, x.input}, {sums, pitch});
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void pool_forward(const PoolGeometry& geometry, const Prologue& input, void* output,
                  void* winners) {
  if (input.channels == 0) return;
  const std::int64_t grain = kElementGrain / (geometry.window.x.input * input.channels);
  with_floating(input.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(pool_lines<T>);
    parallel_for(geometry.batch * geometry.window.y.output, grain, [&](Range lines) {
      run(lines, geometry, input, static_cast<T*>(output), static_cast<T*>(winners));
    });
  });
}

void pool_backward(const PoolGeometry& geometry, const Prologue& gradient, const void* winners,
                   Epilogue& epilogue) {
  if (gradient.channels == 0) return;
  const std::int64_t lines = geometry.batch * geometry.window.y.input;
  const int workers =
      worker_count(lines, kElementGrain / (geometry.window.x.input * gradient.channels));
  epilogue.expect_workers(workers);
  with_floating(gradient.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH_BACKWARD(unpool_lines<T>);
    run_workers(workers, [&](int worker) {
      run(share(lines, worker, workers), geometry, gradient, static_cast<const T*>(winners),
          epilogue, worker);
    });
  });
}

void link_pool_backward() { LINNET_LINK_BACKWARD(unpool_lines); }

}  // namespace linnet::kernels
#endif
