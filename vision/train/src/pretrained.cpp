#include "vision/train/internal/pretrained.h"

#include <linnet/autograd.h>
#include <linnet/indexing.h>
#include <linnet/models.h>

#include <numeric>
#include <set>

#include "core/internal/check.h"
#include "nn/internal/model_traits.h"
#include "nn/internal/unwrap.h"
#include "vision/data/internal/names.h"
#include "vision/model/internal/json_file.h"
#include "vision/train/src/published_config.h"

namespace linnet::training {
namespace {

constexpr std::string_view kBackbonePrefix = "backbone.";

void start_around_backbone(const ModelFile& weights, nn::Module& network, const ModelInfo& info) {
  const auto layers = network.named_modules();
  const auto found = std::ranges::find_if(layers, [](const auto& entry) {
    return entry.first == "backbone" && dynamic_cast<nn::Backbone*>(entry.second) != nullptr;
  });
  if (found == layers.end()) return network.load_state(nn::unwrap(weights.state, network.state()));
  nn::load_pretrained(*found->second, backbone_weights(weights));
  if (weights.info.task != info.task) return;
  const NoGrad no_grad;
  const std::string last = layers.back().first + ".";  // It gives the classes.
  for (const auto& [name, value] : network.state()) {
    if (name.starts_with(last) && weights.info.classes != info.classes) continue;
    const auto given = weights.state.find(name);
    if (given != weights.state.end() && given->second.shape() == value.shape()) {
      value.copy_(given->second.to(value.dtype()));
    }
  }
}

bool tells_preprocessing(const ModelFile& file) {
  const data::Preprocessing& input = file.info.preprocessing;
  return file.from_linnet ||
         (input.size != Size2d() && !input.mean.empty() && !input.deviation.empty());
}

}  // namespace

nn::TensorMap backbone_weights(const ModelFile& file) {
  nn::TensorMap part = tensors_under(kBackbonePrefix, file.state);
  return part.empty() ? file.state : part;
}

ModelFile read_weights(const std::filesystem::path& path, const std::string& model,
                       bool own_network, bool may_be_graph) {
  const std::filesystem::path found = find_weights(path);
  const nn::TensorFile contents = nn::read_tensor_file(found);
  ModelFile file = reading(found, [&] { return model_of(contents); });
  if (file.graph && !may_be_graph) {
    fail(
        "{} is a captured or int8 graph, which can predict but holds no weights to train or build "
        "on. "
        "Give the model that it was made from",
        path.string());
  }
  if (file.graph && !model.empty() && model != file.info.architecture) {
    fail("the model is given as {}, but {} is a graph of another", model, path.string());
  }
  if (file.graph) return file;
  if (!file.from_linnet) {
    file.info = read_published_config(found.parent_path(), model, own_network);
    file.info.timm_order = !own_network;
  }
  std::string& architecture = file.info.architecture;
  if (own_network) {
    architecture.clear();
    return file;
  }
  if (!architecture.empty() && nn::model_traits(model).weights_of == architecture) {
    architecture = model;
    std::erase_if(file.state,
                  [](const auto& entry) { return entry.first.starts_with("classifier."); });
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
  if (file.from_linnet && preprocessing.channels > 0) return file;
  preprocessing.channels =
      static_cast<int>(nn::infer_model_options(architecture, backbone_weights(file)).in_channels);
  return file;
}

std::optional<data::Finding> unknown_preprocessing(const std::filesystem::path& path,
                                                   const ModelFile& file,
                                                   std::string_view instead) {
  if (tells_preprocessing(file)) return {};
  return data::Finding{"assumed_preprocessing",
                       fmt::format("no config.json beside {} gives the size, mean and std of its "
                                   "input, so what is missing follows {}",
                                   path.string(), instead),
                       {path.string()}};
}

std::optional<data::Finding> start_from(const ModelFile& weights, nn::Module& network,
                                        const nn::Module* head, const ModelInfo& info) {
  const bool has_backbone = !tensors_under(kBackbonePrefix, network.state()).empty();
  // A program's own network may hold a backbone, for which the weights are meant.
  const bool wraps_weights = has_backbone && tensors_under(kBackbonePrefix, weights.state).empty();
  if (dynamic_cast<const nn::Linear*>(head) == nullptr || wraps_weights) {
    start_around_backbone(weights, network, info);
    return {};
  }
  const std::vector<std::string>& classes = info.classes;
  const std::vector<std::string>& known = weights.info.classes;
  const data::ClassIndex index(known);
  std::vector<std::int64_t> rows;
  rows.reserve(classes.size());
  for (const std::string& name : classes) rows.push_back(index.find(name).value_or(-1));
  const std::set distinct(rows.begin(), rows.end());
  // Linnet's regressors give standardised values, and published ones the values themselves.
  const bool same_task = weights.info.task == info.task &&
                         weights.info.output_scale.empty() == info.output_scale.empty();
  const bool same_classes = same_task && distinct.size() == known.size() &&
                            rows.size() == known.size() && !distinct.contains(-1);
  const bool kept =
      nn::load_pretrained(network, has_backbone ? weights.state : backbone_weights(weights),
                          {.new_classifier = !same_classes});

  const NoGrad no_grad;
  for (const Tensor& parameter : nn::find_classifier(network).parameters()) {
    if (!kept) {
      parameter.zero_();  // A random classifier would send noise down into the pretrained layers.
    } else if (!std::ranges::is_sorted(rows) && parameter.size(0) == std::ssize(rows)) {
      parameter.copy_(index_select(parameter, 0, from_vector(rows)));
    }
  }
  const bool could_fit =
      same_task && known.empty() && !weights.info.architecture.empty() &&
      nn::infer_model_options(weights.info.architecture, backbone_weights(weights)).classes ==
          std::ssize(classes);
  if (!could_fit) return {};
  return data::Finding{"new_classifier",
                       "the weights do not name their classes, so a new classifier is trained. To "
                       "keep theirs, list the names as label_names in a config.json beside them"};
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
  fill(&data::Preprocessing::range);
  fill(&data::Preprocessing::tile_scale);

  // timm keeps the three colour statistics in the config of a model that it adapted to grey.
  for (std::vector<double>* values : {&first.mean, &first.deviation}) {
    if (first.channels == 1 && values->size() == 3) {
      *values = {std::accumulate(values->begin(), values->end(), 0.0) / 3};
    }
  }
  return first;
}

data::Preprocessing preprocessing_to_predict(const std::filesystem::path& path,
                                             const ModelFile& file,
                                             const data::Preprocessing& given) {
  if (given != data::Preprocessing())
    return merge(given, {.channels = file.info.preprocessing.channels});
  if (file.from_linnet) return file.info.preprocessing;
  if (!tells_preprocessing(file)) {
    fail(
        "nothing gives the size, mean and std of the input of {}, and wrong ones give wrong "
        "answers. {}\nA program may pass `preprocessing` when it loads them instead",
        path.string(), how_to_give_preprocessing(path.parent_path(), file.info));
  }
  // timm itself reads a config without crop_pct this way.
  return merge(file.info.preprocessing,
               {.channels = 3, .resize = data::Resize::Crop, .crop_fraction = 0.875});
}

}  // namespace linnet::training
