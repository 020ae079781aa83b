#pragma once

#include <linnet/history.h>
#include <linnet/safetensors.h>

#include <filesystem>
#include <string>
#include <vector>

#include "vision/model/internal/model_file.h"

// The files that Linnet writes. docs/formats.md specifies them.
namespace linnet::training {

void write_model(const std::filesystem::path& path, const ModelFile& model);
/// Returns what is stored beside a model's graph.
nn::Metadata graph_metadata(const ModelInfo& info);

/// Sets the report's metrics, and with them the fields of the two accuracies.
void set_metrics(EpochReport& report, std::vector<TaskMetric> metrics);
/// Returns the text of metrics.jsonl.
std::string metrics_lines(const std::vector<EpochReport>& epochs);

}  // namespace linnet::training
