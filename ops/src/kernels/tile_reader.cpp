// The tile loads. Each combination of formats is a small function of its own, since the
// compiler keeps few of a large one's values in registers.
#include "ops/src/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/kernels/tile_reader.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/kernels/activation-inl.h"
#include "ops/src/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// A form gives the vector of one strip at an index of the source.

template <typename T, typename Stored>
struct PlainForm {
  HWY_INLINE PlainForm(const Source& source, std::int64_t /*channel*/, std::int64_t count)
      : values(static_cast<const Stored*>(source.values)), lanes(count) {}
  HWY_INLINE Vec<T> operator()(std::int64_t at) const { return lanes.load(values + at); }

  const Stored* values;
  StoredLanes<T, Stored> lanes;
};

template <typename T, typename Stored, typename Function>
struct ActivatedForm {
  HWY_INLINE ActivatedForm(const Source& source, std::int64_t channel, std::int64_t count)
      : plain(source, channel, count),
        affine(source, channel, count),
        function(source.activation) {}
  HWY_INLINE Vec<T> operator()(std::int64_t at) const { return function.value(affine(plain(at))); }

  PlainForm<T, Stored> plain;
  Affine<T> affine;
  Function function;
};

template <typename T, typename Stored, typename Gradient>
struct GradientForm {
  HWY_INLINE GradientForm(const Source& source, std::int64_t channel, std::int64_t count)
      : plain(source, channel, count),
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

/// Calls `body.operator()<Form>()` with the form of this source.
template <typename T, typename Body>
HWY_INLINE void with_form(const Source& source, const Body& body) {
  with_stored<T>(
      source.values, source.narrow_values != nullptr, [&]<typename Stored>(const Stored*) {
        if (source.is_plain()) return body.template operator()<PlainForm<T, Stored>>();
        if (source.gradient != nullptr) {
          return with_stored<T>(source.gradient, source.narrow_gradient != nullptr,
                                [&]<typename Gradient>(const Gradient*) {
                                  body.template operator()<GradientForm<T, Stored, Gradient>>();
                                });
        }
        if (source.activation == Activation::Hardswish)
          return body.template operator()<ActivatedForm<T, Stored, Hardswish<T>>>();
        body.template operator()<ActivatedForm<T, Stored, Clamp<T>>>();
      });
}

template <typename T, typename Form, typename To>
HWY_NOINLINE void load_tile(const Source& source, Rows rows, Range channels, To* to,
                            std::int64_t pitch, Prefetcher& prefetcher) {
  const std::int64_t step = rows.step * source.channels;
  // A few rows at a time, so that memory is read nearly in order.
  const std::int64_t block = channels.size() > 4 * kLanes<T> ? 24 : rows.count;
  for (std::int64_t done = 0; done < rows.count; done += block) {
    const std::int64_t count = std::min(block, rows.count - done);
    Prefetcher::Cursor ahead =
        prefetcher.take(count * ceil_div(channels.size(), kLanes<T>), kStripCycles);
    for (std::int64_t channel = channels.begin; channel < channels.end; channel += kLanes<T>) {
      const Form form(source, channel, channels.end - channel);
      const StoredLanes<T, To> lanes(channels.end - channel);
      To* strip = to + done * pitch + channel - channels.begin;
      std::int64_t at = rows.first * source.channels + done * step + channel;
      for (std::int64_t i = count; i > 0; --i, at += step, strip += pitch) {
        ahead.next();
        lanes.store(form(at), strip);
      }
    }
  }
}

template <typename T, typename Form>
HWY_NOINLINE void load_cells(const Source& source, Rows rows, std::int64_t channel, T* to,
                             const std::int32_t* cells, Prefetcher::Cursor ahead) {
  const Form form(source, channel, source.channels - channel);
  const std::int64_t step = rows.step * source.channels;
  std::int64_t at = rows.first * source.channels + channel;
  for (std::int64_t i = 0; i < rows.count; ++i, at += step) {
    ahead.next();
    store(form(at), to + (cells != nullptr ? cells[i] : i) * kLanes<T>);
  }
}

}  // namespace

template <typename T>
template <typename To>
void Reader<T>::load(Rows rows, Range channels, To* to, std::int64_t pitch) const {
  with_form<T>(source_, [&]<typename Form>() {
    load_tile<T, Form>(source_, rows, channels, to, pitch, prefetcher_);
  });
}

template <typename T>
void Reader<T>::load_strip(Rows rows, std::int64_t channel, T* to,
                           const std::int32_t* cells) const {
  with_form<T>(source_, [&]<typename Form>() {
    load_cells<T, Form>(source_, rows, channel, to, cells,
                        prefetcher_.take(rows.count, kStripCycles));
  });
}

template <typename T>
void Reader<T>::prefetch(Range rows) const {
  prefetch_rows<T>(prefetcher_, source_.values, source_.narrow_values != nullptr, rows, channels());
  if (source_.gradient == nullptr) return;
  prefetch_rows<T>(prefetcher_, source_.gradient, source_.narrow_gradient != nullptr, rows,
                   channels());
}

template class Reader<float>;
template class Reader<double>;
template void Reader<float>::load(Rows, Range, float*, std::int64_t) const;
template void Reader<double>::load(Rows, Range, double*, std::int64_t) const;
#if LINNET_HAS_AVX512
template void Reader<float>::load(Rows, Range, BFloat16*, std::int64_t) const;
#endif

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
