#include "ops/kernels/norm/batch_norm.h"

#include "core/internal/dispatch.h"
#include "core/internal/parallel.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/norm/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/vector/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

struct SumPair {
  double plain;
  double weighted;
};

/// The sums of f and of f * (x - centre), where f is `factor`, or x - centre without one.
template <typename T>
SumPair centred_sums(const T* x, T centre, const T* factor, std::int64_t count) {
  Vec<T> plain = splat<T>(0);
  Vec<T> weighted = plain;
  for (std::int64_t i = 0; i < count; i += kLanes<T>) {
    const FirstLanes<T> lanes(count - i);
    const Vec<T> gap = hn::IfThenElseZero(
        hn::FirstN(Tag<T>(), static_cast<std::size_t>(std::min(count - i, kLanes<T>))),
        hn::Sub(lanes.load(x + i), splat(centre)));
    const Vec<T> f = factor != nullptr ? lanes.load(factor + i) : gap;
    plain = hn::Add(plain, f);
    weighted = hn::MulAdd(f, gap, weighted);
  }
  return {hn::GetLane(hn::SumOfLanes(Tag<T>(), plain)),
          hn::GetLane(hn::SumOfLanes(Tag<T>(), weighted))};
}

/// Gathers over a share of each channel's values, in pieces short enough to sum in T.
template <typename T>
void gather_planes(Range share, std::int64_t plane, const Prologue& source, const T* gradient,
                   ChannelSums& sums) {
  constexpr std::int64_t kPiece = 64 * kLanes<T>;
  for (std::int64_t at = share.begin; at < share.end;) {
    const std::int64_t count = std::min({kPiece, share.end - at, plane - at % plane});
    const auto values = static_cast<double>(count);
    const std::int64_t start = at / plane * source.channels * plane + at % plane;
    for (std::int64_t c = 0; c < source.channels; ++c) {
      const T* const x = static_cast<const T*>(source.values) + start + c * plane;
      if (gradient != nullptr) {
        const T mean = static_cast<const T*>(source.constants)[kMean * source.channels + c];
        const SumPair piece = centred_sums(x, mean, gradient + start + c * plane, count);
        sums.first[c] += piece.plain;
        sums.second[c] += piece.weighted;
        continue;
      }
      const auto pivot =
          static_cast<T>(x[0] + centred_sums<T>(x, x[0], nullptr, count).plain / values);
      const SumPair piece = centred_sums<T>(x, pivot, nullptr, count);
      const double offset = piece.plain / values;
      merge_moments(sums.first[c], sums.second[c], sums.count, values / (sums.count + values),
                    pivot + offset, piece.weighted - offset * piece.plain);
    }
    sums.count += values;
    at += count;
  }
}

template <typename T>
void form_range(Range range, std::int64_t plane, const Prologue& source, T* output) {
  const T* const values = static_cast<const T*>(source.values);
  const T* const gradient = static_cast<const T*>(source.gradient);
  for (std::int64_t index = range.begin / plane; index * plane < range.end; ++index) {
    const T* const constants = static_cast<const T*>(source.constants) + index % source.channels;
    const Vec<T> mean = splat(constants[kMean * source.channels]);
    const Vec<T> scale = splat(constants[kScale * source.channels]);
    const Vec<T> shift = splat(constants[kShift * source.channels]);
    const Vec<T> gain = splat(constants[kGain * source.channels]);
    const std::int64_t end = std::min(range.end, (index + 1) * plane);
    for (std::int64_t i = std::max(range.begin, index * plane); i < end; i += kLanes<T>) {
      const FirstLanes<T> lanes(end - i);
      Vec<T> value = hn::MulAdd(hn::Sub(lanes.load(values + i), mean), scale, shift);
      if (gradient != nullptr) value = hn::MulAdd(lanes.load(gradient + i), gain, value);
      lanes.store(value, output + i);
    }
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

ChannelSums plane_gradient_sums(Planes planes, const Prologue& input, const void* gradient) {
  const std::int64_t count = planes.images * planes.size;
  const int workers = worker_count(count * input.channels, kElementGrain);
  Epilogue epilogue = {.channels = input.channels,
                       .gather = gradient != nullptr ? Gather::GradientSums : Gather::Moments};
  const std::vector<double> zeros(input.channels);
  epilogue.partials.assign(workers, {0, zeros, zeros});
  with_floating(input.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(gather_planes<T>);
    run_workers(workers, [&](int worker) {
      run(share(count, worker, workers), planes.size, input, static_cast<const T*>(gradient),
          epilogue.partials[worker]);
    });
  });
  return epilogue.total();
}

ChannelSums plane_moments(Planes planes, const Prologue& source) {
  return plane_gradient_sums(planes, source, nullptr);
}

void form_planes(Planes planes, const Prologue& source, void* output) {
  with_floating(source.dtype, [&]<typename T>() {
    const auto run = LINNET_DISPATCH(form_range<T>);
    parallel_for(planes.images * source.channels * planes.size, kElementGrain,
                 [&](Range range) { run(range, planes.size, source, static_cast<T*>(output)); });
  });
}

}  // namespace linnet::kernels
#endif
