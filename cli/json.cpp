#include "json.h"

#include <fmt/format.h>

#include "terminal.h"

namespace linnet::cli {
namespace {

// Names need not be UTF-8, as JSON must, and different names have to stay different.
void spell_out_bytes(Json& json) {
  if (json.is_string()) json = data::to_utf8(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (Json& value : json) spell_out_bytes(value);
}

}  // namespace

std::string json_text(Json object, std::string_view more) {
  spell_out_bytes(object);
  std::string text = object.dump(-1, ' ', true);
  return more == "{}" ? text : text.replace(text.size() - 1, 1, ",").append(more.substr(1));
}

void print_json(Json object, std::string_view more) {
  object["warnings"] = console().warnings;
  print_result("{}\n", json_text(std::move(object), more));
}

void add_skipped(Json& json, const std::vector<data::Skipped>& skipped) {
  json["skipped"] = skipped.size();
  Json& files = json["skipped_files"] = Json::array();
  for (const auto& [name, cause] : skipped) files.push_back({{"path", name}, {"cause", cause}});
}

void add_metrics(Json& json, const std::vector<TaskMetric>& metrics, const std::string& prefix,
                 const std::string& suffix) {
  for (const TaskMetric& metric : metrics)
    json[fmt::format("{}{}{}", prefix, metric.name, suffix)] = metric.value;
}

std::string percent(double share) { return TaskMetric{"", share, true}.text(); }

}  // namespace linnet::cli
