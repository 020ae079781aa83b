// Winograd's F(2x2, 3x3), as in Lavin and Gray (2015): a 2x2 block of outputs takes 16 products for
// each pair of channels, not 36. Its constants are 1 and 1/2, so it rounds as little as the others.
#include <array>
#include <optional>

#include "core/src/dispatch.h"
#include "ops/src/kernels/conv.h"
#include "ops/src/kernels/packed_weight.h"
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/conv_winograd.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/gemm-inl.h"
#include "ops/src/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

inline constexpr int kPoints = 16;

// The transforms along one axis. The weight's gradient takes the transposes of the last two.
template <typename T>
struct Transforms {
  using V = Vec<T>;

  static HWY_INLINE std::array<V, 4> window(const std::array<V, 4>& d) {
    return {hn::Sub(d[0], d[2]), hn::Add(d[1], d[2]), hn::Sub(d[2], d[1]), hn::Sub(d[3], d[1])};
  }
  static HWY_INLINE std::array<V, 4> weight(const std::array<V, 3>& g) {
    const V ends = hn::Add(g[0], g[2]);
    return {g[0], half(hn::Add(ends, g[1])), half(hn::Sub(ends, g[1])), g[2]};
  }
  static HWY_INLINE std::array<V, 2> product(const std::array<V, 4>& m) {
    return {hn::Add(m[0], hn::Add(m[1], m[2])), hn::Add(hn::Sub(m[1], m[2]), m[3])};
  }
  static HWY_INLINE std::array<V, 3> weight_transposed(const std::array<V, 4>& u) {
    const V middle = half(hn::Add(u[1], u[2]));
    return {hn::Add(u[0], middle), half(hn::Sub(u[1], u[2])), hn::Add(u[3], middle)};
  }
  static HWY_INLINE std::array<V, 4> product_transposed(const std::array<V, 2>& q) {
    return {q[0], hn::Add(q[0], q[1]), hn::Sub(q[0], q[1]), q[1]};
  }
  static HWY_INLINE V half(V value) { return hn::Mul(value, splat<T>(0.5)); }
};

/// A small square of vectors.
template <typename T>
struct Square {
  T* data;
  std::int64_t y_step;
  std::int64_t x_step;
};

/// Applies a transform along both axes, to each vector of `count` adjacent values.
template <int kIn, int kOut, auto kTransform, typename T>
HWY_FLATTEN void transform_squares(Square<const T> from, Square<T> to, std::int64_t count) {
  for (std::int64_t c = 0; c < count; c += kLanes<T>) {
    // Without `= {}`, GCC for NEON calls an array constructor that is built for another target.
    std::array<Vec<T>, kIn> columns[kOut] = {};
    LINNET_UNROLL for (int y = 0; y < kIn; ++y) {
      std::array<Vec<T>, kIn> line = {};
      LINNET_UNROLL for (int x = 0; x < kIn; ++x) {
        line[x] = load(from.data + y * from.y_step + x * from.x_step + c);
      }
      const auto result = kTransform(line);
      LINNET_UNROLL for (int x = 0; x < kOut; ++x) columns[x][y] = result[x];
    }
    LINNET_UNROLL for (int x = 0; x < kOut; ++x) {
      const auto result = kTransform(columns[x]);
      LINNET_UNROLL for (int y = 0; y < kOut; ++y) {
        store(result[y], to.data + y * to.y_step + x * to.x_step + c);
      }
    }
  }
}

/// A matrix for each of the 16 points.
template <typename T>
class PointMatrices {
 public:
  // The extra line keeps the points out of each other's cache sets.
  explicit PointMatrices(std::int64_t size)
      : step_(size > 0 ? size + Prefetcher::kLine / sizeof(T) : 0), values_(kPoints * step_) {}

  T* matrix(int point) const { return values_.data() + point * step_; }
  Square<T> square(std::int64_t at) const { return {values_.data() + at, 4 * step_, step_}; }
  Square<const T> const_square(std::int64_t at) const {
    return {values_.data() + at, 4 * step_, step_};
  }
  void clear() const { std::fill_n(values_.data(), kPoints * step_, T{0}); }

 private:
  std::int64_t step_;
  Scratch<T> values_;
};

