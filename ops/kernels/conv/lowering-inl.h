// Turns the windows of one tile into the rows of a matrix, [tap y][tap x][channel] wide.
#if defined(LINNET_LOWERING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_LOWERING_INL_H
#undef LINNET_LOWERING_INL_H
#else
#define LINNET_LOWERING_INL_H
#endif

#include <algorithm>

#include "core/internal/pool.h"
#include "ops/kernels/conv/conv.h"
#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// The part of a tile that lies in one line of a phase's outputs.
struct Segment {
  std::int64_t image;
  std::int64_t line;
  Range columns;
  std::int64_t tile_row;
};

template <typename Visit>
void for_each_segment(const ConvPhase& phase, Range rows, const Visit& visit) {
  const std::int64_t line = rows.begin / phase.x.output;
  Segment segment = {
      line / phase.y.output, line % phase.y.output, {rows.begin % phase.x.output}, 0};
  while (segment.tile_row < rows.size()) {
    segment.columns.end =
        std::min(phase.x.output, segment.columns.begin + rows.size() - segment.tile_row);
    visit(segment);
    segment.tile_row += segment.columns.size();
    segment.columns.begin = 0;
    if (++segment.line == phase.y.output) {
      segment.line = 0;
      ++segment.image;
    }
  }
}

/// Its tiles hold T, and its reader computes in `Wide`.
template <typename T, typename Wide = T>
class Lowerer {
 public:
  /// `channels` is the width of one group, and `rows` the most in a tile.
  Lowerer(const ConvPhase& phase, const Reader<Wide>& source, std::int64_t channels,
          std::int64_t rows)
      : phase_(phase),
        source_(source),
        channels_(channels),
        pitch_(tile_pitch<T>(phase.taps() * channels + (spills() ? kLanes<Wide> - 1 : 0))),
        scratch_(phase.lowering == Lowering::Overlapping
                     ? ((rows - 1) * phase.y.stride + phase.y.taps) * channels
                     : rows * pitch_) {
    for (std::int64_t tap = 0; tap < phase.x.taps; ++tap) {
      inside_.push_back(phase.x.outputs_inside(tap));
    }
    // A product of pairs reads one value past an odd row.
    const std::int64_t depth = phase.taps() * channels;
    if (sizeof(T) < sizeof(Wide) && depth % 2 == 1) clear(scratch_.data() + depth, rows, 1);
  }

  Tile<T> lower(Range rows, std::int64_t group) const {
    const Range channels = {group * channels_, (group + 1) * channels_};
    if (phase_.lowering == Lowering::Identity) {
      return source_.view({rows.begin, rows.size()}, channels, scratch_.data(), pitch_);
    }
    if (phase_.lowering == Lowering::Overlapping) return overlapping(rows);
    for_each_segment(phase_, rows,
                     [&](const Segment& segment) { copy_patches(segment, channels); });
    return {scratch_.data(), pitch_};
  }

  /// About the rows of the source that `rows` reads and the rows before it did not.
  Range new_source_rows(Range rows, std::int64_t batch) const {
    if (phase_.lowering == Lowering::Identity) return rows;
    const PhaseAxis& y = phase_.y;
    const PhaseAxis& x = phase_.x;
    const auto reached_by = [&](std::int64_t row) {
      const std::int64_t line = row / x.output;
      const std::int64_t source_line =
          line / y.output * y.input + y.position(line % y.output, y.taps - 1);
      const std::int64_t part = row % x.output * x.input * y.stride / x.output;
      return std::clamp<std::int64_t>(source_line * x.input + part, 0, batch * y.input * x.input);
    };
    return {reached_by(rows.begin), reached_by(rows.end)};
  }

 private:
  Tile<T> overlapping(Range rows) const {
    const PhaseAxis& y = phase_.y;
    const std::int64_t origin = rows.begin / y.output * y.input;
    const std::int64_t first = y.position(rows.begin % y.output, 0);
    const std::int64_t lines = (rows.size() - 1) * y.stride + y.taps;
    const std::int64_t above = std::clamp<std::int64_t>(-first, 0, lines);
    const std::int64_t inside = std::clamp<std::int64_t>(y.input - first - above, 0, lines - above);
    const std::int64_t pitch = y.stride * channels_;
    if (inside == lines && source_.template is_tile_of<T>())
      return {source_.template row<T>(origin + first), pitch};
    T* const band = scratch_.data();
    std::fill_n(band, above * channels_, T{0});
    source_.load({origin + first + above, inside}, {0, channels_}, band + above * channels_,
                 channels_);
    std::fill(band + (above + inside) * channels_, band + lines * channels_, T{0});
    return {band, pitch};
  }

  /// Some outputs of one line, and one line of their windows.
  struct WindowLine {
    Range columns;
    std::int64_t source_row;  // The source row of the line's first pixel.
    T* patches;               // Where the first column's patch goes.
  };

