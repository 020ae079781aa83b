// One worker of Winograd's algorithm, which transforms and multiplies a tile at a time.
#if defined(LINNET_WINOGRAD_WORKER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_WINOGRAD_WORKER_INL_H
#undef LINNET_WINOGRAD_WORKER_INL_H
#else
#define LINNET_WINOGRAD_WORKER_INL_H
#endif

#include <optional>

#include "ops/kernels/conv/packed_weight.h"
#include "ops/kernels/conv/winograd_transforms-inl.h"
#include "ops/kernels/elementwise/activation-inl.h"
#include "ops/kernels/gemm/operands-inl.h"
#include "ops/kernels/link/backward_only.h"
#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// A matrix for each point of a square.
template <typename T>
class PointMatrices {
 public:
  // The extra line keeps the points out of each other's cache sets.
  PointMatrices(std::int64_t side, std::int64_t size)
      : side_(side),
        step_(size > 0 ? size + Prefetcher::kLine / sizeof(T) : 0),
        values_(side * side * step_) {}

  std::int64_t side() const { return side_; }
  T* matrix(std::int64_t point) const { return values_.data() + point * step_; }
  /// Views the matrices as weights. There are none if their size is 0.
  PanelledMatrices<T> as_weights(const PackedLayout& layout) const {
    return {values_.data(),    step_ > 0 ? side_ * side_ : 0, step_, layout.sources, layout.targets,
            layout.panel_width};
  }
  Square<T> square(std::int64_t at) const { return {values_.data() + at, side_ * step_, step_}; }
  Square<const T> const_square(std::int64_t at) const {
    return {values_.data() + at, side_ * step_, step_};
  }

 private:
  std::int64_t side_;
  std::int64_t step_;
  Scratch<T> values_;
};

/// Takes a block of the partner, of 2x2 or 4x4, to the points at which it meets the windows.
template <typename T>
void transform_partner(int block, const Square<const T>& from, const Square<T>& to,
                       std::int64_t count) {
  if (block == 2)
    return transform_squares<2, 4, Transforms<T, 2>::product_transposed, T>(from, to, count);
  transform_squares<4, 6, Transforms<T, 4>::product_transposed, T>(from, to, count);
}

/// One worker's share of the target channels, and of the block rows: runs of kBlock target lines,
/// counted over all images.
template <typename T, int kBlock, typename Operand = T>
class WinogradWorker {
 public:
  WinogradWorker(const ConvCall& call, const PackedLayout& layout, std::int64_t batch,
                 WorkSplit split, int worker, Activation activation = {})
      : layout_(layout),
        activation_(activation),
        y_(layout.phase.y),
        x_(layout.phase.x),
        blocks_(ceil_div(x_.output, kBlock)),
        block_rows_(split.rows.share(batch * ceil_div(y_.output, kBlock), split.row_part(worker))),
        columns_(layout.columns_of(split, worker)),
        tile_lines_(std::clamp<std::int64_t>(
            block_rows_.size(), 1,
            ceil_div(layout.sources * columns_.size() > 128 * 128 ? 128 : 96, blocks_))),
        source_pitch_(tile_pitch<T>(layout.sources)),
        target_pitch_(tile_pitch<T>(columns_.size())),
        source_line_((kBlock * blocks_ + 2) * source_pitch_),
        target_line_(kBlock * blocks_ * target_pitch_),
        source_(call.source, idle_),
        partner_(call.partner, idle_),
        lines_(kSide * source_line_ + 2 * kBlock * target_line_),
        windows_(kSide, tile_lines_ * blocks_ * source_pitch_),
        targets_(kSide, tile_lines_ * blocks_ * target_pitch_),
        window_lanes_(call.epilogue != nullptr ? tile_lines_ * blocks_ : 0, layout.sources),
        transposed_windows_(call.weight_gradient != nullptr ? tile_lines_ * blocks_ : 0,
                            layout.sources),
        partner_lanes_(call.weight_gradient != nullptr ? tile_lines_ * blocks_ : 0,
                       layout.panel_width) {
    if (call.epilogue != nullptr) writer_.emplace(*call.epilogue, worker, idle_, columns_);
    std::fill_n(lines_.data(), kSide * source_line_ + 2 * kBlock * target_line_, T{0});
  }

