#include "flags.h"

#include <fmt/format.h>
#include <linnet/models.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

namespace linnet::cli {
namespace {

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

void add_out(CLI::App& command, std::string& path, const std::string& help) {
  add_text(command, "--out", help,
           [&path](const std::string& text) {
             if (text.empty()) throw CLI::ValidationError("--out", "is empty");
             path = text;
           })
      ->required()
      ->type_name("FILE");
}

void add_quantity(CLI::App& command, const std::string& flag, double& value,
                  const std::string& help, double low, double high) {
  command
      .add_option_function<double>(
          flag,
          [=, &value](double given) {
            if (!(given >= low && given <= high))
              throw CLI::ValidationError(flag, fmt::format("must be from {} to {}", low, high));
            value = given;
          },
          help)
      ->type_name("X");
}

}  // namespace

void add_common_flags(CLI::App& command, CommonArguments& arguments) {
  add_number(command, "--threads", arguments.threads, "Default: one for each core", 1, 1024);
  command.add_flag("--json", arguments.json, "Print the result as JSON");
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
  add_text(command, "--precision", "Of the activations. Default: fp32",
           [&](const std::string& text) { options.mixed_precision = text == "bf16"; })
      ->check(CLI::IsMember({"fp32", "bf16"}))
      ->type_name("");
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

void add_predict_flags(CLI::App& command, PredictArguments& arguments) {
  add_number(command, "--top", arguments.top, "How many classes to show. Default: 1");
  command.add_option("images", arguments.inputs, "Files or folders")
      ->required()
      ->take_all()
      ->type_name("PATH");
}

void add_quantize_flags(CLI::App& command, QuantizeArguments& arguments) {
  deploy::QuantizeOptions& options = arguments.options;
  command
      .add_option("--data", arguments.data,
                  "The folder that trained the model, or any of typical images")
      ->required()
      ->type_name("DIR");
  add_out(command, arguments.out, "The int8 model, a safetensors file");
  add_number(command, "--images", arguments.images, "To calibrate on. Default: 256");
  add_text(command, "--calibration",
           "Of the activations' ranges. Default: auto, the better of the two",
           [&](const std::string& text) {
             for (const auto method : {deploy::Calibration::Auto, deploy::Calibration::MinMax,
                                       deploy::Calibration::Percentile}) {
               if (to_string(method) == text) options.calibration = method;
             }
           })
      ->check(CLI::IsMember({"auto", "minmax", "percentile"}))
      ->type_name("");
  add_quantity(command, "--tolerance", options.tolerance,
               fmt::format("The KL divergence above which layers stay in float. Default: {}",
                           options.tolerance),
               0, 1e9);
  add_quantity(command, "--max-float-share", options.max_float_share,
               fmt::format("Of the weights. Default: {}", options.max_float_share), 0, 1);
  command
      .add_option("--float-layer", options.float_layers,
                  "Keep this layer in float; may be repeated")
      ->take_all()
      ->type_name("NAME");
}

void add_export_flags(CLI::App& command, ExportArguments& arguments) {
  add_out(command, arguments.out, "The ONNX file");
  add_number(command, "--batch-size", arguments.options.batch_size, "Default: any");
  command.add_flag("--embed-preprocessing", arguments.options.embed_preprocessing,
                   "Take uint8 [N, H, W, C], and give probabilities");
}

void add_bench_flags(CLI::App& command, BenchArguments& arguments) {
  add_model(command, arguments.model, "Default: mobilenet_small");
  add_image_size(command, arguments.image_size, "Default: 224");
  add_number(command, "--batch-size", arguments.batch_size, "Default: 32");
  add_number(command, "--steps", arguments.steps, "To time, after two untimed ones. Default: 10");
  command.add_option("--precision", arguments.precision, "Default: fp32. int8 implies --inference")
      ->check(CLI::IsMember({"fp32", "bf16", "int8"}))
      ->type_name("");
  command.add_flag("--inference", arguments.inference, "Only a forward pass, in a session");
  command.add_flag("--eager", arguments.eager, "With --inference, run the module itself");
  command.add_flag("--profile", arguments.profile, "Print the time of each op");
  command.add_flag("--no-fusion", arguments.no_fusion,
                   "Run batch norm and activations on their own");
  command.add_option("--weights", arguments.weights, "Time inference with this model file")
      ->excludes("--model", "--image-size", "--precision")
      ->type_name("FILE");
  command.callback([&arguments] {
    arguments.eager = arguments.eager || arguments.no_fusion || arguments.precision == "bf16";
    if (arguments.precision != "int8" && arguments.weights.empty()) return;
    if (arguments.eager)
      throw CLI::ValidationError("--eager and --no-fusion take neither int8 nor --weights");
    arguments.inference = true;
  });
}

}  // namespace linnet::cli