  WindowLine part_of(const WindowLine& line, Range columns) const {
    return {columns, line.source_row, line.patches + (columns.begin - line.columns.begin) * pitch_};
  }

  Rows source_rows(const WindowLine& line, std::int64_t tap) const {
    return {line.source_row + phase_.x.position(line.columns.begin, tap), line.columns.size(),
            phase_.x.stride};
  }

  void copy_patches(const Segment& segment, Range channels) const {
    const PhaseAxis& y = phase_.y;
    const PhaseAxis& x = phase_.x;
    if (x.taps == 0) return;
    const Range all = segment.columns;
    // Where all taps of a line are neighbours in memory, they are copied as one wide row.
    const bool has_runs = source_.is_plain() && x.dilation == 1 && channels_ == source_.channels();
    const Range whole = within(all, within(inside_.front(), inside_.back()));
    for (std::int64_t tap_y = 0; tap_y < y.taps; ++tap_y) {
      const std::int64_t down = y.position(segment.line, tap_y);
      const WindowLine line = {
          all, (segment.image * y.input + down) * x.input,
          scratch_.data() + segment.tile_row * pitch_ + tap_y * x.taps * channels_};
      if (down < 0 || down >= y.input) {
        clear(line.patches, all.size(), x.taps * channels_);
      } else if (has_runs) {
        copy_cut_runs(part_of(line, {all.begin, whole.begin}));
        if (whole.size() > 0) copy_runs(part_of(line, whole));
        copy_cut_runs(part_of(line, {whole.end, all.end}));
      } else {
        copy_each_tap(line, channels);
      }
    }
  }

  void copy_each_tap(const WindowLine& line, Range channels) const {
    const Range all = line.columns;
    for (std::int64_t tap = 0; tap < phase_.x.taps; ++tap) {
      const WindowLine inside = part_of(line, within(all, inside_[tap]));
      T* const to = inside.patches + tap * channels_;
      const std::int64_t count = inside.columns.size();
      clear(line.patches + tap * channels_, inside.columns.begin - all.begin, channels_);
      if (count > 0) source_.load(source_rows(inside, tap), channels, to, pitch_);
      clear(to + count * pitch_, all.end - inside.columns.end, channels_);
    }
  }

  /// For windows that reach into the padding.
  void copy_cut_runs(const WindowLine& line) const {
    const PhaseAxis& x = phase_.x;
    T* to = line.patches;
    for (std::int64_t column = line.columns.begin; column < line.columns.end; ++column) {
      const std::int64_t left = x.position(column, 0);
      const Range taps = within({0, x.taps}, {-left, x.input - left});
      std::fill_n(to, taps.begin * channels_, T{0});
      source_.load({line.source_row + left + taps.begin, 1}, {0, taps.size() * channels_},
                   to + taps.begin * channels_, pitch_);
      std::fill(to + taps.end * channels_, to + x.taps * channels_, T{0});
      to += pitch_;
    }
  }

  /// Whether runs are copied in whole vectors, which is far quicker than masking before AVX-512.
  /// What spills lands on the next line's taps, which are written later, or past the last.
  bool spills() const {
    return !LINNET_HAS_AVX512 && std::is_same_v<T, Wide> && source_.template is_tile_of<T>() &&
           phase_.x.taps * channels_ % kLanes<Wide> != 0;
  }

  void copy_runs(const WindowLine& line) const {
    const Rows rows = source_rows(line, 0);
    T* to = line.patches;
    const std::int64_t run = phase_.x.taps * channels_;
    if constexpr (std::is_same_v<T, Wide>) {
      if (spills()) {
        const std::int64_t whole = run / kLanes<T> * kLanes<T>;
        const std::int64_t step = rows.step * channels_;
        const std::int64_t pitch = pitch_;
        const FirstLanes<T> rest(run - whole);
        const T* from = source_.template row<T>(rows.first);
        for (std::int64_t row = 0; row < rows.count; ++row, from += step, to += pitch) {
          for (std::int64_t i = 0; i < whole; i += kLanes<T>) store(load(from + i), to + i);
          store(rest.load(from + whole), to + whole);
        }
        return;
      }
    }
    source_.load(rows, {0, run}, to, pitch_);
  }

  void clear(T* to, std::int64_t rows, std::int64_t columns) const {
    for (std::int64_t row = 0; row < rows; ++row) std::fill_n(to + row * pitch_, columns, T{0});
  }

  /// The part of `outer` that is in `inner`; an empty part still lies in `outer`.
  static Range within(Range outer, Range inner) {
    const std::int64_t begin = std::clamp(inner.begin, outer.begin, outer.end);
    return {begin, std::clamp(inner.end, begin, outer.end)};
  }

  const ConvPhase& phase_;
  const Reader<Wide>& source_;
  std::int64_t channels_;
  std::int64_t pitch_;
  Scratch<T> scratch_;
  std::vector<Range> inside_;  // For each tap along x, the columns at which it misses the padding.
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
