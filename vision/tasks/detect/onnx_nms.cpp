// `decode_boxes` and NMS as ONNX operators.
#include <linnet/arithmetic.h>
#include <linnet/detector.h>
#include <linnet/shipping.h>
#include <linnet/view.h>

#include "core/internal/check.h"
#include "vision/tasks/detect/predict.h"

namespace linnet {

deploy::OnnxPostprocess onnx_nms(const Predictor& detector, const PredictOptions& options) {
  const ModelInfo& info = detector.info();
  if (info.task != "detect") fail("--nms is for detectors, but the model's task is {}", info.task);
  if (options.tiles.value_or(false)) fail("onnx_nms: an exported model cannot work in tiles");
  return [anchors = detect::Cells(info.preprocessing.size).anchors,
          threshold = detect::threshold_of(info, options)](OnnxBuilder& onnx) {
    if (onnx.is_dynamic(0, 1)) fail("export_onnx: --nms needs a fixed size of input");
    const auto columns = [&](const std::string& of, std::int64_t begin, std::int64_t end) {
      return onnx.op("Slice", {of, onnx.list({begin}), onnx.list({end}), onnx.list({-1})});
    };
    const std::string output = onnx.input(0);
    const Tensor stride = slice(anchors, 1, 2, 3);
    const std::string centre =
        onnx.op("Add", {onnx.constant(slice(anchors, 1, 0, 2)),
                        onnx.op("Mul", {columns(output, 0, 2), onnx.constant(stride)})});
    const std::string log_size =
        onnx.op("Min", {columns(output, 2, 4), onnx.scalar(detect::kMostLogSize)});
    const std::string half = onnx.op(
        "Mul", {onnx.op("Exp", {log_size}), onnx.constant(stride * (nn::Detector::kBoxCells / 2))});
    const std::string boxes =
        onnx.op("Concat", {onnx.op("Sub", {centre, half}), onnx.op("Add", {centre, half})},
                {{"axis", std::int64_t{2}}});
    const std::string logits = columns(output, 4, onnx.input_size(0, 2));
    const std::string scores =
        onnx.op("Transpose", {onnx.op("Sigmoid", {logits})}, {{"perm", Shape{0, 2, 1}}});

    // The result has rows of image, class and cell. ONNX expects y before x, but swapping them
    // changes no overlap.
    const std::string kept =
        onnx.op("NonMaxSuppression",
                {boxes, scores, onnx.list({detect::kMostBoxes}),
                 onnx.constant(full({1}, detect::kNmsIou)), onnx.constant(full({1}, threshold))});
    const auto pick = [&](const Tensor& which) {
      return onnx.op("Gather", {kept, onnx.constant(which)}, {{"axis", std::int64_t{1}}});
    };
    return std::vector<deploy::OnnxOutput>{
        {"boxes",
         onnx.op("GatherND", {boxes, pick(from_vector(Shape{0, 2}))}),
         DType::Float32,
         {-1, 4}},
        {"scores", onnx.op("GatherND", {scores, kept}), DType::Float32, {-1}},
        {"labels", pick(full({}, 1, DType::Int64)), DType::Int64, {-1}},
        {"image_indices", pick(full({}, 0, DType::Int64)), DType::Int64, {-1}}};
  };
}

}  // namespace linnet
