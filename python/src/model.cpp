// A stored model, for linnet/model.py.
#include <linnet/predictor.h>

#include "core/internal/check.h"
#include "python/src/module.h"

namespace linnet::python {
namespace {

using Pixels = nb::ndarray<nb::ro, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

TaskPrediction predict_pixels(const Predictor& model, const Pixels& pixels,
                              std::optional<double> threshold, std::optional<bool> tiles) {
  const nb::gil_scoped_release unlocked;
  const std::int64_t* const shape = pixels.shape_ptr();
  if (shape[2] > 4)
    fail("an image is [height, width, up to 4 channels], not {}", Shape(shape, shape + 3));
  return model.predict(data::Frame{pixels.data(), shape[0], shape[1], static_cast<int>(shape[2]),
                                   pixels.dtype().bits},
                       {threshold, tiles});
}

TaskPrediction predict_file(const Predictor& model, const std::filesystem::path& path,
                            std::optional<double> threshold, std::optional<bool> tiles) {
  const nb::gil_scoped_release unlocked;
  return model.predict(data::read_image(path, model.info().targets.pages), {threshold, tiles});
}

}  // namespace

void bind_model(nb::module_& module) {
  using data::BoundingBox;
  nb::class_<BoundingBox>(module, "Box")
      .def_ro("label", &BoundingBox::label)
      .def_ro("score", &BoundingBox::score)
      .def_prop_ro("corners", [](const BoundingBox& box) {
        return std::array{box.left, box.top, box.right, box.bottom};
      });
  nb::class_<TaskPrediction>(module, "Prediction")
      .def_ro("labels", &TaskPrediction::labels)
      .def_ro("probabilities", &TaskPrediction::probabilities)
      .def_ro("values", &TaskPrediction::values)
      .def_ro("boxes", &TaskPrediction::boxes)
      .def_ro("warnings", &TaskPrediction::warnings)
      .def_prop_ro("mask", [](TaskPrediction& prediction) {
        data::Image& mask = prediction.mask;
        return nb::ndarray<nb::numpy, std::uint8_t>(
            mask.values().data(),
            {static_cast<std::size_t>(mask.height()), static_cast<std::size_t>(mask.width())});
      });
  nb::class_<Predictor>(module, "Predictor")
      .def_static(
          "load", [](const std::filesystem::path& path) { return Predictor::load(path); },
          WithoutGil())
      .def_prop_ro("task", [](const Predictor& model) { return model.info().task; })
      .def_prop_ro("warnings",
                   [](const Predictor& model) {
                     std::vector<std::string> messages;
                     for (const data::Finding& finding : model.findings())
                       messages.push_back(data::to_utf8(finding.message));
                     return messages;
                   })
      .def_prop_ro("named_classes",
                   [](const Predictor& model) { return model.info().classes.size(); })
      .def("label", [](const Predictor& model,
                       std::int64_t index) { return data::to_utf8(model.label(index)); })
      .def("predict_pixels", predict_pixels, nb::arg(), nb::arg().none(), nb::arg().none())
      .def("predict_file", predict_file, nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace linnet::python
