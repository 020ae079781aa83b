#include <fmt/format.h>
#include <linnet/distributed.h>
#include <linnet/models.h>
#include <linnet/runtime.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstdio>

#include "commands.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

// CLI11 alone would read 010 as octal, and wrap a negative number into an unsigned one.
template <typename T>
T parse_number(const std::string& flag, const std::string& text, T low, T high) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < low || value > high) {
    throw CLI::ValidationError(
        flag, fmt::format("\"{}\" is not a whole number from {} to {}", text, low, high));
  }
  return value;
}

template <typename Store>
CLI::Option* add_text(CLI::App& command, const std::string& flag, const std::string& help,
                      Store store) {
  return command.add_option_function<std::string>(flag, std::move(store), help);
}

template <typename T>
void add_number(CLI::App& command, const std::string& flag, T& value, const std::string& help,
                std::type_identity_t<T> low = 1, std::type_identity_t<T> high = 1'000'000) {
  add_text(command, flag, help, [=, &value](const std::string& text) {
    value = parse_number(flag, text, low, high);
  })->type_name("N");
}

void add_image_size(CLI::App& command, Size2d& size, const std::string& help) {
  add_text(command, "--image-size", help, [&size](const std::string& text) {
    const auto side = [](const std::string& part) {
      return parse_number<std::int64_t>("--image-size", part, 1, 8192);
    };
    const std::size_t cross = text.find_first_of("xX");
    const std::int64_t height = side(text.substr(0, cross));
    size = {height, cross == std::string::npos ? height : side(text.substr(cross + 1))};
  })->type_name("N|HxW");
}

void add_model(CLI::App& command, std::string& model, const std::string& help) {
  command.add_option("--model", model, help)
      ->check(CLI::IsMember(nn::model_names()))
      ->type_name("");
}

void add_precision(CLI::App& command) {
  add_text(command, "--precision", "Of the arithmetic", [](const std::string& text) {
    if (text != "fp32") {
      throw CLI::ValidationError("--precision", "this release has only fp32, not " + text);
    }
  })->type_name("fp32");
}

void add_data(CLI::App& command, std::string& folder) {
  command
      .add_option("--data", folder,
                  "A folder of IDX files, of one subfolder per class, or of train/ and val/")
      ->required()
      ->type_name("DIR");
}

void add_train_flags(CLI::App& command, TrainArguments& arguments) {
  TrainOptions& options = arguments.options;
  add_data(command, arguments.data);
  add_model(command, options.model, "Default: that of the weights, or mobilenet_small");
  add_text(command, "--out", "Default: a new folder under runs/, or with --resume the latest",
           [&](const std::string& text) { options.out = text; })
      ->type_name("DIR");
  add_number(command, "--epochs", options.epochs, "Default: 10");
  add_number(command, "--batch-size", options.batch_size,
             "Of all ranks together. Default: 128 for many small images, or 32");
  command
      .add_option_function<double>(
          "--lr",
          [&](double lr) {
            if (!std::isfinite(lr) || lr <= 0)
              throw CLI::ValidationError("--lr", "must be above 0");
            options.lr = lr;
          },
          "The peak learning rate. Default: follows the batch size and --weights")
      ->type_name("RATE");
  add_image_size(command, options.preprocessing.size, "Default: follows the weights or the data");
  add_text(
      command, "--resize", "How an image reaches that size",
      [&](const std::string& text) { options.preprocessing.resize = data::parse_resize(text); })
      ->check(CLI::IsMember({"crop", "squash", "pad"}))
      ->type_name("");
  add_text(command, "--augment", "Default: follows the data",
           [&](const std::string& text) { options.augment = data::parse_augment(text); })
      ->check(CLI::IsMember({"none", "flips", "photo"}))
      ->type_name("");
  command.add_flag("--balance", options.balance, "Draw each class equally often");
  add_number(command, "--seed", options.seed, "Default: 0", 0, UINT64_MAX);
  add_text(command, "--weights", "Fine-tune these, from Linnet or timm",
           [&](const std::string& text) {
             if (text.empty()) throw CLI::ValidationError("--weights", "is empty");
             options.weights = text;
           })
      ->type_name("FILE");
  command.add_flag("--freeze-backbone", options.freeze_backbone, "Train only the classifier");
  command.add_flag("--sync-batch-norm", options.sync_batch_norm,
                   "Under mpirun, normalise over the whole batch, not each rank's shard");
  add_text(command, "--cache-mib", "Memory for decoded images. Default: 1024",
           [&](const std::string& text) {
             options.cache_bytes = parse_number<std::int64_t>("--cache-mib", text, 0, 1 << 30)
                                   << 20;
           })
      ->type_name("N");
  add_precision(command);
  command.add_flag("--resume", options.resume, "Carry on from the checkpoint, if there is one");
  command.add_flag("--overwrite", options.overwrite, "Replace another run's files in --out");
}

void add_model_flags(CLI::App& command, ModelArguments& arguments) {
  command.add_option("--weights", arguments.weights, "A safetensors file, from Linnet or timm")
      ->required()
      ->type_name("FILE");
  add_model(command, arguments.model, "For weights that have no config.json beside them");
  command.add_option("--labels", arguments.labels, "The names of the classes, one a line")
      ->type_name("FILE");
}

void add_bench_flags(CLI::App& command, BenchArguments& arguments) {
  add_model(command, arguments.model, "Default: mobilenet_small");
  add_image_size(command, arguments.image_size, "Default: 224");
  add_number(command, "--batch-size", arguments.batch_size, "Default: 32");
  add_number(command, "--steps", arguments.steps, "To time, after two untimed ones. Default: 10");
  add_precision(command);
  command.add_flag("--inference", arguments.inference, "Only a forward pass, in evaluation mode");
  command.add_flag("--profile", arguments.profile, "Print the time of each op");
  command.add_flag("--no-fusion", arguments.no_fusion,
                   "Run batch norm and activations on their own");
}

int run(int argc, char** argv) {
  CLI::App app("Trains and runs image classifiers on the CPU.", "linnet");
  app.set_version_flag("--version", "linnet " LINNET_VERSION);
  app.require_subcommand(0, 1);
  // As with most commands, a flag that is given again replaces the earlier value.
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);

  TrainArguments train_arguments;
  CLI::App& train = *app.add_subcommand("train", "Train or fine-tune a model on a folder");
  add_train_flags(train, train_arguments);

  ModelArguments model;
  std::string folder;
  CLI::App& eval = *app.add_subcommand("eval", "Score a model on a folder's held-out images");
  add_model_flags(eval, model);
  add_data(eval, folder);

  int top = 1;
  std::vector<std::string> inputs;
  CLI::App& predict = *app.add_subcommand("predict", "Classify images");
  add_model_flags(predict, model);
  add_number(predict, "--top", top, "How many classes to show. Default: 1");
  predict.add_option("images", inputs, "Files or folders")
      ->required()
      ->take_all()
      ->type_name("PATH");

  BenchArguments bench_arguments;
  CLI::App& bench = *app.add_subcommand("bench", "Time a training step on random images");
  add_bench_flags(bench, bench_arguments);

  int threads = 0;
  bool json = false;
  for (CLI::App* command : {&train, &eval, &predict, &bench}) {
    add_number(*command, "--threads", threads, "Default: one for each core", 1, 1024);
    command->add_flag("--json", json, "Print the result as JSON");
  }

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
  if (threads > 0) set_num_threads(threads);
  if (train) return run_train(train_arguments, json);
  if (eval) return run_eval(model, folder, json);
  if (predict) return run_predict(model, inputs, top, json);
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