  void run(const LaneWeight<Operand>& weight, const PointMatrices<T>* gradient) {
    // Even with no rows there is a tile, which clears the gradient.
    const std::int64_t tiles = std::max<std::int64_t>(ceil_div(block_rows_.size(), tile_lines_), 1);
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
  using Transform = Transforms<T, kBlock>;
  static constexpr int kSide = kBlock + 2;
  static constexpr int kPoints = kSide * kSide;

  void multiply(std::int64_t rows, const LaneWeight<Operand>& weight,
                const PointMatrices<T>* gradient, bool accumulate) {
    const std::int64_t width = layout_.panel_width;
    const std::int64_t depth = layout_.sources;
    const std::int64_t depth_in_lanes = ceil_div(depth, kPerLane<Operand>);
    const std::int64_t weight_bytes = round_up(columns_.size(), width) * depth * sizeof(T);
    const std::int64_t products = (gradient != nullptr ? 1 : 0) + (writer_ ? 1 : 0);
    Prefetcher ahead;
    for (int point = 0; point < kPoints; ++point) {
      const int next = (point + 1) % kPoints;
      ahead.clear();
      ahead.add(windows_.matrix(next), rows * source_pitch_ * sizeof(T));
      ahead.add(targets_.matrix(next), rows * target_pitch_ * sizeof(T));
      if (writer_) ahead.add(weight.panels(next, columns_.begin).data, weight_bytes);
      if (gradient != nullptr)
        ahead.add(gradient->matrix(next) + columns_.begin * depth, weight_bytes);
      ahead.spread_over(products * rows * depth_in_lanes * ceil_div(columns_.size(), kLanes<T>));
      const Tile<T> windows = {windows_.matrix(point), source_pitch_};
      const Strided<Operand> along =
          writer_ ? window_lanes_.of(windows, rows, weight, point) : Strided<Operand>();
      const Strided<Operand> down =
          gradient != nullptr ? transposed_windows_.of(windows, rows, depth) : Strided<Operand>();
      for (std::int64_t column = columns_.begin; column < columns_.end; column += width) {
        const std::int64_t count = std::min(width, columns_.end - column);
        T* const targets = targets_.matrix(point) + column - columns_.begin;
        if (gradient != nullptr) {
          gemm<Operand>({depth, count, ceil_div(rows, kPerLane<Operand>)}, down,
                        partner_lanes_.of({targets, target_pitch_}, rows, count),
                        {gradient->matrix(point) + column * depth, width, 0}, accumulate, ahead);
        }
        // The product takes the place of the partner, which has just been used.
        if (writer_) {
          gemm<Operand>({rows, count, depth_in_lanes}, along, weight.panels(point, column),
                        {targets, target_pitch_, 0}, false, ahead);
        }
      }
    }
  }

  void load_windows(std::int64_t block_row, std::int64_t tile_row) {
    const std::int64_t per_image = ceil_div(y_.output, kBlock);
    const std::int64_t first = std::max<std::int64_t>(-x_.pad, 0);
    const std::int64_t count = std::min(x_.input, kBlock * blocks_ + 2 - x_.pad) - first;
    for (int i = 0; i < kSide; ++i) {
      T* const to = lines_.data() + i * source_line_;
      const std::int64_t line = y_.position(block_row % per_image * kBlock, i);
      if (line < 0 || line >= y_.input) {
        std::fill_n(to, source_line_, T{0});
      } else if (count > 0) {
        source_.load({(block_row / per_image * y_.input + line) * x_.input + first, count},
                     {0, layout_.sources}, to + (first + x_.pad) * source_pitch_, source_pitch_);
      }
    }
    for (std::int64_t block = 0; block < blocks_; ++block) {
      transform_squares<kSide, kSide, Transform::window, T>(
          {lines_.data() + kBlock * block * source_pitch_, source_line_, source_pitch_},
          windows_.square((tile_row + block) * source_pitch_), layout_.sources);
    }
  }

  void load_partner(std::int64_t block_row, std::int64_t tile_row) {
    T* const lines = lines_.data() + kSide * source_line_;
    for (int i = 0; i < kBlock; ++i) {
      const Rows rows = target_rows(block_row, i);
      if (rows.count == 0) std::fill_n(lines + i * target_line_, target_line_, T{0});
      partner_.load(rows, columns_, lines + i * target_line_, target_pitch_);
    }
    for (std::int64_t block = 0; block < blocks_; ++block) {
      backward_only<&transform_partner<T>>()(
          kBlock, {lines + kBlock * block * target_pitch_, target_line_, target_pitch_},
          targets_.square((tile_row + block) * target_pitch_), columns_.size());
    }
  }

  void store_product(std::int64_t block_row, std::int64_t tile_row) {
    T* const lines = lines_.data() + kSide * source_line_ + kBlock * target_line_;
    for (std::int64_t block = 0; block < blocks_; ++block) {
      transform_squares<kSide, kBlock, Transform::product, T>(
          targets_.const_square((tile_row + block) * target_pitch_),
          {lines + kBlock * block * target_pitch_, target_line_, target_pitch_}, columns_.size());
    }
    for (int i = 0; i < kBlock; ++i) {
      const Rows rows = target_rows(block_row, i);
      if (rows.count == 0) continue;
      writer_->store(rows, {lines + i * target_line_, target_pitch_});
      if (activation_.is_identity()) continue;
      T* const stored = writer_->row(rows.first);
      activate_run<T>(activation_, rows.count * layout_.targets, stored, nullptr, stored);
    }
  }

  /// One of a block row's lines; no rows if it lies below the image.
  Rows target_rows(std::int64_t block_row, int which) const {
    const std::int64_t per_image = ceil_div(y_.output, kBlock);
    const std::int64_t line = block_row % per_image * kBlock + which;
    return {(block_row / per_image * y_.output + line) * x_.output,
            line < y_.output ? x_.output : 0};
  }

  const PackedLayout& layout_;
  Activation activation_;  // Only for a worker that has every channel.
  const PhaseAxis& y_;
  const PhaseAxis& x_;
  std::int64_t blocks_;  // In one block row.
  Range block_rows_;
  Range columns_;
  std::int64_t tile_lines_;  // Block rows. A large weight needs a tall tile.
  std::int64_t source_pitch_;
  std::int64_t target_pitch_;
  std::int64_t source_line_;
  std::int64_t target_line_;
  Prefetcher idle_;
  Reader<T> source_;
  Reader<T> partner_;
  std::optional<Writer<T>> writer_;
  Scratch<T> lines_;  // Holds the padded source, then the partner, then the product.
  PointMatrices<T> windows_;
  PointMatrices<T> targets_;
  LaneRows<Operand> window_lanes_;
  TransposedTile<Operand> transposed_windows_;
  LaneTile<Operand> partner_lanes_;
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
