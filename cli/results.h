#pragma once

#include <linnet/embedder.h>
#include <linnet/trainer.h>

#include <string>

#include "commands.h"
#include "json.h"

// What each command prints on standard output, as text or as JSON.
namespace linnet::cli {

struct BenchResult {
  double step_ms = 0;
  double peak_rss_mib = 0;
  double step_rss_mib = 0;
};

struct FileSizes {
  std::uintmax_t before = 0;
  std::uintmax_t after = 0;
};

/// Adds a list such as `per_class`, with the metrics of each.
void add_class_scores(Json& json, const TaskScores& scores, const Presenter& presenter);
/// Prints a path and its columns, with tabs between them.
void print_line(const std::string& path, const std::vector<std::string>& columns);

void print_check(const Trainer& trainer, const std::vector<data::Finding>& findings,
                 const std::vector<std::string>& samples, bool json);
void print_training(const Trainer& trainer, const TrainResult& result, double seconds, bool json);
void print_scores(const Predictor& predictor, const TaskScores& scores,
                  const EvalArguments& arguments, bool json);
void print_quantization(const QuantizedPredictor& report, const std::string& out, FileSizes sizes,
                        bool json);
void print_embeddings(const Embeddings& embeddings, const std::string& out, bool json);
void print_export(const ExportArguments& arguments, const deploy::Graph& graph,
                  const std::vector<std::string>& outputs, bool json);
void print_bench(const BenchArguments& arguments, const BenchResult& result, bool json);

/// Adds the "interval" of the metric that has one.
void add_interval(Json& json, const TaskScores& scores);
/// Returns sentences on how far the scores can be trusted.
std::vector<std::string> describe_interval(const TaskScores& scores);

}  // namespace linnet::cli
