#include "vision/tasks/detect/predict.h"

#include <linnet/arithmetic.h>
#include <linnet/boxes.h>
#include <linnet/detector.h>
#include <linnet/indexing.h>
#include <linnet/models.h>
#include <linnet/view.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "core/internal/overlap.h"
#include "vision/image/internal/geometry.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/tiles.h"
#include "vision/tasks/registry.h"

namespace linnet::detect {
namespace {

constexpr std::size_t kMostCandidates = 10'000;

struct Candidate {
  float logit;
  std::int64_t cell;
  std::int64_t label;
};

/// Returns the cells and classes whose score reaches the threshold, with the highest first.
std::vector<Candidate> candidates_above(const Tensor& output, double threshold) {
  const Tensor dense = output.to(DType::Float32).contiguous();
  const auto* const values = dense.data<float>();
  const std::int64_t cells = dense.size(0), width = dense.size(1);
  const double least = std::log(threshold / (1 - threshold));
  std::vector<Candidate> found;
  for (std::int64_t cell = 0; cell < cells; ++cell) {
    for (std::int64_t column = 4; column < width; ++column) {
      const float logit = values[cell * width + column];
      if (logit >= least) found.push_back({logit, cell, column - 4});
    }
  }
  std::ranges::stable_sort(found, std::greater(), &Candidate::logit);
  found.resize(std::min(found.size(), kMostCandidates));
  return found;
}

}  // namespace

Cells::Cells(Size2d input) {
  std::vector<float> rows;
  for (const std::int64_t stride : nn::Detector::kStrides) {
    const Grid grid = {std::ssize(rows) / 3, nn::Detector::grid(input, stride),
                       static_cast<float>(stride)};
    const auto centre = [&](std::int64_t i) {
      return (static_cast<float>(i) + 0.5F) * grid.stride;
    };
    for (std::int64_t y = 0; y < grid.size.height; ++y) {
      for (std::int64_t x = 0; x < grid.size.width; ++x) {
        rows.insert(rows.end(), {centre(x), centre(y), grid.stride});
      }
    }
    grids.push_back(grid);
  }
  anchors = from_vector(rows, {std::ssize(rows) / 3, 3});
}

Cells::Cells(const Tensor& outputs, const ModelInfo& info) : Cells(info.preprocessing.size) {
  const Shape needed = {outputs.size(0), anchors.size(0), 4 + std::ssize(info.classes)};
  if (outputs.shape() != needed) {
    fail("detect: the network gives {}, but {} classes need {}, as from an nn::Detector",
         outputs.shape(), info.classes.size(), needed);
  }
}

Tensor decode_boxes(const Tensor& rows, const Tensor& anchors) {
  const Tensor stride = slice(anchors, 1, 2, 3);
  const Tensor centre = slice(anchors, 1, 0, 2) + slice(rows, 1, 0, 2) * stride;
  const Tensor half =
      exp(clamp(slice(rows, 1, 2, 4), {}, kMostLogSize)) * (stride * (nn::Detector::kBoxCells / 2));
  return cat({centre - half, centre + half}, 1);
}

std::vector<data::BoundingBox> find_boxes(const Tensor& output, const Cells& cells, Size2d image,
                                          const ModelInfo& info, double threshold) {
  Shape places;
  Shape labels;
  std::vector<double> scores;
  for (const auto& [logit, cell, label] : candidates_above(output, threshold)) {
    places.push_back(cell);
    labels.push_back(label);
    scores.push_back(1 / (1 + std::exp(-double{logit})));
  }
  const Tensor chosen = from_vector(places);
  const Tensor corners = decode_boxes(slice(output, 1, 0, 4)[chosen], cells.anchors[chosen]);
  const Tensor kept = batched_nms(corners, from_vector(scores), from_vector(labels), kNmsIou);
  const std::vector<double> sides = corners.to_vector<double>();
  const data::Inset inset =
      data::inset_of(image, info.preprocessing.size, info.preprocessing.resize);
  std::vector<data::BoundingBox> boxes;
  for (const std::int64_t i : kept.to_vector<std::int64_t>()) {
    const data::BoundingBox found = {sides[4 * i],     sides[4 * i + 1], sides[4 * i + 2],
                                     sides[4 * i + 3], labels[i],        scores[i]};
    const data::BoundingBox box =
        data::clipped(data::out_of_input(found, image, inset), {image, 0, 0});
    if (area_of(box) > 0 && std::ssize(boxes) < kMostBoxes) boxes.push_back(box);
  }
  return boxes;
}

std::vector<data::BoundingBox> predict_boxes(const data::Image& image, const TaskModel& model,
                                             double threshold) {
  const Tensor outputs = infer(model, image);
  return find_boxes(outputs[0], Cells(outputs, model.info), image.size(), model.info, threshold);
}

double threshold_of(const ModelInfo& info, const PredictOptions& options) {
  const double stored = info.thresholds.empty() ? kUntunedThreshold : info.thresholds[0];
  return std::max(options.threshold.value_or(stored), kLeastScore);
}

std::unique_ptr<nn::Module> Inference::network(const ModelInfo& info) const {
  return std::make_unique<nn::Detector>(
      nn::create_backbone(info.architecture, {0, info.preprocessing.channels}),
      std::ssize(info.classes));
}

Prediction Inference::predict(const data::Image& image, const TaskModel& model,
                              const PredictOptions& options) const {
  const auto find = uses_tiles(model.info, options.tiles) ? predict_tiled_boxes : predict_boxes;
  return {.boxes = find(image, model, threshold_of(model.info, options))};
}

void Inference::check_options(const PredictOptions& options, const ModelInfo& info) const {
  refuse_options(options, info, {.threshold = true, .tiles = true});
}

std::vector<std::string> Inference::warnings(Size2d image, const ModelInfo& info,
                                             const PredictOptions& options) const {
  return size_warnings(image, info, options.tiles);
}

void add_to(TaskList<InferenceTask>& tasks) { tasks.push_back(std::make_shared<Inference>()); }

}  // namespace linnet::detect
