#include <fmt/format.h>
#include <linnet/distributed.h>
#include <linnet/predictor.h>
#include <linnet/runtime.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "commands.h"
#include "flags.h"
#include "help.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

std::filesystem::path locate_weights(const std::filesystem::path& weights,
                                     const std::string& model) {
  ProgressBar bar;
  return fetch_weights(weights, showing_downloads(bar, model));
}

int run(int argc, char** argv) {
  CLI::App app("Trains and runs image models on the CPU: classes, tags, numbers, masks and boxes.",
               "linnet");
  app.set_version_flag("--version", "linnet " LINNET_VERSION);
  app.require_subcommand(0, 1);
  use_grouped_help(app);
  set_examples(app, {"train --data photos --out run", "predict --weights run new-photos"});
  // As with most commands, a flag that is given again replaces the earlier value.
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);

  TrainArguments train_arguments;
  CLI::App& train = *app.add_subcommand("train", "Train or fine-tune a model on a folder or table");
  add_train_flags(train, train_arguments);
  set_examples(train,
               {"--data photos --out run",
                "--data photos --weights timm/resnet18.a1_in1k --epochs 20", "--resume --out run"});
  CLI::App& check = *app.add_subcommand("check", "Look for what would mislead a training run");
  add_train_flags(check, train_arguments);
  set_examples(check, {"--data photos", "--data table.csv --target weight"});
  add_config_flag(app);

  ModelArguments model;
  EvalArguments eval_arguments;
  CLI::App& eval = *app.add_subcommand("eval", "Score a model on held-out images");
  add_model_flags(eval, model);
  add_eval_flags(eval, eval_arguments);
  set_examples(eval, {"--weights run --data photos",
                      "--weights run --data other-photos --mistakes --out review"});

  PredictArguments predict_arguments;
  CLI::App& predict = *app.add_subcommand("predict", "Run a model on images");
  add_model_flags(predict, model);
  add_predict_flags(predict, predict_arguments);
  set_examples(predict, {"--weights run --top 3 one.jpg new-photos",
                         "--weights run --format csv new-photos > answers.csv",
                         "--weights run --out pictures new-photos"});

  EmbedArguments embed_arguments;
  CLI::App& embed = *app.add_subcommand("embed", "Write the pooled features of images");
  add_model_flags(embed, model);
  embed.remove_option(embed.get_option("--labels"));
  add_embed_flags(embed, embed_arguments);
  set_examples(embed, {"--weights facebook/dinov2-small --out features.npy photos"});

  QuantizeArguments quantize_arguments;
  CLI::App& quantize = *app.add_subcommand("quantize", "Make an int8 model");
  add_model_flags(quantize, model);
  add_quantize_flags(quantize, quantize_arguments);
  set_examples(quantize, {"--weights run --data photos --out int8.safetensors"});

  ExportArguments export_arguments;
  CLI::App& onnx = *app.add_subcommand("export", "Write a model, or any graph, as ONNX");
  add_model_flags(onnx, model);
  add_export_flags(onnx, export_arguments);
  set_examples(onnx, {"--weights run --out model.onnx"});

  BenchArguments bench_arguments;
  CLI::App& bench =
      *app.add_subcommand("bench", "Time a training step, or inference, on random images");
  add_bench_flags(bench, bench_arguments);
  set_examples(bench, {"--model resnet18 --batch-size 16 --profile",
                       "--weights int8.safetensors --batch-size 1"});

  CommonArguments common;
  for (CLI::App* command : app.get_subcommands({})) add_common_flags(*command, common);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    print_error(std::string(error.what()) + "\nRun with --help for the flags.");
    return kWrongUsage;
  }

  // Joining the other ranks divides the cores among them, which --threads then overrides.
  if (train) speak_as_rank(distributed::rank());
  if (common.threads > 0) set_num_threads(common.threads);
  if (common.threads > 0) train_arguments.options.threads = common.threads;
  // Some commands look at the file of the weights before a Predictor opens it.
  if (!model.weights.empty())
    model.weights = find_weights(locate_weights(model.weights, model.model));
  bench_arguments.weights = locate_weights(bench_arguments.weights, "");
  const bool json = common.json;
  if (train) return run_train(train_arguments, json);
  if (check) return run_check(train_arguments, json);
  if (eval) return run_eval(model, eval_arguments, json);
  if (predict) return run_predict(model, predict_arguments, json);
  if (embed) return run_embed(model, embed_arguments, json);
  if (quantize) return run_quantize(model, quantize_arguments, json);
  if (onnx) return run_export(model, export_arguments, json);
  if (bench) return run_bench(bench_arguments, json);
  fmt::print(stderr, "{}", app.help());
  return kWrongUsage;
}

}  // namespace
}  // namespace linnet::cli

int main(int argc, char** argv) {
  using namespace linnet::cli;
  // A write past the file size limit then fails with a cause, like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = run(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    print_error("cannot write to standard output");
  } catch (const linnet::distributed::SecondaryError&) {
    return kFailed;  // Another rank gives the cause.
  } catch (const std::bad_alloc&) {
    print_error("out of memory; try a smaller batch or image size");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kFailed;
}
