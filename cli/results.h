#pragma once

#include <linnet/trainer.h>

#include <string>

#include "commands.h"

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

void print_training(const Trainer& trainer, const TrainResult& result, bool json);
void print_evaluation(const Evaluation& evaluation, bool json);
void print_prediction(const std::string& path, const Classifier& classifier,
                      const Prediction& prediction, int top, bool json);
void print_quantization(const QuantizeReport& report, const std::string& out, FileSizes sizes,
                        bool json);
void print_export(const ExportArguments& arguments, const deploy::Graph& graph, bool json);
void print_bench(const BenchArguments& arguments, const BenchResult& result, bool json);

}  // namespace linnet::cli
