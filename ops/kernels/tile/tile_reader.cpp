// The tile loads. Each combination of formats is a small function of its own, since the
// compiler keeps few of a large one's values in registers.
#include "ops/kernels/link/backward_only.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/tile/tile_reader.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/elementwise/activation-inl.h"
#include "ops/kernels/tile/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// A form gives one vector of channels, at an index of the source that lies in the given image.

template <typename T, typename Stored>
struct PlainForm {
  HWY_INLINE PlainForm(const Prologue& source, std::int64_t /*image*/, std::int64_t /*channel*/,
                       std::int64_t count)
      : values(static_cast<const Stored*>(source.values)), lanes(count) {}
  HWY_INLINE Vec<T> operator()(std::int64_t at) const { return lanes.load(values + at); }

  const Stored* values;
  StoredLanes<T, Stored> lanes;
};

template <typename T, typename Stored, typename Function>
struct ActivatedForm {
  HWY_INLINE ActivatedForm(const Prologue& source, std::int64_t image, std::int64_t channel,
                           std::int64_t count)
      : plain(source, image, channel, count),
        affine(source, channel, count),
        function(source.activation),
        is_gated(source.gates != nullptr),
        gate(source.gates == nullptr
                 ? splat<T>(1)
                 : FirstLanes<T>(count).load(static_cast<const T*>(source.gates) +
                                             image * source.channels + channel)) {}
  HWY_INLINE Vec<T> operator()(std::int64_t at) const {
    const Vec<T> value = function.value(affine(plain(at)));
    return is_gated ? hn::Mul(value, gate) : value;
  }

  PlainForm<T, Stored> plain;
  Affine<T> affine;
  Function function;
  bool is_gated;
  Vec<T> gate;
};

template <typename T, typename Stored, typename Gradient>
struct GradientForm {
  HWY_INLINE GradientForm(const Prologue& source, std::int64_t image, std::int64_t channel,
                          std::int64_t count)
      : plain(source, image, channel, count),
        affine(source, channel, count),
        gradient(static_cast<const Gradient*>(source.gradient)),
        lanes(count) {}
  HWY_INLINE Vec<T> operator()(std::int64_t at) const {
    return hn::MulAdd(lanes.load(gradient + at), affine.gain, affine(plain(at)));
  }

  PlainForm<T, Stored> plain;
  Affine<T> affine;
  const Gradient* gradient;
  StoredLanes<T, Gradient> lanes;
};

template <typename T, typename Form, typename To>
HWY_NOINLINE HWY_FLATTEN void load_tile(const Prologue& source, const Rows& rows, Range channels,
                                        To* to, std::int64_t pitch, const Lines& lines,
                                        Prefetcher& prefetcher) {
  const std::int64_t source_pitch = source.pitch();
  const std::int64_t step = rows.step * source_pitch;
  // A few rows at a time, so that memory is read nearly in order.
  const std::int64_t block = lines.rows > 0                    ? lines.rows
                             : channels.size() > 4 * kLanes<T> ? 24
                                                               : rows.count;
  Prefetcher::Cursor ahead =
      prefetcher.take(rows.count * ceil_div(channels.size(), kStripLanes<T>), kStripCycles);
  for (std::int64_t done = 0; done < rows.count;) {
    const std::int64_t row = rows.first + done * rows.step;
    std::int64_t count = std::min(block, rows.count - done);
    std::int64_t image = 0;
    if (source.gates != nullptr) {
      image = row / source.pixels;
      count = std::min(count, ceil_div((image + 1) * source.pixels - row, rows.step));
    }
    for_each_strip<T>(channels,
                      [&]<int kVectors>(std::int64_t channel, std::int64_t width) HWY_ATTR {
                        const Form first(source, image, channel, width);
                        const Form last(source, image, channel + (kVectors - 1) * kLanes<T>, width);
                        const StoredLanes<T, To> lanes(width);
                        To* strip = to + channel - channels.begin;
                        std::int64_t at = row * source_pitch + channel;
                        for (std::int64_t i = count; i > 0; --i, at += step, strip += pitch) {
                          ahead.next();
                          // Both are formed before either is stored, so that their steps can
                          // interleave.
                          const Vec<T> value = first(at);
                          if constexpr (kVectors == 2)
                            lanes.store(last(at + kLanes<T>), strip + kLanes<T>);
                          lanes.store(value, strip);
                        }
                      });
    done += count;
    to += lines.rows > 0 ? lines.pitch : count * pitch;
  }
}

/// Loads a source with a gradient term, into a tile of T, or of BFloat16 if `to_bfloat16`.
template <typename T>
void load_gradient(const Prologue& source, const Rows& rows, Range channels, void* to,
                   bool to_bfloat16, std::int64_t pitch, const Lines& lines,
                   Prefetcher& prefetcher) {
  with_stored<T>(source.values, source.bfloat16_values != nullptr,
                 [&]<typename Stored>(const Stored*) {
                   with_stored<T>(source.gradient, source.bfloat16_gradient != nullptr,
                                  [&]<typename Gradient>(const Gradient*) {
                                    with_stored<T>(to, to_bfloat16, [&]<typename To>(To* tile) {
                                      if constexpr (LINNET_HAS_AVX512 || std::is_same_v<To, T>) {
                                        load_tile<T, GradientForm<T, Stored, Gradient>>(
                                            source, rows, channels, tile, pitch, lines, prefetcher);
                                      }
                                    });
                                  });
                 });
}

}  // namespace

template <typename T>
template <typename To>
void Reader<T>::load(const Rows& rows, Range channels, To* to, std::int64_t pitch,
                     const Lines& lines) const {
  if (source_.gradient != nullptr) {
    return backward_only<&load_gradient<T>>()(source_, rows, channels, to, !std::is_same_v<To, T>,
                                              pitch, lines, prefetcher_);
  }
  with_stored<T>(source_.values, source_.bfloat16_values != nullptr,
                 [&]<typename Stored>(const Stored*) {
                   if (source_.is_plain()) {
                     return load_tile<T, PlainForm<T, Stored>>(source_, rows, channels, to, pitch,
                                                               lines, prefetcher_);
                   }
                   with_activation<T>(source_.activation, [&]<typename Function>() {
                     load_tile<T, ActivatedForm<T, Stored, Function>>(source_, rows, channels, to,
                                                                      pitch, lines, prefetcher_);
                   });
                 });
}

template <typename T>
void Reader<T>::prefetch(Range rows) const {
  if (!is_worth_prefetching(channels(), source_.pitch())) return;
  prefetch_rows<T>(prefetcher_, source_.values, source_.bfloat16_values != nullptr, rows,
                   source_.pitch());
  if (source_.gradient == nullptr) return;
  prefetch_rows<T>(prefetcher_, source_.gradient, source_.bfloat16_gradient != nullptr, rows,
                   channels());
}

template class Reader<float>;
template class Reader<double>;
template void Reader<float>::load(const Rows&, Range, float*, std::int64_t, const Lines&) const;
template void Reader<double>::load(const Rows&, Range, double*, std::int64_t, const Lines&) const;
#if LINNET_HAS_AVX512
template void Reader<float>::load(const Rows&, Range, BFloat16*, std::int64_t, const Lines&) const;
#endif

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

void link_reader_backward() { LINNET_LINK_BACKWARD(load_gradient); }

}  // namespace linnet::kernels
#endif
