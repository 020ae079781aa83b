#include "vision/tasks/segment/present.h"

#include <linnet/predictor.h>

#include <algorithm>
#include <array>
#include <span>

#include "vision/train/internal/presenting.h"

namespace linnet::segment {
namespace {

class MaskPresenter final : public Presenter {
  Terms terms() const override { return {.unit = "pixels", .is_drawn = true}; }

  Description describe(const Prediction& prediction, const ModelInfo& /*info*/) const override {
    return {.images = {{"mask", prediction.mask}}};
  }

  // The row has the number of pixels of each class.
  PredictionTable tabulate(const Prediction& prediction, const ModelInfo& info) const override {
    std::array<double, 256> pixels = {};
    for (const std::uint8_t label : prediction.mask.values()) ++pixels[label];
    const std::span shown = std::span(pixels).first(std::min(info.classes.size(), pixels.size()));
    return {info.classes, {{shown.begin(), shown.end()}}};
  }

  data::Image draw(const data::Image& image, const Prediction& prediction,
                   const ModelInfo& /*info*/) const override {
    return overlay(image, prediction.mask);
  }

  // A mask can only be output as a file, so files are written even if none are asked for.
  std::vector<std::unique_ptr<PredictionWriter>> writers(
      const InferenceModel& model, const WriteOptions& options,
      std::vector<InputImage>& images) const override {
    std::vector all =
        Presenter::writers(model, {options.folder(), options.format, options.annotations}, images);
    const auto coded = [&model](const data::Image& /*image*/, const Prediction& prediction) {
      return data::encode_mask(prediction.mask, model.info().targets);
    };
    all.insert(all.begin(), picture_writer(options.folder(), "mask", "png", coded));
    return all;
  }
};

}  // namespace

const Presenter& mask_presenter() {
  static const MaskPresenter presenter;
  return presenter;
}

}  // namespace linnet::segment
