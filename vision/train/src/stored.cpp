#include "vision/train/internal/stored.h"
#include "nn/internal/metadata_keys.h"

#include <linnet/safetensors.h>

#include <cmath>
#include "core/internal/check.h"
#include "vision/data/internal/split_record.h"
#include "vision/image/internal/preprocessing_json.h"
#include "vision/model/internal/record.h"

namespace linnet {

// The names of these fields are part of the file formats.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RandomState, seed, step)

void to_json(nlohmann::json& json, const TaskMetric& metric) {
  json = nlohmann::json::array({metric.name, metric.value, metric.is_share});
}
void from_json(const nlohmann::json& json, TaskMetric& metric) {
  metric = {json.at(0), json.at(1).is_null() ? NAN : json[1].get<double>(), json.at(2)};
}

void to_json(nlohmann::json& json, const EpochReport& report) {
  json = {{"epoch", report.epoch},
          {"lr", report.lr},
          {"train_loss", report.train_loss},
          {"validation_loss", report.validation_loss},
          {"images_per_s", report.images_per_s},
          {"seconds", report.seconds},
          {"metrics", report.metrics}};
}
void from_json(const nlohmann::json& json, EpochReport& report) {
  report = {.epoch = json.at("epoch"),
            .lr = json.at("lr"),
            .train_loss = json.at("train_loss"),
            .validation_loss = json.at("validation_loss"),
            .images_per_s = json.at("images_per_s"),
            .seconds = json.at("seconds")};
  if (json.contains("metrics")) return training::set_metrics(report, json["metrics"]);
  training::set_metrics(report, {{"balanced_accuracy", json.at("balanced_accuracy"), true},
                                 {"accuracy", json.at("accuracy"), true}});
}

namespace data {

void to_json(nlohmann::json& json, Augment augment) { json = to_string(augment); }
void from_json(const nlohmann::json& json, Augment& augment) {
  augment = parse_augment(json.get<std::string>());
}

}  // namespace data

namespace training {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, epochs, batch_size, lr, classifier_lr_scale,
                                   warmup_steps, weight_decay, label_smoothing, augment, balance,
                                   freeze_backbone, seed, weights, train_images, validation_images,
                                   optimizer, whiten, alternate_flips, shifts, views, own_loss,
                                   own_optimizer, own_metric, head, freeze_early_stages,
                                   even_batches)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Setup, folder, folders_are_classes, validation_fraction,
                                   mixed_precision, sync_batch_norm, patience, threads, cache_bytes,
                                   replaces_weights, start_time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, epochs, best_epoch, random, batches, images, loss_sum,
                                   seconds)

namespace {

namespace fs = std::filesystem;

using nn::kRecordKey;

constexpr const char* kMasksTensor = "masks";

std::string abridged_record(std::string_view kind, const ModelInfo& info) {
  return dump(record_of(kind, info, data::SplitRecord::abridge(info.split)));
}

Recipe recipe_of(const Json& record) {
  Json recipe = record.at("recipe");
  const Json defaults = Recipe();
  for (const char* later :
       {"optimizer", "whiten", "alternate_flips", "shifts", "views", "own_loss", "own_optimizer",
        "own_metric", "head", "freeze_early_stages", "even_batches"}) {
    recipe.emplace(later, defaults.at(later));
  }
  return recipe;
}

Setup setup_of(const Json& record) {
  if (!record.contains("setup")) return {};
  Json setup = record.at("setup");
  const std::string folder = decode_names(Json::array({setup.at("folder")})).at(0);
  setup["folder"] = folder;
  setup.emplace("start_time", 0);
  return setup;
}

Json settings_of(const ModelInfo& info, const Recipe& recipe) {
  Json settings = recipe;
  settings.erase("head");
  settings.update(Json(info.preprocessing));
  settings["model"] = info.architecture;
  settings["classes"] = encode_names(info.classes);
  settings["task"] = info.task;
  settings.update(encode_targets(info.targets));
  // Whatever these change shows in the images and their targets.
  for (const char* key : {"layout", "image_folder", "encoding"}) settings.erase(key);
  settings.emplace("range", nullptr);
  settings.emplace("tile_scale", nullptr);
  return settings;
}

}  // namespace

nn::Metadata graph_metadata(const ModelInfo& info) {
  return {{kRecordKey, abridged_record("graph", info)}};
}

void write_model(const fs::path& path, const ModelFile& model) {
  // Hugging Face's tools look for "format".
  nn::save_tensors(path, model.state,
                   {{"format", "pt"}, {kRecordKey, abridged_record("model", model.info)}});
}

Checkpoint read_checkpoint(const fs::path& path) {
  const nn::Metadata metadata = nn::load_metadata(path);
  const nn::TensorMap tensors = nn::load_tensors(path);
  return reading(path, [&] {
    if (!metadata.contains(kRecordKey)) fail("it is not one of Linnet's checkpoints");
    const Json record = parse_record(metadata.at(kRecordKey));
    if (record.at("kind") != "checkpoint") fail("it is a model, not a checkpoint");
    return Checkpoint{.model = model_in(record, tensors),
                      .optimizer = tensors_under("optimizer.", tensors),
                      .best = tensors_under("best.", tensors),
                      .recipe = recipe_of(record),
                      .progress = record.at("progress"),
                      .setup = setup_of(record),
                      .masks = tensors.contains(kMasksTensor)
                                   ? tensors.at(kMasksTensor).to_vector<std::int64_t>()
                                   : std::vector<std::int64_t>()};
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
  const std::string& split = checkpoint.model.info.split;
  tensors[kSplitTensor] = from_vector(std::vector<std::uint8_t>(split.begin(), split.end()));
  if (!checkpoint.masks.empty()) tensors[kMasksTensor] = from_vector(checkpoint.masks);

  Json record = record_of("checkpoint", checkpoint.model.info, "");
  record["recipe"] = checkpoint.recipe;
  record["progress"] = checkpoint.progress;
  record["setup"] = checkpoint.setup;
  record["setup"]["folder"] = encode_names({checkpoint.setup.folder}).at(0);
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

void set_metrics(EpochReport& report, std::vector<TaskMetric> metrics) {
  if (metrics.empty()) fail("an epoch has no metrics");
  for (const TaskMetric& metric : metrics) {
    if (metric.name == "accuracy") report.accuracy = metric.value;
    if (metric.name == "balanced_accuracy") report.balanced_accuracy = metric.value;
  }
  report.metrics = std::move(metrics);
}

std::string metrics_lines(const std::vector<EpochReport>& epochs) {
  std::string text;
  for (const EpochReport& epoch : epochs) {
    Json line = epoch;
    line.erase("metrics");
    for (const TaskMetric& metric : epoch.metrics) line.emplace(metric.name, metric.value);
    text += dump(line) + '\n';
  }
  return text;
}

}  // namespace training
}  // namespace linnet
