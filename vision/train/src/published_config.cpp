#include "vision/train/src/published_config.h"

#include <linnet/models.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "vision/model/internal/json_file.h"

namespace linnet::training {
namespace {

constexpr std::size_t kMaxLabels = 1 << 20;

/// These change only how timm trains or loads a model, or show in the shapes of the weights.
constexpr std::string_view kHarmlessArguments[] = {
    "num_classes",       "in_chans",        "drop_rate",   "drop_path_rate",
    "drop_connect_rate", "drop_block_rate", "bn_momentum", "zero_init_last",
    "pretrained",        "scriptable",      "exportable",  "no_jit"};

/// A key that is absent or null gives `fallback`.
template <typename T>
T field(const Json& object, const char* key, T fallback = {}) {
  if (!object.contains(key) || object.at(key).is_null()) return fallback;
  try {
    return object.at(key).get<T>();
  } catch (const Json::exception& error) {
    fail("\"{}\" has the wrong type: {}", key, error.what());
  }
}

void refuse_other_networks(const Json& config) {
  static const Json usual = {{"global_pool", {"avg", "fast", "fastavg", "fast_avg"}},
                             {"pad_type", {""}},
                             {"bn_eps", {1e-5}},
                             {"output_stride", {32}},
                             {"channel_multiplier", {1}},
                             {"depth_multiplier", {1}},
                             {"features_only", {false}}};
  auto arguments = field<Json::object_t>(config, "model_args");
  arguments.emplace("global_pool", field<Json>(config, "global_pool"));
  std::vector<std::string> refused;
  for (const auto& [name, value] : arguments) {
    const Json allowed = usual.value(name, Json::array());
    if (value.is_null() || std::ranges::count(kHarmlessArguments, name) > 0 ||
        std::count(allowed.begin(), allowed.end(), value) > 0) {
      continue;
    }
    refused.push_back(fmt::format("{} = {}", name, value.dump()));
  }
  if (!refused.empty()) {
    fail("the weights were made with {}, which Linnet's built-in models do not support",
         fmt::join(refused, ", "));
  }
}

/// A list, or a map from numbers. A class that the map leaves out goes by its number.
std::vector<std::string> label_names(const Json& object, const char* key, std::size_t classes) {
  if (!field<Json>(object, key).is_object()) return field<std::vector<std::string>>(object, key);
  std::vector<std::string> names;
  const auto extend = [&](std::size_t count) {
    while (names.size() < std::min(count, kMaxLabels))
      names.push_back(std::to_string(names.size()));
  };
  for (const auto& [number, name] : field<std::map<std::string, std::string>>(object, key)) {
    std::size_t index = kMaxLabels;
    const char* const end = number.data() + number.size();
    if (std::from_chars(number.data(), end, index).ptr != end || index >= kMaxLabels) {
      fail("\"{}\" has the key \"{}\", which is not the number of a class", key, number);
    }
    extend(std::max(index + 1, classes));
    names[index] = name;
  }
  return names;
}

/// The transformers package records in "problem_type" what a model's outputs were trained to be.
std::string task_of_problem(const Json& config, const std::string& fallback) {
  const auto problem = field<std::string>(config, "problem_type");
  if (problem.empty()) return fallback;
  if (problem == "single_label_classification") return "classify";
  if (problem == "multi_label_classification") return "multilabel";
  if (problem == "regression") return "regress";
  fail(
      "its problem_type is \"{}\", but must be single_label_classification, "
      "multi_label_classification or regression",
      problem);
}

[[noreturn]] void fail_as_unsupported(std::string_view described) {
  fail(
      "it describes {}, which Linnet does not support. Choose timm's weights, or for DINOv2 "
      "facebook/dinov2-small, for one of {}",
      described, fmt::join(nn::model_names(), ", "));
}

// Early configs hold pretrained_cfg's fields at the top, and call the names "labels".
ModelInfo info_of_timm(const Json& config) {
  const Json settings = field<Json::object_t>(config, "pretrained_cfg", config);
  ModelInfo info{.architecture = field<std::string>(config, "architecture"),
                 .task = task_of_problem(config, "classify")};
  const auto classes = field<std::size_t>(config, "num_classes");
  for (const auto& [object, key] :
       {std::pair{&config, "label_names"}, {&settings, "label_names"}, {&config, "labels"}}) {
    if (info.classes.empty()) info.classes = label_names(*object, key, classes);
  }

  data::Preprocessing& preprocessing = info.preprocessing;
  const auto size = field<std::vector<std::int64_t>>(settings, "input_size", {0, 0, 0});
  if (size.size() != 3) fail("\"input_size\" is {}, but must be [channels, height, width]", size);
  preprocessing.size = {size[1], size[2]};
  preprocessing.crop_fraction = field<double>(settings, "crop_pct");
  preprocessing.interpolation =
      data::parse_interpolation(field<std::string>(settings, "interpolation", "bicubic"));
  preprocessing.mean = field<std::vector<double>>(settings, "mean");
  preprocessing.deviation = field<std::vector<double>>(settings, "std");
  if (const auto mode = field<std::string>(settings, "crop_mode", "center"); mode != "center") {
    fail("its crop_mode is \"{}\", but only \"center\" is supported", mode);
  }
  return info;
}

/// The transformers package keeps the preprocessing in a file of its own.
ModelInfo info_of_dinov2(const Json& config, const std::filesystem::path& folder, bool built_in) {
  static const Json small = {{"hidden_size", 384},       {"num_hidden_layers", 12},
                             {"num_attention_heads", 6}, {"patch_size", 14},
                             {"hidden_act", "gelu"},     {"layer_norm_eps", 1e-6},
                             {"use_swiglu_ffn", false}};
  for (const auto& [name, value] : small.items()) {
    if (built_in && field<Json>(config, name.c_str(), value) != value) {
      fail("it has {} = {}, but dinov2_small has {}", name, config.at(name).dump(), value.dump());
    }
  }
  ModelInfo info{.architecture = "dinov2_small"};
  const auto kinds = field<std::vector<std::string>>(config, "architectures");
  if (std::ranges::count(kinds, "Dinov2ForImageClassification") > 0) {
    info.classes = label_names(config, "id2label", 0);
    // The package's own pipeline applies a sigmoid to a lone output.
    info.task = task_of_problem(config, info.classes.size() == 1 ? "multilabel" : "classify");
  }
  const std::filesystem::path path = folder / "preprocessor_config.json";
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return info;
  return reading(path, [&] {
    const Json settings = parse_json(std::ifstream(path));
    const Json crop = field<Json>(settings, "crop_size");
    const auto shorter_side = field<double>(field<Json>(settings, "size"), "shortest_edge");
    const int resample = field<int>(settings, "resample", 3);  // Pillow's numbers.
    if (!field(settings, "do_center_crop", true) || !field(settings, "do_normalize", true) ||
        shorter_side <= 0 || (resample != 2 && resample != 3)) {
      fail("only a bilinear or bicubic resize, a centre crop and normalisation are supported");
    }
    data::Preprocessing& preprocessing = info.preprocessing;
    preprocessing.size = {field<std::int64_t>(crop, "height"), field<std::int64_t>(crop, "width")};
    preprocessing.crop_fraction = static_cast<double>(preprocessing.size.height) / shorter_side;
    preprocessing.interpolation = data::parse_interpolation(resample == 2 ? "bilinear" : "bicubic");
    preprocessing.mean = field<std::vector<double>>(settings, "image_mean");
    preprocessing.deviation = field<std::vector<double>>(settings, "image_std");
    return info;
  });
}

bool is_dinov2(const Json& config) { return field<Json>(config, "model_type") == "dinov2"; }

/// Null if there is no such file.
Json read_config_object(const std::filesystem::path& path) {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return nullptr;
  return reading(path, [&] {
    Json config = parse_json(std::ifstream(path));
    if (!config.is_object()) fail("it holds {}, not an object", config.type_name());
    return config;
  });
}

}  // namespace

ModelInfo read_published_config(const std::filesystem::path& folder, const std::string& model,
                                bool own_network) {
  const std::filesystem::path path = folder / "config.json";
  const Json config = read_config_object(path);
  if (config.is_null()) return {};
  return reading(path, [&] {
    if (is_dinov2(config)) return info_of_dinov2(config, folder, !own_network);
    if (own_network) return info_of_timm(config);
    const auto architecture = field<std::string>(config, "architecture");
    if (architecture.empty() && model.empty() && config.contains("model_type")) {
      fail_as_unsupported("the transformers model " + config.at("model_type").dump());
    }
    if (!architecture.empty() && std::ranges::count(nn::model_names(), architecture) == 0) {
      fail_as_unsupported("the architecture " + architecture);
    }
    refuse_other_networks(config);
    return info_of_timm(config);
  });
}

std::vector<std::string> read_short_labels(const std::filesystem::path& config) {
  std::vector<std::string> names = label_names(read_config_object(config), "id2label", 0);
  for (std::string& name : names) name.resize(std::min(name.find(','), name.size()));
  return names;
}

std::string how_to_give_preprocessing(const std::filesystem::path& folder, const ModelInfo& info) {
  constexpr std::string_view kMean = "[0.485, 0.456, 0.406]";
  constexpr std::string_view kDeviation = "[0.229, 0.224, 0.225]";
  const Json config = read_config_object(folder / "config.json");
  if (is_dinov2(config)) {
    return fmt::format(
        "If they were trained with DINOv2's usual values, save this as {}:\n"
        R"({{"size": {{"shortest_edge": 256}}, "crop_size": {{"height": 224, "width": 224}}, )"
        R"("resample": 3, "image_mean": {}, "image_std": {}}})",
        (folder / "preprocessor_config.json").string(), kMean, kDeviation);
  }
  return fmt::format(
      "If they were trained with timm's usual values, {} {}:\n"
      R"({{{}"pretrained_cfg": {{"input_size": [{}, 224, 224], "crop_pct": 0.875, )"
      R"("interpolation": "bicubic", "mean": {}, "std": {}}}}})",
      config.is_null() ? "save this as" : "add what is missing of this to",
      (folder / "config.json").string(),
      info.architecture.empty() ? "" : fmt::format(R"("architecture": "{}", )", info.architecture),
      info.preprocessing.channels == 1 ? 1 : 3, kMean, kDeviation);
}

}  // namespace linnet::training
