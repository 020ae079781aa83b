#include "ops/kernels/loss/class_loss.h"

#include "core/internal/parallel.h"
#include "core/internal/pool.h"
#include "ops/kernels/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/loss/class_loss.cpp"
#include <hwy/foreach_target.h>

#include "ops/kernels/vector/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

/// One vector of a tile's pixels. Its logits become exp(logit - peak), unless they are kept.
template <typename T>
struct PixelSoftmax {
  HWY_INLINE PixelSoftmax(const ClassTile<T>& of, std::int64_t first, bool keeps_logits)
      : tile(of), at(first), label(load(tile.labels + at)), peak(load(row(0))), total(splat<T>(0)) {
    for (std::int64_t c = 1; c < tile.classes; ++c) peak = hn::Max(peak, load(row(c)));
    for (std::int64_t c = 0; c < tile.classes; ++c) {
      const Vec<T> power = exp(load(row(c)) - peak);
      total = total + power;
      if (!keeps_logits) store(power, row(c));
    }
  }

  HWY_INLINE T* row(std::int64_t c) const { return tile.values + c * tile.stride + at; }
  HWY_INLINE hn::Mask<Tag<T>> is(std::int64_t c) const {
    return hn::Eq(label, splat(static_cast<T>(c)));
  }
  HWY_INLINE Vec<T> unless_ignored(Vec<T> value) const { return hn::IfThenZeroElse(is(-1), value); }
  HWY_INLINE Vec<T> factor(std::int64_t c) const {
    return hn::IfThenElse(is(c), splat(tile.factors->own[c]), splat(tile.factors->other[c]));
  }

  const ClassTile<T>& tile;
  std::int64_t at;
  Vec<T> label;
  Vec<T> peak;
  Vec<T> total;
};

template <typename T>
void cross_entropy_tile(const ClassTile<T>& tile) {
  for (std::int64_t at = 0; at < tile.width; at += kLanes<T>) {
    const PixelSoftmax<T> pixels(tile, at, /*keeps_logits=*/true);
    const Vec<T> log_total = log(pixels.total);
    Vec<T> loss = splat<T>(0);
    for (std::int64_t c = 0; c < tile.classes; ++c) {
      // A class with no share adds nothing, even if its logit is -inf.
      const Vec<T> factor = pixels.factor(c);
      loss = loss + hn::IfThenZeroElse(hn::Eq(factor, splat<T>(0)),
                                       factor * (pixels.peak - load(pixels.row(c)) + log_total));
    }
    store(pixels.unless_ignored(loss), tile.each + at);
  }
}

template <typename T>
void cross_entropy_gradient_tile(const ClassTile<T>& tile) {
  for (std::int64_t at = 0; at < tile.width; at += kLanes<T>) {
    const PixelSoftmax<T> pixels(tile, at, /*keeps_logits=*/false);
    Vec<T> weight = splat<T>(0);
    for (std::int64_t c = 0; c < tile.classes; ++c) weight = weight + pixels.factor(c);
    // `each` is infinite if nothing has any weight.
    const Vec<T> each = hn::IfThenZeroElse(hn::Eq(weight, splat<T>(0)), load(tile.each + at));
    weight = weight / pixels.total;
    for (std::int64_t c = 0; c < tile.classes; ++c) {
      const Vec<T> slope = hn::MulSub(load(pixels.row(c)), weight, pixels.factor(c));
      store(pixels.unless_ignored(each * slope), pixels.row(c));
    }
  }
}

template <typename T>
void probability_sums_tile(const ClassTile<T>& tile) {
  for (std::int64_t at = 0; at < tile.width; at += kLanes<T>) {
    const PixelSoftmax<T> pixels(tile, at, /*keeps_logits=*/false);
    store(splat<T>(1) / pixels.total, tile.each + at);
  }
  for (std::int64_t c = 0; c < tile.classes; ++c) {
    Vec<T> own = splat<T>(0);
    Vec<T> all = splat<T>(0);
    for (std::int64_t at = 0; at < tile.width; at += kLanes<T>) {
      const Vec<T> label = load(tile.labels + at);
      const Vec<T> probability = load(tile.values + c * tile.stride + at) * load(tile.each + at);
      own = own + hn::IfThenElseZero(hn::Eq(label, splat(static_cast<T>(c))), probability);
      all = all + hn::IfThenZeroElse(hn::Eq(label, splat<T>(-1)), probability);
    }
    tile.sums[c] += hn::GetLane(hn::SumOfLanes(Tag<T>(), own));
    tile.sums[tile.classes + c] += hn::GetLane(hn::SumOfLanes(Tag<T>(), all));
  }
}

