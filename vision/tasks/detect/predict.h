#pragma once

#include <linnet/inference_task.h>

#include <vector>

// From the output of an nn::Detector to boxes.
namespace linnet::detect {

class Inference : public virtual InferenceTask {
 public:
  std::string name() const override { return "detect"; }
  std::unique_ptr<nn::Module> network(const ModelInfo& info) const override;
  Prediction predict(const data::Image& image, const TaskModel& model,
                     const PredictOptions& options) const override;
  void check_options(const PredictOptions& options, const ModelInfo& info) const override;
  std::vector<std::string> warnings(Size2d image, const ModelInfo& info,
                                    const PredictOptions& options) const override;
};

inline constexpr double kLeastScore = 0.01;  ///< No box with a lower score is ever returned.
/// The most boxes from one input, which may be a tile.
inline constexpr std::int64_t kMostBoxes = 1000;
inline constexpr double kUntunedThreshold = 0.25;
inline constexpr double kNmsIou = 0.55;
inline constexpr double kMostLogSize = 5;

struct Grid {
  std::int64_t first;  ///< The index of the grid's first cell among the cells of all grids.
  Size2d size;
  float stride;
};

/// The cells of a detector's output for one input size, with a grid for each stride.
struct Cells {
  /// Makes the cells for the model's input size, and throws unless `outputs` is
  /// [N, cells, 4 + classes].
  Cells(const Tensor& outputs, const ModelInfo& info);
  explicit Cells(Size2d input);

  std::vector<Grid> grids;
  Tensor anchors;  ///< The x and y of each cell's centre, and its stride: [cells, 3].
};

/// Decodes rows [K, 4 or more] of the output, given their anchors [K, 3], into corners [K, 4] in
/// the input's pixels.
Tensor decode_boxes(const Tensor& rows, const Tensor& anchors);

/// Decodes one image's output [cells, 4 + classes], applies NMS, and returns boxes in the image's
/// own pixels.
std::vector<data::BoundingBox> find_boxes(const Tensor& output, const Cells& cells, Size2d image,
                                          const ModelInfo& info, double threshold);

std::vector<data::BoundingBox> predict_boxes(const data::Image& image, const TaskModel& model,
                                             double threshold);

/// Predicts an image's boxes from overlapping tiles at the scale of training. An object that
/// several tiles see, whole or in pieces, gives one box.
std::vector<data::BoundingBox> predict_tiled_boxes(const data::Image& image, const TaskModel& model,
                                                   double threshold);

/// Returns the score threshold that `options` ask for, or else the model's own.
double threshold_of(const ModelInfo& info, const PredictOptions& options = {});

}  // namespace linnet::detect
