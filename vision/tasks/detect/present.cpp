#include "vision/tasks/detect/present.h"

#include <algorithm>
#include <map>

#include "vision/train/internal/presenting.h"

namespace linnet::detect {
namespace {

class BoxPresenter final : public Presenter {
  Terms terms() const override {
    return {.unit = "boxes", .is_drawn = true, .formats = {"yolo", "coco"}};
  }

  // The columns have the count of each class.
  Description describe(const Prediction& prediction, const ModelInfo& info) const override {
    Json boxes = Json::array();
    std::map<std::int64_t, int> found;
    for (const data::BoundingBox& box : prediction.boxes) {
      boxes.push_back({{"label", info.label(box.label)},
                       {"score", box.score},
                       {"box", {box.left, box.top, box.right, box.bottom}}});
      ++found[box.label];
    }
    std::vector<std::string> columns;
    for (const auto& [label, count] : found)
      columns.insert(columns.end(), {info.label(label), std::to_string(count)});
    return {ascii_json({{"boxes", boxes}}), columns};
  }

  PredictionTable tabulate(const Prediction& prediction, const ModelInfo& info) const override {
    PredictionTable table{.columns = {"label", "score", "left", "top", "right", "bottom"}};
    for (const data::BoundingBox& box : prediction.boxes)
      table.rows.push_back(
          {info.label(box.label), box.score, box.left, box.top, box.right, box.bottom});
    return table;
  }

  data::Image draw(const data::Image& image, const Prediction& prediction,
                   const ModelInfo& info) const override {
    return data::draw_boxes(image, prediction.boxes, info.classes);
  }

  data::Image draw_targets(const data::Dataset& dataset, std::int64_t index) const override {
    return data::draw_boxes(dataset.image(index), dataset.boxes(index), dataset.classes());
  }

  std::vector<std::unique_ptr<PredictionWriter>> writers(
      const InferenceModel& model, const WriteOptions& options,
      std::vector<InputImage>& images) const override {
    const ModelInfo& info = model.info();
    std::vector all = Presenter::writers(model, options, images);
    if (options.format.empty()) return all;
    if (std::ranges::any_of(images,
                            [](const InputImage& image) { return image.stored.page > 0; })) {
      fail("label files cannot name a page, so --format does not go with --pages images");
    }
    all.insert(all.begin(),
               options.format == "yolo"
                   ? yolo_files(options.folder(), info.classes, images)
                   : coco_files(options.folder(), info.classes, images, options.annotations));
    return all;
  }
};

}  // namespace

const Presenter& box_presenter() {
  static const BoxPresenter presenter;
  return presenter;
}

}  // namespace linnet::detect
