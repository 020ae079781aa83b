#include "ops/kernels/conv/packed_weight.h"

#include <algorithm>
#include <type_traits>

#include "core/internal/transpose.h"

namespace linnet::kernels {
namespace {

// Source channels in a block: few enough that transposing one stays in the L1 cache.
constexpr std::int64_t kBlockSources = 16;

/// Part of one panel. Its rows are sources of one tap or, with a single source, a line of taps.
struct Block {
  std::int64_t packed;  // Offsets of its first element.
  std::int64_t plain;
  std::int64_t rows;
  std::int64_t plain_row_step;
  std::int64_t targets;
};

/// `passes` is how often a visit goes over its block.
template <typename Visit>
void for_each_block(const PackedLayout& layout, const WeightSteps& steps, int passes,
                    const Visit& visit) {
  const ConvPhase& phase = layout.phase;
  const std::int64_t panels = ceil_div(layout.targets, layout.panel_width);
  const std::int64_t blocks = ceil_div(layout.sources, kBlockSources);
  const std::int64_t jobs = layout.groups * panels * blocks;
  const std::int64_t grain =
      kElementGrain * jobs / std::max<std::int64_t>(passes * layout.size(), 1);
  const bool rows_are_taps = layout.sources == 1;
  const std::int64_t taps_in_block = rows_are_taps ? phase.x.taps : 1;
  parallel_for(jobs, grain, [&](Range range) {
    for (std::int64_t job = range.begin; job < range.end; ++job) {
      const std::int64_t panel = job / blocks;  // Counted over all groups.
      const std::int64_t source = job % blocks * kBlockSources;
      const std::int64_t target = panel % panels * layout.panel_width;
      Block block = {panel * layout.panel_size() + source * layout.panel_width, 0,
                     taps_in_block * std::min(kBlockSources, layout.sources - source),
                     rows_are_taps ? phase.x.tap_step * steps.x : steps.source,
                     std::min(layout.panel_width, layout.targets - target)};
      const std::int64_t origin =
          panel / panels * steps.group + source * steps.source + target * steps.target;
      for (std::int64_t y = 0; y < phase.y.taps; ++y) {
        for (std::int64_t x = 0; x < phase.x.taps; x += taps_in_block) {
          block.plain = origin + (phase.y.first_tap + y * phase.y.tap_step) * steps.y +
                        (phase.x.first_tap + x * phase.x.tap_step) * steps.x;
          visit(block);
          block.packed += taps_in_block * layout.sources * layout.panel_width;
        }
      }
    }
  });
}

/// A block as a matrix, whose columns are targets.
template <typename T>
struct Matrix {
  T* data;
  std::int64_t row_step;
  std::int64_t column_step;

  T* at(std::int64_t row, std::int64_t column) const {
    return data + row * row_step + column * column_step;
  }
  Matrix transposed() const { return {data, column_step, row_step}; }
};

template <typename T>
void copy_matrix(std::int64_t rows, std::int64_t columns, Matrix<const T> from, Matrix<T> to) {
  if (to.column_step != 1 && to.row_step == 1 && rows > 1) {
    std::swap(rows, columns);
    from = from.transposed();
    to = to.transposed();
  }
  std::int64_t row = 0;
  if constexpr (std::is_same_v<T, float>) {
    const bool has_squares = to.column_step == 1 && from.row_step == 1 && columns >= 4;
    for (; has_squares && row + 4 <= rows; row += 4) {
      for (std::int64_t next = 0; next < columns; next += 4) {
        const std::int64_t column =
            std::min(next, columns - 4);  // The last square may overlap another.
        transpose_square(from.at(row, column), from.column_step, to.at(row, column), to.row_step);
      }
    }
  }
  for (; row < rows; ++row) {
    if (from.column_step == 1 && to.column_step == 1) {
      std::copy_n(from.at(row, 0), columns, to.at(row, 0));
    } else {
      for (std::int64_t column = 0; column < columns; ++column)
        *to.at(row, column) = *from.at(row, column);
    }
  }
}

}  // namespace

template <typename T>
PackedWeight<T>::PackedWeight(const PackedLayout& layout, const ConvCall& call, int workers)
    : layout_(layout),
      call_(call),
      workers_(workers),
      gradient_pitch_(call.weight_gradient != nullptr ? round_up(layout.size(), 16) + 16 : 0),
      weight_(call.epilogue != nullptr ? layout.size() : 0),
      gradients_(workers * gradient_pitch_) {
  if (call.epilogue == nullptr) return;
  T* const packed = weight_.data();
  const T* const plain = static_cast<const T*>(call.weight);
  const std::int64_t width = layout.panel_width;
  for_each_block(layout, call.steps, 2, [&](const Block& block) {
    if (block.targets < width) std::fill_n(packed + block.packed, block.rows * width, T{0});
    copy_matrix<T>(block.rows, block.targets,
                   {plain + block.plain, block.plain_row_step, call.steps.target},
                   {packed + block.packed, width, 1});
  });
}

template <typename T>
void PackedWeight<T>::clear_gradient(int worker) const {
  std::fill_n(gradient(worker), gradient_pitch_, T{0});
}

template <typename T>
void PackedWeight<T>::unpack_gradient() const {
  if (call_.weight_gradient == nullptr) return;
  T* const total = gradient(0);
  T* const plain = static_cast<T*>(call_.weight_gradient);
  const std::int64_t width = layout_.panel_width;
  for_each_block(layout_, call_.steps, workers_ + 1, [&](const Block& block) {
    const std::int64_t end = block.packed + block.rows * width;
    for (int worker = 1; worker < workers_; ++worker) {
      const T* const part = gradient(worker);
      for (std::int64_t i = block.packed; i < end; ++i) total[i] += part[i];
    }
    copy_matrix<T>(block.rows, block.targets, {total + block.packed, width, 1},
                   {plain + block.plain, block.plain_row_step, call_.steps.target});
  });
}

template class PackedWeight<float>;
template class PackedWeight<double>;

}  // namespace linnet::kernels
