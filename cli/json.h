#pragma once

#include <linnet/task_scores.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

// What the commands' results share.
namespace linnet::cli {

using Json = nlohmann::ordered_json;

/// Returns one line of ASCII, with the fields of `object` and then those of the JSON text `more`.
std::string json_text(Json object, std::string_view more = "{}");
/// Prints that line, with the warnings so far.
void print_json(Json object, std::string_view more = "{}");

void add_skipped(Json& json, const std::vector<data::Skipped>& skipped);
/// A field for each, by its name between the prefix and the suffix.
void add_metrics(Json& json, const std::vector<TaskMetric>& metrics, const std::string& prefix = {},
                 const std::string& suffix = {});

std::string percent(double share);

}  // namespace linnet::cli
