// How the depthwise kernel reads: a band of rows, one strip of channels at a time.
#if defined(LINNET_STRIP_READER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_STRIP_READER_INL_H
#undef LINNET_STRIP_READER_INL_H
#else
#define LINNET_STRIP_READER_INL_H
#endif

#include "ops/kernels/gemm/gemm-inl.h"
#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

/// A Reader that also takes a source with `factors`, which it multiplies out strip by strip.
template <typename T>
class StripReader {
 public:
  /// `rows` is the most in a band.
  StripReader(const Prologue& source, std::int64_t rows, bool keeps_products,
              Prefetcher& prefetcher)
      : source_(source),
        factors_(source.factors.get()),
        prefetcher_(prefetcher),
        stored_(factors_ != nullptr ? factors_->rows : source, prefetcher),
        depth_(factors_ != nullptr ? stored_.channels() : 0),
        folds_(std::is_same_v<T, float> && factors_ != nullptr && !keeps_products &&
               source.activation.only_clamps()),
        left_rows_(factors_ != nullptr ? rows * tile_pitch<T>(depth_) : 0),
        folded_weight_(folds_ ? (depth_ + 1) * factors_->pitch : 0),
        products_(factors_ != nullptr && !folds_ ? rows * kStrip : 0),
        strip_{.channels = kStrip,
               .values = products_.data(),
               .constants = source.constants != nullptr ? constants_ : nullptr,
               .activation = source.activation} {
    if (folds_) fold();
  }

  void prefetch(Range rows) const { stored_.prefetch(rows); }
  /// For the Prefetcher: what it takes to multiply out one row of a strip.
  std::int64_t product_cycles() const { return depth_ * kStripVectors<T>; }

  void begin_band(Range rows) {
    rows_ = rows;
    if (factors_ == nullptr || rows.size() == 0) return;
    left_ = stored_.view({rows.begin, rows.size()}, {0, depth_}, left_rows_.data(),
                         tile_pitch<T>(depth_));
  }

  void begin_strip(Range channels) {
    if (factors_ == nullptr || folds_ || rows_.size() == 0) return;
    multiply(rows_, channels, static_cast<const T*>(factors_->weight), products_.data(), {});
    if (source_.constants == nullptr) return;
    const T* const all = static_cast<const T*>(source_.constants) + channels.begin;
    for (int row = 0; row < kConstantCount; ++row) {
      std::copy_n(all + row * source_.channels, channels.size(), constants_ + row * kStrip);
    }
  }

  /// Some rows of the band, in the strip that was begun.
  void load(Range rows, Range channels, T* to, const Lines& lines = {}) const {
    if (rows.size() == 0) return;
    if (factors_ == nullptr) {
      stored_.load({rows.begin, rows.size()}, channels, to, kStrip, lines);
    } else if (folds_) {
      const std::int64_t count = lines.rows > 0 ? lines.rows : rows.size();
      for (std::int64_t row = rows.begin; row < rows.end; row += count, to += lines.pitch) {
        multiply({row, row + count}, channels, folded_weight_.data(), to, finish_);
      }
    } else {
      Reader<T>(strip_, prefetcher_)
          .load({rows.begin - rows_.begin, rows.size()}, {0, channels.size()}, to, kStrip, lines);
    }
  }

  /// The strip's `values`, if they were multiplied out and kept.
  Tile<T> products() const {
    return {factors_ != nullptr && !folds_ ? products_.data() : nullptr, kStrip};
  }

 private:
  static constexpr std::int64_t kStrip = kStripLanes<T>;

  /// Moves batch norm into the weight and a bias, so that a product is finished in registers.
  void fold() {
    const std::int64_t pitch = factors_->pitch;
    const T* const weight = static_cast<const T*>(factors_->weight);
    T* const bias = folded_weight_.data() + depth_ * pitch;
    for (std::int64_t c = 0; c < source_.channels; c += kLanes<T>) {
      const Affine<T> affine(source_, c, source_.channels - c);
      for (std::int64_t at = c; at < depth_ * pitch; at += pitch) {
        store(hn::Mul(HWY_NAMESPACE::load(weight + at), affine.scale), folded_weight_.data() + at);
      }
      store(affine(splat<T>(0)), bias + c);
    }
    const ActivationInfo& limits = source_.activation.info();
    if constexpr (std::is_same_v<T, float>) finish_ = {bias, limits.low, limits.high};
  }

  void multiply(Range rows, Range channels, const T* weight, T* to, const BiasClamp& finish) const {
    gemm<T>({rows.size(), channels.size(), depth_},
            {left_.data + (rows.begin - rows_.begin) * left_.pitch, left_.pitch, 1},
            {weight + channels.begin, factors_->pitch, 0}, {to, kStrip, 0}, false, prefetcher_,
            finish.from(channels.begin));
  }

  const Prologue& source_;
  const Factors* factors_;
  Prefetcher& prefetcher_;
  Reader<T> stored_;  // The source, or its left factor.
  std::int64_t depth_;
  bool folds_;
  Scratch<T> left_rows_;
  Scratch<T> folded_weight_;
  Scratch<T> products_;
  T constants_[kConstantCount * kStrip] = {};
  Prologue strip_;  // The products, with the source's constants for their channels.
  BiasClamp finish_;
  Range rows_;
  Tile<T> left_ = {};
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