template <typename T>
void probability_gradient_tile(const ClassTile<T>& tile) {
  for (std::int64_t at = 0; at < tile.width; at += kLanes<T>) {
    const PixelSoftmax<T> pixels(tile, at, /*keeps_logits=*/false);
    const Vec<T> inverse = splat<T>(1) / pixels.total;
    Vec<T> mean = splat<T>(0);
    for (std::int64_t c = 0; c < tile.classes; ++c) {
      mean = hn::MulAdd(load(pixels.row(c)) * inverse, pixels.factor(c), mean);
    }
    for (std::int64_t c = 0; c < tile.classes; ++c) {
      const Vec<T> slope = load(pixels.row(c)) * inverse * (pixels.factor(c) - mean);
      store(pixels.unless_ignored(slope), pixels.row(c));
    }
  }
}

}  // namespace
}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {
namespace {

constexpr std::int64_t kWidestVector = 16;
constexpr std::int64_t kClassTileValues = 4096;

template <typename T>
int class_loss_workers(const LabelledLogits<T>& input) {
  return worker_count(input.images * input.pixels * input.classes, kElementGrain);
}

/// Loads each tile, calls `body(tile, its first pixel, pixels, worker)`, and stores the tile's
/// values in `result`, unless that is null.
template <typename T, typename Body>
void for_each_class_tile(const LabelledLogits<T>& input, const ClassFactors<T>* factors, T* result,
                         const Body& body) {
  const std::int64_t classes = input.classes;
  const std::int64_t stride =
      round_up(std::clamp<std::int64_t>(kClassTileValues / classes, 1, 512), kWidestVector);
  const std::int64_t tiles = ceil_div(input.pixels, stride);
  const int workers = class_loss_workers(input);
  run_workers(workers, [&](int worker) {
    const Scratch<T> memory((classes + 2) * stride);
    std::fill_n(memory.data(), (classes + 2) * stride, T{0});
    ClassTile<T> tile{memory.data() + 2 * stride, memory.data(), memory.data() + stride, classes,
                      stride};
    tile.factors = factors;
    const Range mine = share(input.images * tiles, worker, workers);
    for (std::int64_t index = mine.begin; index < mine.end; ++index) {
      const std::int64_t image = index / tiles;
      const std::int64_t at = index % tiles * stride;
      const std::int64_t count = std::min(stride, input.pixels - at);
      const std::int64_t first = image * input.pixels + at;
      // Calls `move(place among the logits, place in the tile)`.
      const auto for_each_value = [&](const auto& move) {
        for (std::int64_t c = 0; c < classes; ++c) {
          if (input.has_planes) {
            const std::int64_t plane = (image * classes + c) * input.pixels + at;
            for (std::int64_t i = 0; i < count; ++i) move(plane + i, c * stride + i);
          } else {
            for (std::int64_t i = 0; i < count; ++i)
              move((first + i) * classes + c, c * stride + i);
          }
        }
      };
      for_each_value([from = input.logits, to = tile.values](auto there, auto here) {
        to[here] = from[there];
      });
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t label = input.labels[first + i];
        tile.labels[i] = label == input.ignore_index ? -1 : static_cast<T>(label);
      }
      tile.width = round_up(count, kWidestVector);
      std::fill(tile.labels + count, tile.labels + tile.width, T{-1});
      body(tile, first, count, worker);
      if (result == nullptr) continue;
      for_each_value(
          [result, from = tile.values](auto there, auto here) { result[there] = from[here]; });
    }
  });
}

}  // namespace

template <typename T>
void cross_entropy_forward(const LabelledLogits<T>& input, const ClassFactors<T>& factors,
                           T* losses) {
  const auto kernel = LINNET_DISPATCH(cross_entropy_tile<T>);
  for_each_class_tile<T>(input, &factors, nullptr, [&](auto& tile, auto first, auto count, int) {
    kernel(tile);
    std::copy_n(tile.each, count, losses + first);
  });
}

template <typename T>
void cross_entropy_backward(const LabelledLogits<T>& input, const ClassFactors<T>& factors,
                            const T* grad, std::int64_t grad_stride, T* result) {
  const auto kernel = LINNET_DISPATCH(cross_entropy_gradient_tile<T>);
  for_each_class_tile(input, &factors, result, [&](auto& tile, auto first, auto count, int) {
    for (std::int64_t i = 0; i < count; ++i) tile.each[i] = grad[(first + i) * grad_stride];
    kernel(tile);
  });
}

template <typename T>
std::vector<double> probability_sums(const LabelledLogits<T>& input) {
  const auto kernel = LINNET_DISPATCH(probability_sums_tile<T>);
  std::vector<double> sums(2 * input.classes);
  std::vector parts(class_loss_workers(input), sums);
  for_each_class_tile<T>(input, nullptr, nullptr, [&](auto& tile, auto, auto, int worker) {
    tile.sums = parts[worker].data();
    kernel(tile);
  });
  for (const std::vector<double>& part : parts) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += part[i];
  }
  return sums;
}

template <typename T>
void probability_sums_backward(const LabelledLogits<T>& input, const ClassFactors<T>& factors,
                               T* result) {
  const auto kernel = LINNET_DISPATCH(probability_gradient_tile<T>);
  for_each_class_tile(input, &factors, result, [&](auto& tile, auto, auto, int) { kernel(tile); });
}

template void cross_entropy_forward(const LabelledLogits<float>&, const ClassFactors<float>&,
                                    float*);
template void cross_entropy_forward(const LabelledLogits<double>&, const ClassFactors<double>&,
                                    double*);
template void cross_entropy_backward(const LabelledLogits<float>&, const ClassFactors<float>&,
                                     const float*, std::int64_t, float*);
template void cross_entropy_backward(const LabelledLogits<double>&, const ClassFactors<double>&,
                                     const double*, std::int64_t, double*);
template std::vector<double> probability_sums(const LabelledLogits<float>&);
template std::vector<double> probability_sums(const LabelledLogits<double>&);
template void probability_sums_backward(const LabelledLogits<float>&, const ClassFactors<float>&,
                                        float*);
template void probability_sums_backward(const LabelledLogits<double>&, const ClassFactors<double>&,
                                        double*);

}  // namespace linnet::kernels
#endif
