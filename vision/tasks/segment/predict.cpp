// From a network's logits to a mask of the image's own size.
#include "vision/tasks/segment/predict.h"

#include <linnet/models.h>
#include <linnet/segmenter.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/image/internal/geometry.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/tiles.h"
#include "vision/tasks/registry.h"

namespace linnet::segment {
namespace {

constexpr double kMaskTileOverlap = 0.25;

/// The two logits on either side of a pixel along one axis, and the interpolation weight of the
/// second.
struct Neighbours {
  Neighbours(const Span& span, std::int64_t pixel, std::int64_t logits) {
    const auto count = static_cast<double>(logits);
    const double at =
        std::clamp((static_cast<double>(pixel) + 0.5 - span.begin) * count / span.length - 0.5, 0.0,
                   count - 1);
    first = static_cast<std::int64_t>(at);
    second = std::min(first + 1, logits - 1);
    share = static_cast<float>(at - static_cast<double>(first));
  }

  std::int64_t first;
  std::int64_t second;
  float share;
};

/// Upsamples the logits bilinearly, a row at a time, and writes each pixel's most likely class into
/// the mask.
void paint(const Tensor& logits, const Span& rows, const Span& columns,
           const PredictOptions& options, data::Image& mask) {
  const std::int64_t classes = logits.size(0);
  const std::int64_t line = logits.size(2) * classes;
  const auto handicap = static_cast<float>(
      options.threshold ? std::log(*options.threshold / (1 - *options.threshold)) : 0);
  const std::vector<float> values = permute(logits, {1, 2, 0}).to_vector<float>();
  std::vector<Neighbours> across;
  std::vector<Range> runs;  // The runs of pixels that lie between the same two logits.
  for (std::int64_t x = 0; x < columns.decided.size(); ++x) {
    across.emplace_back(columns, columns.decided.begin + x, logits.size(2));
    if (x == 0 || across[x].first != across[x - 1].first) runs.push_back({x, x});
    ++runs.back().end;
  }
  std::uint8_t* const pixels = mask.values().data();
  parallel_for(rows.decided.size(), ceil_div(kElementGrain, line), [&](Range part) {
    std::vector<float> blend(line);
    const auto class_at = [&](const Neighbours& pixel) {
      const float* const left = &blend[pixel.first * classes];
      const float* const right = &blend[pixel.second * classes];
      std::uint8_t winner = 0;
      float best = 0;
      for (std::int64_t c = 0; c < classes; ++c) {
        const float value = (1 - pixel.share) * left[c] + pixel.share * right[c];
        if (c > 0 && !(value - handicap > best)) continue;
        best = value;
        winner = c;
      }
      return winner;
    };
    for (std::int64_t y = rows.decided.begin + part.begin; y < rows.decided.begin + part.end; ++y) {
      const Neighbours down(rows, y, logits.size(1));
      for (std::int64_t i = 0; i < line; ++i) {
        blend[i] = (1 - down.share) * values[down.first * line + i] +
                   down.share * values[down.second * line + i];
      }
      std::uint8_t* const out = pixels + y * mask.width() + columns.decided.begin;
      // Scores are linear along a run, so a class that wins at both of its ends wins all of it.
      for (const auto [begin, end] : runs) {
        const std::uint8_t first = class_at(across[begin]);
        if (end - begin == 1 || first == class_at(across[end - 1])) {
          std::fill(out + begin, out + end, first);
        } else {
          for (std::int64_t x = begin; x < end; ++x) out[x] = class_at(across[x]);
        }
      }
    }
  });
}

Tensor logits_of(const data::Image& image, const TaskModel& model) {
  data::Preprocessing whole = model.info.preprocessing;
  if (whole.resize != data::Resize::Pad) whole.resize = data::Resize::Squash;
  const Tensor logits = infer(model, data::preprocess(image, whole))[0];
  check_mask_logits(logits, model.info);
  return logits[0];
}

}  // namespace

void check_mask_logits(const Tensor& logits, const ModelInfo& info) {
  if (logits.dim() != 4 || logits.size(1) != std::ssize(info.classes)) {
    fail("segment: the network gives {}, but must give [N, {}, height, width]", logits.shape(),
         info.classes.size());
  }
}

data::Image mask_of(const Tensor& logits, Size2d size, const ModelInfo& info,
                    const PredictOptions& options) {
  const Size2d input = info.preprocessing.size;
  const data::Inset inset = data::inset_of(size, input, info.preprocessing.resize);
  const auto span = [](std::int64_t side, std::int64_t whole, std::int64_t inner,
                       std::int64_t margin) {
    const double step = static_cast<double>(side) / static_cast<double>(inner);
    return Span{-step * static_cast<double>(margin), step * static_cast<double>(whole), {0, side}};
  };
  data::Image mask(size, 1);
  paint(logits, span(size.height, input.height, inset.size.height, inset.top),
        span(size.width, input.width, inset.size.width, inset.left), options, mask);
  return mask;
}

data::Image predict_mask(const data::Image& image, const TaskModel& model,
                         const PredictOptions& options) {
  const ModelInfo& info = model.info;
  if (info.preprocessing.size == Size2d()) fail("predict: the preprocessing has no size");
  if (!uses_tiles(info, options.tiles)) {
    return mask_of(logits_of(image, model), image.size(), info, options);
  }
  data::Image mask(image.size(), 1);
  const auto [height, width] = tile_extent(info);
  const Size2d input = info.preprocessing.size;
  for (const Span& rows : tiles_along(image.height(), height, kMaskTileOverlap)) {
    for (const Span& columns : tiles_along(image.width(), width, kMaskTileOverlap)) {
      const data::Image tile =
          data::resample(image, data::Sampling::over(rows.begin, rows.length, input.height),
                         data::Sampling::over(columns.begin, columns.length, input.width),
                         info.preprocessing.filter());
      paint(logits_of(tile, model), rows, columns, options, mask);
    }
  }
  return mask;
}

std::unique_ptr<nn::Module> Inference::network(const ModelInfo& info) const {
  return std::make_unique<nn::Segmenter>(
      nn::create_backbone(info.architecture, {0, info.preprocessing.channels}),
      std::ssize(info.classes));
}

Prediction Inference::predict(const data::Image& image, const TaskModel& model,
                              const PredictOptions& options) const {
  return {.mask = predict_mask(image, model, options)};
}

void Inference::check_options(const PredictOptions& options, const ModelInfo& info) const {
  refuse_options(options, info, {.threshold = true, .tiles = true});
  if (options.threshold && info.classes.size() != 2) {
    fail("--threshold is for masks of two classes, not {}", info.classes.size());
  }
}

std::vector<std::string> Inference::warnings(Size2d image, const ModelInfo& info,
                                             const PredictOptions& options) const {
  return size_warnings(image, info, options.tiles);
}

void add_to(TaskList<InferenceTask>& tasks) { tasks.push_back(std::make_shared<Inference>()); }

}  // namespace linnet::segment
