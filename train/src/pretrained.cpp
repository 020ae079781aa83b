#include "train/src/pretrained.h"

#include <linnet/models.h>

#include <numeric>

#include "core/src/check.h"

namespace linnet::training {

ModelFile read_weights(const std::filesystem::path& path, const std::string& model,
                       bool own_network) {
  ModelFile file = read_model(path);
  std::string& architecture = file.info.architecture;
  if (own_network) {
    architecture.clear();
    return file;
  }
  if (!model.empty() && !architecture.empty() && model != architecture) {
    fail("the model is given as {}, but {} or the config.json beside it says {}", model,
         path.string(), architecture);
  }
  if (architecture.empty()) architecture = model;
  if (architecture.empty()) {
    fail(
        "{} does not name a built-in architecture, nor does a config.json beside it: give the "
        "model, one of {}. A network of one's own needs saving as `classifier.captured()`",
        path.string(), fmt::join(nn::model_names(), ", "));
  }

  data::Preprocessing& preprocessing = file.info.preprocessing;
  preprocessing.channels =
      static_cast<int>(nn::infer_model_options(architecture, file.state).in_channels);
  return file;
}

data::Preprocessing merge(data::Preprocessing first, const data::Preprocessing& second) {
  const auto fill = [&](auto field) {
    if (first.*field == data::Preprocessing{}.*field) first.*field = second.*field;
  };
  fill(&data::Preprocessing::size);
  fill(&data::Preprocessing::channels);
  fill(&data::Preprocessing::resize);
  fill(&data::Preprocessing::crop_fraction);
  fill(&data::Preprocessing::interpolation);
  fill(&data::Preprocessing::mean);
  fill(&data::Preprocessing::deviation);

  // timm keeps the three colour statistics in the config of a model that it adapted to grey.
  for (std::vector<double>* values : {&first.mean, &first.deviation}) {
    if (first.channels == 1 && values->size() == 3) {
      *values = {std::accumulate(values->begin(), values->end(), 0.0) / 3};
    }
  }
  return first;
}

}  // namespace linnet::training
