// A stored model, for linnet/model.py.
#include <linnet/predictor.h>

#include "core/internal/check.h"
#include "python/src/module.h"

namespace linnet::python {
namespace {

using Pixels = nb::ndarray<nb::ro, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

/// A prediction as its task shows it.
struct Shown {
  Description description;
  std::vector<std::string> warnings;
};

Shown predict(const Predictor& model, const data::Image& image, const PredictOptions& options) {
  const Prediction prediction = model.predict(image, options);
  return {model.task()->presenter().describe(prediction, model.info()), prediction.warnings};
}

Shown predict_pixels(const Predictor& model, const Pixels& pixels, std::optional<double> threshold,
                     std::optional<bool> tiles) {
  const nb::gil_scoped_release unlocked;
  const std::int64_t* const shape = pixels.shape_ptr();
  const int channels = model.info().preprocessing.channels;
  if (shape[2] > 4 && shape[2] != channels)
    fail("an image is [height, width, channels], but {} has more than the model's",
         Shape(shape, shape + 3));
  const auto last = shape[2] == channels ? data::LastChannel::Band : data::LastChannel::Alpha;
  return predict(model,
                 data::Frame{pixels.data(), shape[0], shape[1], static_cast<int>(shape[2]),
                             pixels.dtype().bits, 0, false, last},
                 {threshold, tiles});
}

Shown predict_file(const Predictor& model, const std::filesystem::path& path,
                   std::optional<double> threshold, std::optional<bool> tiles) {
  const nb::gil_scoped_release unlocked;
  return predict(model, data::read_image(path, model.info().targets.pages), {threshold, tiles});
}

/// Copies each 8-bit grey image of a description into an array.
nb::dict arrays_of(Shown& shown) {
  nb::dict arrays;
  for (auto& [name, image] : shown.description.images) {
    const nb::ndarray<nb::numpy, std::uint8_t> view(
        image.values().data(),
        {static_cast<std::size_t>(image.height()), static_cast<std::size_t>(image.width())});
    arrays[name.c_str()] = nb::cast(view, nb::rv_policy::copy);
  }
  return arrays;
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Shown>(module, "Prediction")
      .def_prop_ro("json", [](const Shown& shown) { return shown.description.json; })
      .def_prop_ro("arrays", arrays_of)
      .def_ro("warnings", &Shown::warnings);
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
