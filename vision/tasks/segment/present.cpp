#include "vision/tasks/segment/present.h"

#include <linnet/predictor.h>

#include "vision/train/internal/presenting.h"

namespace linnet::segment {
namespace {

class MaskPresenter final : public Presenter {
  Terms terms() const override { return {.unit = "pixels", .is_drawn = true}; }

  Description describe(const Prediction& prediction, const ModelInfo& /*info*/) const override {
    return {.images = {{"mask", prediction.mask}}};
  }

  data::Image draw(const data::Image& image, const Prediction& prediction,
                   const ModelInfo& /*info*/) const override {
    return overlay(image, prediction.mask);
  }

  // A mask can only be given as a file, so files are written even if none are asked for.
  std::vector<std::unique_ptr<PredictionWriter>> writers(
      const ModelInfo& info, const WriteOptions& options,
      std::vector<InputImage>& images) const override {
    std::vector all =
        Presenter::writers(info, {options.folder(), options.format, options.annotations}, images);
    const auto coded = [&info](const data::Image& /*image*/, const Prediction& prediction) {
      return data::encode_mask(prediction.mask, info.targets);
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
