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

inline constexpr double kLeastScore = 0.01;       ///< No box is ever given below it.
inline constexpr std::int64_t kMostBoxes = 1000;  ///< From one input, which may be a tile.
inline constexpr double kUntunedThreshold = 0.25;
inline constexpr double kNmsIou = 0.55;
inline constexpr double kMostLogSize = 5;

struct Grid {
  std::int64_t first;  ///< The place of its first cell among all.
  Size2d size;
  float stride;
};

/// The grids of an input size.
struct Cells {
  /// Throws unless the outputs are [N, cells, 4 + classes].
  Cells(const Tensor& outputs, const ModelInfo& info);
  explicit Cells(Size2d input);

  std::vector<Grid> grids;
  Tensor anchors;  ///< [cells, 3]: x and y of the centre, and the stride.
};

/// Rows [K, 4 or more] of the output and their anchors [K, 3] -> corners [K, 4] in the input.
Tensor decode_boxes(const Tensor& rows, const Tensor& anchors);

/// From one image's output [cells, 4 + classes] to its own pixels, after NMS.
std::vector<data::BoundingBox> find_boxes(const Tensor& output, const Cells& cells, Size2d image,
                                          const ModelInfo& info, double threshold);

std::vector<data::BoundingBox> predict_boxes(const data::Image& image, const TaskModel& model,
                                             double threshold);

/// An image's boxes, from overlapping tiles at the scale of training. An object that several tiles
/// see, whole or in pieces, gives one box.
std::vector<data::BoundingBox> predict_tiled_boxes(const data::Image& image, const TaskModel& model,
                                                   double threshold);

/// The one that is asked for, or else the model's.
double threshold_of(const ModelInfo& info, const PredictOptions& options = {});

}  // namespace linnet::detect