/// One worker's share of the block rows: pairs of target lines, counted over all images.
template <typename T>
class WinogradWorker {
 public:
  WinogradWorker(const ConvPass& pass, const ConvCall& call, const PackedLayout& layout, int worker)
      : layout_(layout),
        y_(layout.sweep.y),
        x_(layout.sweep.x),
        blocks_(ceil_div(x_.output, 2)),
        block_rows_(share(pass.batch * ceil_div(y_.output, 2), worker, pass.workers)),
        source_pitch_(tile_pitch<T>(layout.sources)),
        target_pitch_(tile_pitch<T>(layout.targets)),
        source_line_((2 * blocks_ + 2) * source_pitch_),
        target_line_(2 * blocks_ * target_pitch_),
        source_(call.source, idle_),
        partner_(call.partner, idle_),
        lines_(4 * source_line_ + 4 * target_line_),
        windows_(layout.sweep.tile_rows * source_pitch_),
        targets_(layout.sweep.tile_rows * target_pitch_) {
    if (call.sink != nullptr) writer_.emplace(*call.sink, worker, idle_);
    std::fill_n(lines_.data(), 4 * source_line_ + 4 * target_line_, T{0});
  }

  void run(const PointMatrices<T>& weight, const PointMatrices<T>* gradient) {
    if (gradient != nullptr && block_rows_.size() == 0) gradient->clear();
    const std::int64_t tiles = ceil_div(block_rows_.size(), layout_.sweep.tile_rows / blocks_);
    for (std::int64_t index = 0; index < tiles; ++index) {
      const Range tile = share(block_rows_.size(), index, tiles);
      const std::int64_t first = block_rows_.begin + tile.begin;
      for (std::int64_t i = 0; i < tile.size(); ++i) {
        load_windows(first + i, i * blocks_);
        if (gradient != nullptr) load_partner(first + i, i * blocks_);
      }
      multiply(tile.size() * blocks_, weight, gradient, index > 0);
      for (std::int64_t i = 0; writer_ && i < tile.size(); ++i)
        store_product(first + i, i * blocks_);
    }
  }

 private:
  void multiply(std::int64_t rows, const PointMatrices<T>& weight, const PointMatrices<T>* gradient,
                bool accumulate) {
    const std::int64_t width = layout_.panel_width;
    const std::int64_t panel = layout_.sources * width;
    const std::int64_t weight_bytes = layout_.size() / 9 * sizeof(T);
    const std::int64_t products = (gradient != nullptr ? 1 : 0) + (writer_ ? 1 : 0);
    Prefetcher ahead;
    for (int point = 0; point < kPoints; ++point) {
      ahead.clear();
      if (writer_) ahead.add(weight.matrix((point + 1) % kPoints), weight_bytes);
      if (gradient != nullptr) ahead.add(gradient->matrix((point + 1) % kPoints), weight_bytes);
      ahead.spread_over(products * rows * layout_.sources * ceil_div(layout_.targets, kLanes<T>));
      const T* const windows = windows_.matrix(point);
      if (gradient != nullptr) {
        gemm<T>({layout_.sources, layout_.targets, rows}, {windows, 1, source_pitch_},
                {targets_.matrix(point), target_pitch_, width},
                {gradient->matrix(point), width, panel}, accumulate, ahead);
      }
      // The product takes the place of the partner, which has just been used.
      if (writer_) {
        gemm<T>({rows, layout_.targets, layout_.sources}, {windows, source_pitch_, 1},
                {weight.matrix(point), width, panel},
                {targets_.matrix(point), target_pitch_, width}, false, ahead);
      }
    }
  }

  void load_windows(std::int64_t block_row, std::int64_t tile_row) {
    const std::int64_t per_image = ceil_div(y_.output, 2);
    const std::int64_t first = std::max<std::int64_t>(-x_.pad, 0);
    const std::int64_t count = std::min(x_.input, 2 * blocks_ + 2 - x_.pad) - first;
    for (int i = 0; i < 4; ++i) {
      T* const to = lines_.data() + i * source_line_;
      const std::int64_t line = y_.position(block_row % per_image * 2, i);
      if (line < 0 || line >= y_.input) {
        std::fill_n(to, source_line_, T{0});
      } else if (count > 0) {
        source_.load({(block_row / per_image * y_.input + line) * x_.input + first, count},
                     {0, layout_.sources}, to + (first + x_.pad) * source_pitch_, source_pitch_);
      }
    }
    for (std::int64_t block = 0; block < blocks_; ++block) {
      transform_squares<4, 4, Transforms<T>::window, T>(
          {lines_.data() + 2 * block * source_pitch_, source_line_, source_pitch_},
          windows_.square((tile_row + block) * source_pitch_), layout_.sources);
    }
  }

  void load_partner(std::int64_t block_row, std::int64_t tile_row) {
    T* const lines = lines_.data() + 4 * source_line_;
    for (int i = 0; i < 2; ++i) {
      const Rows rows = target_rows(block_row, i);
      if (rows.count == 0) std::fill_n(lines + i * target_line_, target_line_, T{0});
      partner_.load(rows, {0, layout_.targets}, lines + i * target_line_, target_pitch_);
    }
    for (std::int64_t block = 0; block < blocks_; ++block) {
      transform_squares<2, 4, Transforms<T>::product_transposed, T>(
          {lines + 2 * block * target_pitch_, target_line_, target_pitch_},
          targets_.square((tile_row + block) * target_pitch_), layout_.targets);
    }
  }

