#pragma once

#include <CLI/App.hpp>

#include "commands.h"

// The flags of each command, and the arguments that they fill.
namespace linnet::cli {

struct CommonArguments {
  int threads = 0;
  bool json = false;
};

void add_config_flag(CLI::App& app);
void add_common_flags(CLI::App& command, CommonArguments& arguments);
void add_model_flags(CLI::App& command, ModelArguments& arguments);

void add_train_flags(CLI::App& command, TrainArguments& arguments);
void add_eval_flags(CLI::App& command, EvalArguments& arguments);
void add_predict_flags(CLI::App& command, PredictArguments& arguments);
void add_embed_flags(CLI::App& command, EmbedArguments& arguments);
void add_quantize_flags(CLI::App& command, QuantizeArguments& arguments);
void add_export_flags(CLI::App& command, ExportArguments& arguments);
void add_bench_flags(CLI::App& command, BenchArguments& arguments);

}  // namespace linnet::cli
