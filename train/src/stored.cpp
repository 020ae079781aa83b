#include "train/src/stored.h"

#include <linnet/safetensors.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/src/check.h"
#include "deploy/src/preprocessing_json.h"
#include "deploy/src/stored_graph.h"

namespace linnet {

// The names of these fields are part of the file formats.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RandomState, seed, step)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EpochReport, epoch, lr, train_loss, validation_loss, accuracy,
                                   balanced_accuracy, images_per_s, seconds)

namespace data {

void to_json(nlohmann::json& json, Augment augment) { json = to_string(augment); }
void from_json(const nlohmann::json& json, Augment& augment) {
  augment = parse_augment(json.get<std::string>());
}

}  // namespace data

namespace training {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, epochs, batch_size, lr, classifier_lr_scale,
                                   warmup_steps, weight_decay, label_smoothing, augment, balance,
                                   freeze_backbone, seed, weights, train_images, validation_images)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, epochs, best_epoch, random, batches, images, loss_sum,
                                   seconds)

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kFormatVersion = 1;
constexpr const char* kRecordKey = "linnet";
constexpr int kMaxJsonDepth = 32;

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Copying a value recurses, so the depth is limited.
template <typename Input>
Json parse(Input&& input) {
  return Json::parse(std::forward<Input>(input), [](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxJsonDepth) fail("it is nested more than {} deep", kMaxJsonDepth);
    return true;
  });
}

// Runs `read`, and names the file in what it throws.
template <typename Read>
auto reading(const fs::path& path, const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    fail("cannot read {}: {}", path.string(), error.what());
  } catch (const Error& error) {
    fail("cannot read {}: {}", path.string(), error.what());
  }
}

// A folder's name need not be UTF-8, as JSON text must. Such a name is kept as a list of bytes.
Json encode_names(const std::vector<std::string>& names) {
  Json list = Json::array();
  for (const std::string& name : names) {
    const bool is_utf8 = parse(dump(name)) == name;
    list.push_back(is_utf8 ? Json(name)
                           : Json(std::vector<std::uint8_t>(name.begin(), name.end())));
  }
  return list;
}

std::vector<std::string> decode_names(const Json& list) {
  std::vector<std::string> names;
  for (const Json& name : list) {
    if (name.is_string()) {
      names.push_back(name);
    } else {
      const std::vector<std::uint8_t> bytes = name;
      names.emplace_back(bytes.begin(), bytes.end());
    }
  }
  return names;
}

Json record_of(std::string_view kind, const ModelInfo& info) {
  return {{"kind", kind},
          {"version", kFormatVersion},
          {"architecture", info.architecture},
          {"classes", encode_names(info.classes)},
          {"preprocessing", info.preprocessing},
          {"split", info.split}};
}

Json parse_record(const std::string& text) {
  Json record = parse(text);
  const std::int64_t version = record.at("version");
  const std::string kind = record.at("kind");
  if (version < 1 || version > kFormatVersion) {
    fail("it has format version {}, but this release of Linnet reads versions 1 to {}", version,
         kFormatVersion);
  }
  if (kind != "model" && kind != "checkpoint" && kind != "graph") {
    fail("it is of kind \"{}\", which this release of Linnet does not know", kind);
  }
  return record;
}

ModelInfo info_of(const Json& record) {
  return {.architecture = record.at("architecture"),
          .classes = decode_names(record.at("classes")),
          .preprocessing = record.at("preprocessing"),
          .split = record.at("split")};
}

nn::TensorMap under(const std::string& prefix, const nn::TensorMap& tensors) {
  nn::TensorMap part;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) part[name.substr(prefix.size())] = tensor;
  }
  return part;
}

// timm writes label_names as a list. Its early configs hold pretrained_cfg's fields at the top.
ModelInfo info_of_timm(const Json& config) {
  const auto get = [](const Json& object, const char* key, auto fallback) {
    const bool given = object.contains(key) && !object.at(key).is_null();
    return given ? object.at(key).get<decltype(fallback)>() : fallback;
  };
  const Json& settings = config.contains("pretrained_cfg") ? config.at("pretrained_cfg") : config;
  ModelInfo info{.architecture = get(config, "architecture", std::string()),
                 .classes = get(config, "label_names", std::vector<std::string>())};

  data::Preprocessing& preprocessing = info.preprocessing;
  if (settings.contains("input_size")) {
    const Json& size = settings.at("input_size");  // [C, H, W]
    preprocessing.size = {size.at(1), size.at(2)};
  }
  preprocessing.crop_fraction = get(settings, "crop_pct", 0.0);
  preprocessing.interpolation =
      data::parse_interpolation(get(settings, "interpolation", std::string("bicubic")));
  preprocessing.mean = get(settings, "mean", std::vector<double>());
  preprocessing.deviation = get(settings, "std", std::vector<double>());
  const std::string crop_mode = get(settings, "crop_mode", std::string("center"));
  if (crop_mode != "center")
    fail("its crop_mode is \"{}\", but only \"center\" is supported", crop_mode);
  return info;
}

