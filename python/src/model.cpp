// A stored model, for linnet/model.py.
#include <fmt/ranges.h>
#include <linnet/predictor.h>

#include "core/internal/check.h"
#include "python/src/module.h"
#include "vision/data/internal/colours.h"

namespace linnet::python {
namespace {

namespace fs = std::filesystem;
using Pixels = nb::ndarray<nb::ro, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

/// A prediction, with the form that its task gives it in.
struct Result {
  Result(const Predictor& model, Prediction given, data::StoredImage from = {})
      : prediction(std::move(given)),
        description(model.task()->presenter().describe(prediction, model.info())),
        file(std::move(from)) {}

  Prediction prediction;
  Description description;
  data::StoredImage file;  // It has no name if the image came as an array.
};

data::Image image_of(const Pixels& pixels, const Predictor& model) {
  const std::int64_t* const shape = pixels.shape_ptr();
  const int channels = model.info().preprocessing.channels;
  if (shape[2] > 4 && shape[2] != channels)
    fail("an image is [height, width, channels], but {} has more than the model's",
         Shape(shape, shape + 3));
  const auto last = shape[2] == channels ? data::LastChannel::Band : data::LastChannel::Alpha;
  return data::Frame{pixels.data(),       shape[0], shape[1], static_cast<int>(shape[2]),
                     pixels.dtype().bits, 0,        false,    last};
}

/// Returns the results for files and folders, and why each image of a folder that has none was
/// skipped. A file that was asked for by name has to be readable.
std::pair<std::vector<Result>, std::vector<std::string>> predict_files(
    const Predictor& model, const std::vector<fs::path>& paths, const PredictOptions& options) {
  const std::vector<InputImage> images =
      find_input_images({paths.begin(), paths.end()}, model.task()->presenter().terms().is_drawn,
                        model.info().targets.pages);
  std::vector<Result> results;
  std::vector<std::string> skipped;
  std::vector<bool> has_result(paths.size());
  predict_images(model, images, options, [&](const InputImage& input, const ImageResult& result) {
    const bool is_read = result.image.channels() > 0;
    if (result.error.empty()) {
      results.emplace_back(model, result.prediction, input.stored);
      has_result[input.argument] = true;
    } else if (is_read || input.path == paths[input.argument]) {
      fail("{}{}", is_read ? input.stored.name + ": " : "", result.error);
    } else {
      skipped.push_back(data::to_utf8(result.error));
    }
    const nb::gil_scoped_acquire locked;
    raise_signals();
  });
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!has_result[i]) fail("no readable image at {}", paths[i].string());
  }
  return {std::move(results), std::move(skipped)};
}

/// Copies an 8-bit image into an array: [height, width] if it is grey, and else with channels last.
nb::object array_of(data::Image& image) {
  const auto size = [](std::int64_t count) { return static_cast<std::size_t>(count); };
  const std::array shape = {size(image.height()), size(image.width()), size(image.channels())};
  const nb::ndarray<nb::numpy, std::uint8_t> view(image.values().data(), shape[2] == 1 ? 2 : 3,
                                                  shape.data());
  return nb::cast(view, nb::rv_policy::copy);
}

/// Hands over the images of a description, such as a mask, which the result then need not keep.
nb::dict take_arrays(Result& result) {
  nb::dict arrays;
  for (auto& [name, image] : std::exchange(result.description.images, {}))
    arrays[name.c_str()] = array_of(image);
  return arrays;
}

/// Draws a result on these pixels, or else on its file.
nb::object draw(const Predictor& model, const Result& result, const std::optional<Pixels>& pixels) {
  const data::Image image = pixels ? image_of(*pixels, model) : result.file.read();
  data::Image drawn =
      data::to_draw_on(model.task()->presenter().draw(image, result.prediction, model.info()));
  return array_of(drawn);
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<PredictOptions>(module, "PredictOptions")
      .def(
          nb::init<std::optional<double>, std::optional<bool>, std::optional<std::int64_t>, bool>(),
          nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg());
  nb::class_<Result>(module, "Result")
      .def_prop_ro("json", [](const Result& result) { return result.description.json; })
      .def_prop_ro(
          "text",
          [](const Result& result) {
            return data::to_utf8(fmt::to_string(fmt::join(result.description.columns, " ")));
          })
      .def_prop_ro("warnings", [](const Result& result) { return result.prediction.warnings; })
      .def_prop_ro("path", [](const Result& result) { return nb::bytes(result.file.name.c_str()); })
      .def("take_arrays", take_arrays);
  nb::class_<Predictor>(module, "Predictor")
      .def_prop_ro("task", [](const Predictor& model) { return model.info().task; })
      .def_prop_ro(
          "draws",
          [](const Predictor& model) { return model.task()->presenter().terms().is_drawn; })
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
      .def("save", &Predictor::save, WithoutGil())
      .def("check_options", &Predictor::check_options)
      .def(
          "predict_pixels",
          [](const Predictor& model, const Pixels& pixels, const PredictOptions& options) {
            return Result(model, model.predict(image_of(pixels, model), options));
          },
          WithoutGil())
      .def("predict_files", predict_files, WithoutGil())
      .def("draw", draw, nb::arg(), nb::arg().none());
}

}  // namespace linnet::python
