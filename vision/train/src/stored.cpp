#include "vision/train/internal/stored.h"

#include <linnet/checkpoint.h>

#include <cmath>

#include "nn/internal/metadata_keys.h"
#include "vision/data/internal/split_record.h"
#include "vision/model/internal/record.h"
#include "vision/train/internal/network.h"

namespace linnet {

// The names of these fields are part of the file formats.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RandomState, seed, step)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EpochProgress, batches, images, loss_sum, seconds)

namespace {

/// JSON has no NaN, and writes null for it.
double number_or_nan(const nlohmann::json& json) {
  return json.is_null() ? NAN : json.get<double>();
}

}  // namespace

void to_json(nlohmann::json& json, const TaskMetric& metric) {
  json = nlohmann::json::array({metric.name, metric.value, metric.is_share});
}
void from_json(const nlohmann::json& json, TaskMetric& metric) {
  metric = {json.at(0), number_or_nan(json.at(1)), json.at(2)};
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
            .validation_loss = number_or_nan(json.at("validation_loss")),
            .images_per_s = json.at("images_per_s"),
            .seconds = json.at("seconds")};
  training::set_metrics(report, json.at("metrics"));
}

namespace {

std::string abridged_record(std::string_view kind, const ModelInfo& info) {
  return dump(record_of(kind, info, data::SplitRecord::abridge(info.split)));
}

bool is_reserved(std::string_view name) {
  return name == kSplitTensor || name.starts_with("model.") || name.starts_with("optimizer.") ||
         name.starts_with("best.");
}

}  // namespace

Checkpoint Checkpoint::load(const std::filesystem::path& path) {
  const nn::TensorFile file = nn::read_tensor_file(path);
  return reading(path, [&] {
    if (!file.metadata.contains(nn::kRecordKey)) fail("it is not one of Linnet's checkpoints");
    const Json record = parse_record(file.metadata.at(nn::kRecordKey));
    if (record.at("kind") != "checkpoint") fail("it is a model, not a checkpoint");
    const ModelFile model = model_in(record, file.tensors);
    const Json& progress = record.at("progress");
    nn::TensorMap extra = file.tensors;
    std::erase_if(extra, [](const auto& entry) { return is_reserved(entry.first); });
    return Checkpoint{
        .info = model.info,
        .model = model.state,
        .optimizer = tensors_under("optimizer.", file.tensors),
        .history = {.epochs = progress.at("epochs"),
                    .best_epoch = progress.at("best_epoch"),
                    .best_state = tensors_under("best.", file.tensors),
                    .lower_is_better = progress.value("lower_is_better", false),
                    .start_time = record.at("setup").at("start_time")},
        .random = progress.at("random"),
        .progress = progress,
        .extra = extra,
        .settings = dump({{"recipe", record.at("recipe")}, {"setup", record["setup"]}})};
  });
}

void Checkpoint::save(const std::filesystem::path& path) const {
  training::check_finite(model);
  nn::TensorMap tensors;
  const auto add = [&](const std::string& prefix, const nn::TensorMap& part) {
    for (const auto& [name, tensor] : part) tensors[prefix + name] = tensor;
  };
  add("model.", model);
  add("optimizer.", optimizer);
  add("best.", history.best_state);
  for (const auto& [name, tensor] : extra) {
    if (is_reserved(name))
      fail("Checkpoint::save: the name {} is taken, so no extra tensor can have it", name);
    tensors[name] = tensor;
  }
  tensors[kSplitTensor] =
      from_vector(std::vector<std::uint8_t>(info.split.begin(), info.split.end()));

  Json record = record_of("checkpoint", info, "");
  record["recipe"] = Json::object();
  if (!settings.empty()) record.update(parse_json(settings));
  record["setup"]["start_time"] = history.start_time;
  record["progress"] = progress;
  record["progress"].update({{"epochs", history.epochs},
                             {"best_epoch", history.best_epoch},
                             {"lower_is_better", history.lower_is_better},
                             {"random", random}});
  nn::save_tensors(path, tensors, {{nn::kRecordKey, dump(record)}});
}

namespace training {

nn::Metadata graph_metadata(const ModelInfo& info) {
  return {{nn::kRecordKey, abridged_record("graph", info)}};
}

void write_model(const std::filesystem::path& path, const ModelFile& model) {
  // Hugging Face's tools look for "format".
  nn::save_tensors(path, model.state,
                   {{"format", "pt"}, {nn::kRecordKey, abridged_record("model", model.info)}});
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