Json settings_of(const ModelInfo& info, const Recipe& recipe) {
  Json settings = recipe;
  settings.update(Json(info.preprocessing));
  settings["model"] = info.architecture;
  settings["classes"] = info.classes;
  return settings;
}

}  // namespace

ModelFile read_model(const fs::path& path) {
  const nn::Metadata metadata = nn::load_metadata(path);
  if (metadata.contains(deploy::kGraphKey)) {
    fail("{} is a captured or int8 graph, which can predict but holds no weights to train",
         path.string());
  }
  ModelFile model{.state = nn::load_tensors(path), .from_linnet = metadata.contains(kRecordKey)};
  const fs::path config = path.parent_path() / "config.json";
  if (model.from_linnet) {
    reading(path, [&] {
      const Json record = parse_record(metadata.at(kRecordKey));
      model.info = info_of(record);
      if (record.at("kind") == "checkpoint") model.state = under("model.", model.state);
    });
  } else if (std::error_code error; fs::is_regular_file(config, error)) {
    model.info = reading(config, [&] { return info_of_timm(parse(std::ifstream(config))); });
  }
  return model;
}

std::optional<GraphFile> read_graph(const fs::path& path) {
  const nn::Metadata metadata = nn::load_metadata(path);
  if (!metadata.contains(deploy::kGraphKey)) return {};
  const ModelInfo info = reading(path, [&] {
    if (!metadata.contains(kRecordKey)) fail("it is a graph without classes or preprocessing");
    return info_of(parse_record(metadata.at(kRecordKey)));
  });
  return GraphFile{info, deploy::load_graph(path)};
}

void write_graph(const fs::path& path, const GraphFile& file) {
  deploy::write_graph(path, file.graph, {{kRecordKey, dump(record_of("graph", file.info))}});
}

void write_model(const fs::path& path, const ModelFile& model) {
  // Hugging Face's tools look for "format".
  nn::save_tensors(path, model.state,
                   {{"format", "pt"}, {kRecordKey, dump(record_of("model", model.info))}});
}

Checkpoint read_checkpoint(const fs::path& path) {
  const nn::Metadata metadata = nn::load_metadata(path);
  const nn::TensorMap tensors = nn::load_tensors(path);
  return reading(path, [&] {
    if (!metadata.contains(kRecordKey)) fail("it is not one of Linnet's checkpoints");
    const Json record = parse_record(metadata.at(kRecordKey));
    if (record.at("kind") != "checkpoint") fail("it is a model, not a checkpoint");
    return Checkpoint{.model = {info_of(record), under("model.", tensors)},
                      .optimizer = under("optimizer.", tensors),
                      .best = under("best.", tensors),
                      .recipe = record.at("recipe"),
                      .progress = record.at("progress")};
  });
}

void write_checkpoint(const fs::path& path, const Checkpoint& checkpoint) {
  nn::TensorMap tensors;
  const auto add = [&](const std::string& prefix, const nn::TensorMap& part) {
    for (const auto& [name, tensor] : part) tensors[prefix + name] = tensor;
  };
  add("model.", checkpoint.model.state);
  add("optimizer.", checkpoint.optimizer);
  add("best.", checkpoint.best);

  Json record = record_of("checkpoint", checkpoint.model.info);
  record["recipe"] = checkpoint.recipe;
  record["progress"] = checkpoint.progress;
  nn::save_tensors(path, tensors, {{kRecordKey, dump(record)}});
}

std::vector<std::string> conflicts(const ModelInfo& info, const Recipe& recipe,
                                   const Checkpoint& checkpoint) {
  const Json now = settings_of(info, recipe);
  const Json then = settings_of(checkpoint.model.info, checkpoint.recipe);
  std::vector<std::string> phrases;
  for (const auto& item : now.items()) {
    const std::string is = dump(item.value());
    const std::string was = dump(then.at(item.key()));
    if (is != was) phrases.push_back(fmt::format("{} is {}, but was {}", item.key(), is, was));
  }
  return phrases;
}

std::string metrics_lines(const std::vector<EpochReport>& epochs) {
  std::string text;
  for (const EpochReport& epoch : epochs) text += dump(epoch) + '\n';
  return text;
}

}  // namespace training
}  // namespace linnet