  void store_product(std::int64_t block_row, std::int64_t tile_row) {
    T* const lines = lines_.data() + 4 * source_line_ + 2 * target_line_;
    for (std::int64_t block = 0; block < blocks_; ++block) {
      transform_squares<4, 2, Transforms<T>::product, T>(
          targets_.const_square((tile_row + block) * target_pitch_),
          {lines + 2 * block * target_pitch_, target_line_, target_pitch_}, layout_.targets);
    }
    for (int i = 0; i < 2; ++i) {
      const Rows rows = target_rows(block_row, i);
      if (rows.count > 0) writer_->store(rows, {lines + i * target_line_, target_pitch_});
    }
  }

  /// One of a block row's two lines; no rows if it lies below the image.
  Rows target_rows(std::int64_t block_row, int which) const {
    const std::int64_t per_image = ceil_div(y_.output, 2);
    const std::int64_t line = block_row % per_image * 2 + which;
    return {(block_row / per_image * y_.output + line) * x_.output,
            line < y_.output ? x_.output : 0};
  }

  const PackedLayout& layout_;
  const SweepAxis& y_;
  const SweepAxis& x_;
  std::int64_t blocks_;  // In one block row.
  Range block_rows_;
  std::int64_t source_pitch_;
  std::int64_t target_pitch_;
  std::int64_t source_line_;
  std::int64_t target_line_;
  Prefetcher idle_;
  Reader<T> source_;
  Reader<T> partner_;
  std::optional<Writer<T>> writer_;
  Scratch<T> lines_;  // Four of the source amid zeros, two of the partner, two of the product.
  PointMatrices<T> windows_;
  PointMatrices<T> targets_;
};

/// Calls `visit(offset in a packed weight's first tap, offset in a point's matrix, count)`.
template <typename Visit>
void for_each_weight_run(const PackedLayout& layout, const Visit& visit) {
  const std::int64_t width = layout.panel_width;
  parallel_for(layout.size() / 9 / width, kElementGrain / (kPoints * width), [&](Range rows) {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      visit(row / layout.sources * layout.panel_size() + row % layout.sources * width, row * width,
            width);
    }
  });
}

template <typename T>
void run_winograd(const ConvPass& pass, const ConvCall& call) {
  const PackedLayout layout = {pass.sweeps[0], 1, pass.source_channels, pass.target_channels,
                               panel_width<T>(pass.target_channels)};
  const PackedWeight<T> packed(layout, call, 1);
  const std::int64_t tap = layout.sources * layout.panel_width;
  const PointMatrices<T> weight(call.sink != nullptr ? layout.size() / 9 : 0);
  if (call.sink != nullptr) {
    for_each_weight_run(layout, [&](std::int64_t taps, std::int64_t points, std::int64_t count) {
      transform_squares<3, 4, Transforms<T>::weight, T>({packed.weight() + taps, 3 * tap, tap},
                                                        weight.square(points), count);
    });
  }
  std::vector<PointMatrices<T>> gradients;
  for (int worker = 0; call.weight_gradient != nullptr && worker < pass.workers; ++worker) {
    gradients.emplace_back(layout.size() / 9);
  }
  run_workers(pass.workers, [&](int worker) {
    WinogradWorker<T>(pass, call, layout, worker)
        .run(weight, gradients.empty() ? nullptr : &gradients[worker]);
  });
  if (gradients.empty()) return;
  for_each_weight_run(layout, [&](std::int64_t taps, std::int64_t points, std::int64_t count) {
    for (std::size_t worker = 1; worker < gradients.size(); ++worker) {
      for (int point = 0; point < kPoints; ++point) {
        T* const total = gradients[0].matrix(point) + points;
        const T* const part = gradients[worker].matrix(point) + points;
        for (std::int64_t i = 0; i < count; ++i) total[i] += part[i];
      }
    }
    transform_squares<4, 3, Transforms<T>::weight_transposed, T>(
        gradients[0].const_square(points), {packed.gradient(0) + taps, 3 * tap, tap}, count);
  });
  packed.unpack_gradient();
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void convolve_winograd(const ConvPass& pass, const ConvCall& call) {
  with_floating(call.source.dtype, [&]<typename T>() {
    LINNET_DISPATCH(run_winograd<T>)(pass, call);
  });
}

}  // namespace linnet::kernels
#endif
