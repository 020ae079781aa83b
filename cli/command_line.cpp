#include "command_line.h"

#include <linnet/distributed.h>
#include <linnet/predictor.h>
#include <linnet/runtime.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <sstream>

#include "commands.h"
#include "flags.h"
#include "help.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

/// The parser, and the arguments that its flags fill.
struct Parser {
  Parser();

  CLI::App app{"Trains and runs image models on the CPU: classes, tags, numbers, masks and boxes.",
               "linnet"};
  CommonArguments common;
  ModelArguments model;
  TrainArguments train_arguments;
  EvalArguments eval_arguments;
  PredictArguments predict_arguments;
  EmbedArguments embed_arguments;
  QuantizeArguments quantize_arguments;
  ExportArguments export_arguments;
  BenchArguments bench_arguments;
};

Parser::Parser() {
  app.set_version_flag("--version", "linnet " LINNET_VERSION);
  app.require_subcommand(0, 1);
  use_grouped_help(app);
  set_examples(app, {"train --data photos --out run", "predict --weights run new-photos"});
  // As with most commands, a flag that is given again replaces the earlier value.
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);

  CLI::App& train = *app.add_subcommand("train", "Train or fine-tune a model on a folder or table");
  add_train_flags(train, train_arguments);
  set_examples(train,
               {"--data photos --out run",
                "--data photos --weights timm/resnet18.a1_in1k --epochs 20", "--resume --out run"});
  CLI::App& check = *app.add_subcommand("check", "Look for what would mislead a training run");
  add_train_flags(check, train_arguments);
  set_examples(check, {"--data photos", "--data table.csv --target weight"});
  add_config_flag(app);

  CLI::App& eval = *app.add_subcommand("eval", "Score a model on held-out images");
  add_model_flags(eval, model);
  add_eval_flags(eval, eval_arguments);
  set_examples(eval, {"--weights run --data photos",
                      "--weights run --data other-photos --mistakes --out review"});

  CLI::App& predict = *app.add_subcommand("predict", "Run a model on images");
  add_model_flags(predict, model);
  add_predict_flags(predict, predict_arguments);
  set_examples(predict, {"--weights run --top 3 one.jpg new-photos",
                         "--weights run --format csv new-photos > answers.csv",
                         "--weights run --out pictures new-photos"});

  CLI::App& embed = *app.add_subcommand("embed", "Write the pooled features of images");
  add_model_flags(embed, model);
  embed.remove_option(embed.get_option("--labels"));
  add_embed_flags(embed, embed_arguments);
  set_examples(embed, {"--weights facebook/dinov2-small --out features.npy photos"});

  CLI::App& quantize = *app.add_subcommand("quantize", "Make an int8 model");
  add_model_flags(quantize, model);
  add_quantize_flags(quantize, quantize_arguments);
  set_examples(quantize, {"--weights run --data photos --out int8.safetensors"});

  CLI::App& onnx = *app.add_subcommand("export", "Write a model, or any graph, as ONNX");
  add_model_flags(onnx, model);
  add_export_flags(onnx, export_arguments);
  set_examples(onnx, {"--weights run --out model.onnx"});

  CLI::App& bench =
      *app.add_subcommand("bench", "Time a training step, or inference, on random images");
  add_bench_flags(bench, bench_arguments);
  set_examples(bench, {"--model resnet18 --batch-size 16 --profile",
                       "--weights int8.safetensors --batch-size 1"});

  for (CLI::App* command : app.get_subcommands({})) add_common_flags(*command, common);
}

int run_parsed(Parser& parsed) {
  const std::string command = parsed.app.get_subcommands()[0]->get_name();
  // Joining the other ranks divides the cores among them, which --threads then overrides.
  if (command == "train") console().rank = distributed::rank();
  if (const int threads = parsed.common.threads; threads > 0) {
    set_num_threads(threads);
    parsed.train_arguments.options.threads = threads;
  }
  const bool json = parsed.common.json;
  if (command == "train") return run_train(parsed.train_arguments, json);
  if (command == "check") return run_check(parsed.train_arguments, json);
  if (command == "bench") return run_bench(parsed.bench_arguments, json);

  // Some commands look at the file of the weights before a Predictor opens it.
  ModelArguments& model = parsed.model;
  model.weights = locate_weights(model.weights, model.model);
  if (command == "eval") return run_eval(model, parsed.eval_arguments, json);
  if (command == "predict") return run_predict(model, parsed.predict_arguments, json);
  if (command == "embed") return run_embed(model, parsed.embed_arguments, json);
  if (command == "quantize") return run_quantize(model, parsed.quantize_arguments, json);
  return run_export(model, parsed.export_arguments, json);
}

}  // namespace

int run_command(std::vector<std::string> arguments) {
  Parser parser;
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  try {
    parser.app.parse(arguments);
  } catch (const CLI::Success& request) {
    std::ostringstream help;
    parser.app.exit(request, help);
    console().write_result(help.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (!parser.app.get_subcommands().empty()) return run_parsed(parser);
  console().write_note(parser.app.help());
  return kWrongUsage;
}

std::vector<FlagInfo> flags_of(const std::string& command) {
  const Parser parser;
  std::vector<FlagInfo> flags;
  for (const CLI::Option* flag : listed_flags(*parser.app.get_subcommand(command))) {
    if (flag->get_positional()) continue;
    flags.push_back({flag->get_lnames()[0], flag->get_description(), value_name(*flag),
                     flag->get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll});
  }
  return flags;
}

}  // namespace linnet::cli
