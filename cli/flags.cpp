#include "flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linnet/models.h>
#include <linnet/option_specs.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <sstream>

#include "help.h"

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

/// Lets a flag take only these names, and has the help list them.
void limit_to(CLI::Option* flag, const std::vector<std::string>& names) {
  flag->check(CLI::IsMember(names).description(""))
      ->type_name(fmt::format("{}", fmt::join(names, "|")));
}

/// Adds the flag of an option that the library declares.
template <typename Options>
void add_flag(CLI::App& command, const OptionSpec<Options>& spec, Options& options) {
  const std::string flag = "--" + spec.flag;
  const auto set = [flag, store = spec.set, &options](const std::string& text) {
    try {
      store(options, text);
    } catch (const Error& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
  start_group(command, spec.group);
  if (spec.value_name.empty()) {
    const auto turn = [set](std::int64_t count) { set(count > 0 ? "true" : "false"); };
    command.add_flag_function(flag + ",!--no-" + spec.flag, turn, spec.help)->take_last();
  } else if (spec.repeats) {
    const auto add_all = [set](const std::vector<std::string>& texts) {
      std::ranges::for_each(texts, set);
    };
    command.add_option_function<std::vector<std::string>>(flag, add_all, spec.help)
        ->take_all()
        ->type_name(spec.value_name);
  } else {
    add_text(command, flag, spec.help, set)->type_name(spec.value_name);
  }
}

/// Adds the flags that say how to read data, or those of them whose name `keeps` accepts.
void add_target_flags(CLI::App& command, data::TargetFormat& format,
                      bool (*keeps)(const std::string&) = nullptr) {
  for (const auto& spec : target_option_specs()) {
    if (keeps == nullptr || keeps(spec.flag)) add_flag(command, spec, format);
  }
}

void add_pages(CLI::App& command, data::TargetFormat& format) {
  add_target_flags(command, format, [](const std::string& flag) { return flag == "pages"; });
}

void add_model(CLI::App& command, std::string& model, const std::string& help) {
  limit_to(command.add_option("--model", model, help), nn::model_names());
}

template <typename Path>
CLI::Option* add_out(CLI::App& command, Path& path, const std::string& help) {
  start_group(command, OptionGroup::Output);
  return add_text(command, "--out", help,
                  [&path](const std::string& text) {
                    if (text.empty()) throw CLI::ValidationError("--out", "is empty");
                    path = text;
                  })
      ->required()
      ->type_name("FILE");
}

template <typename Value>
void add_quantity(CLI::App& command, const std::string& flag, Value& value, const std::string& help,
                  double low, double high) {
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

CLI::Option* add_data(CLI::App& command, std::string& folder) {
  start_group(command, OptionGroup::Data);
  return command
      .add_option("--data", folder,
                  "A folder of classes, of images/ and masks/, of train/ and val/ or of IDX files; "
                  "a CSV table; or boxes as YOLO, COCO or Pascal VOC")
      ->type_name("PATH");
}

/// Gives the keys of a TOML or INI file, alone or under [train], to the command that is running.
class CommandConfig : public CLI::ConfigTOML {
 public:
  explicit CommandConfig(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& /*bytes*/) const override {
    std::istringstream text(data::read_text(app_.get_config_ptr()->results().back()));
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(text);
    std::erase_if(items, [](const auto& item) { return item.name == "++" || item.name == "--"; });
    for (CLI::ConfigItem& item : items) {
      if (item.inputs.size() > 1 && item.name != "target") {
        throw CLI::ValidationError(item.name,
                                   "takes one value; put quotes around spaces and commas");
      }
      std::replace(item.name.begin(), item.name.end(), '_', '-');
      const bool is_ours =
          item.parents.empty() || item.parents == std::vector<std::string>{"train"};
      if (is_ours && !app_.get_subcommands().empty()) {
        item.parents = {app_.get_subcommands()[0]->get_name()};
      }
    }
    return items;
  }

 private:
  const CLI::App& app_;
};

void add_overwrite(CLI::App& command, bool& overwrite) {
  start_group(command, OptionGroup::Output);
  command.add_flag("--overwrite", overwrite,
                   "Replace files that are not Linnet's own unchanged output, but never an input");
}

void add_tiles(CLI::App& command, std::optional<bool>& tiles) {
  start_group(command, OptionGroup::Task);
  command
      .add_flag_function(
          "--tiles,!--no-tiles", [&tiles](std::int64_t count) { tiles = count > 0; },
          "Predict tile by tile, at the scale of training. Default: if trained so")
      ->take_last();
}

void add_images(CLI::App& command, std::vector<std::string>& inputs) {
  start_group(command, OptionGroup::Data);
  command.add_option("images", inputs, "The images, as files or folders")
      ->required()
      ->take_all()
      ->type_name("PATH");
}

}  // namespace

void add_config_flag(CLI::App& app) {
  app.set_config("--config", "", "Read flags from a TOML or INI file")
      ->type_name("FILE")
      ->group(to_string(OptionGroup::Data));
  app.config_formatter(std::make_shared<CommandConfig>(app));
  app.allow_config_extras(CLI::config_extras_mode::error);
}

void add_common_flags(CLI::App& command, CommonArguments& arguments) {
  start_group(command, OptionGroup::Machine);
  add_number(command, "--threads", arguments.threads,
             "How many to use. Default: one for each physical core", 1, 1024);
  start_group(command, OptionGroup::Output);
  command.add_flag("--json", arguments.json, "Print the result as JSON");
}

void add_train_flags(CLI::App& command, TrainArguments& arguments) {
  TrainOptions& options = arguments.options;
  add_data(command, arguments.data);
  add_target_flags(command, options.targets);
  for (const auto& spec : train_option_specs()) add_flag(command, spec, options);
  command.fallthrough();
  command.callback([&] {
    if (command.count("--data") == 0 && !(options.resume && command.get_name() == "train")) {
      throw CLI::RequiredError("--data");
    }
  });
}

void add_eval_flags(CLI::App& command, EvalArguments& arguments) {
  add_data(command, arguments.data)->required();
  add_target_flags(command, arguments.targets);
  start_group(command, OptionGroup::Data);
  limit_to(add_text(command, "--split", "Which part to score. Default: val",
                    [&](const std::string& text) {
                      if (text == "train") arguments.part = data::Part::Train;
                      if (text == "test") arguments.part = data::Part::Test;
                    }),
           {"train", "val", "test"});
  start_group(command, OptionGroup::Output);
  command.add_flag("--mistakes", arguments.mistakes, "List the wrong images, the worst first");
  add_out(command, arguments.out, "Write report.html here, with the mistakes as pictures")
      ->required(false)
      ->type_name("DIR");
  add_overwrite(command, arguments.overwrite);
  add_tiles(command, arguments.tiles);
}

void add_model_flags(CLI::App& command, ModelArguments& arguments) {
  start_group(command, OptionGroup::Model);
  command
      .add_option("--weights", arguments.weights,
                  "A safetensors file from Linnet or timm, a run's folder, or a hub name")
      ->required()
      ->type_name("FILE");
  add_model(command, arguments.model, "For weights that have no config.json beside them");
  command.add_option("--labels", arguments.labels, "The names of the classes, one a line")
      ->type_name("FILE");
}

void add_predict_flags(CLI::App& command, PredictArguments& arguments) {
  start_group(command, OptionGroup::Task);
  add_text(command, "--top", "How many classes a classifier shows. Default: 1",
           [&](const std::string& text) {
             arguments.options.top = parse_number("--top", text, 1, 1'000'000);
           })
      ->type_name("N");
  command.add_flag("--reject-unknown", arguments.options.reject_unknown,
                   "Let a classifier answer \"none of these\", below its stored threshold");
  add_out(command, arguments.files.out,
          "For heat maps, masks, drawn boxes and label files. Default: predictions, for masks and "
          "label files only")
      ->required(false)
      ->type_name("DIR");
  start_group(command, OptionGroup::Task);
  add_quantity(command, "--threshold", arguments.options.threshold,
               "The probability from which a class, a tag, a box, or the second of a mask's two "
               "classes, counts",
               0, 1);
  add_tiles(command, arguments.options.tiles);
  start_group(command, OptionGroup::Output);
  std::vector<std::string> formats = {"csv"};
  for (const std::string& task : task_names())
    std::ranges::copy(find_task(task)->presenter().terms().formats, std::back_inserter(formats));
  const auto set_format = [&arguments](const std::string& format) {
    arguments.csv = format == "csv";
    if (!arguments.csv) arguments.files.format = format;
  };
  limit_to(add_text(command, "--format", "Print a table, or also write boxes as label files",
                    set_format),
           formats);
  command.callback([&] {
    if (arguments.csv && command.count("--json") > 0)
      throw CLI::ExcludesError("--format csv", "--json");
  });
  command
      .add_option("--annotations", arguments.files.annotations,
                  "With --format coco, take the ids of images and categories from this COCO file")
      ->type_name("FILE");
  add_pages(command, arguments.format);
  add_overwrite(command, arguments.overwrite);
  add_images(command, arguments.inputs);
}

void add_embed_flags(CLI::App& command, EmbedArguments& arguments) {
  add_out(command, arguments.out, "The features, a .npy file with a row for each image");
  const auto set_precision = [&arguments](const std::string& name) {
    using enum deploy::DynamicQuantization;
    arguments.rounding = name == "int16" ? Int16 : name == "dynamic-int8" ? Int8 : None;
  };
  add_text(command, "--precision",
           "Integers are faster, and change the features slightly. Default: fp32", set_precision)
      ->check(CLI::IsMember({"fp32", "int16", "dynamic-int8"}).description(""))
      ->type_name("fp32|int16|dynamic-int8");
  add_pages(command, arguments.format);
  add_overwrite(command, arguments.overwrite);
  add_images(command, arguments.inputs);
}

void add_quantize_flags(CLI::App& command, QuantizeArguments& arguments) {
  deploy::QuantizeOptions& options = arguments.options;
  start_group(command, OptionGroup::Data);
  command
      .add_option("--data", arguments.data,
                  "The data that trained the model, or any folder of typical images")
      ->required()
      ->type_name("PATH");
  // This command's --images is a count.
  add_target_flags(command, arguments.targets,
                   [](const std::string& flag) { return flag != "images"; });
  add_out(command, arguments.out, "The int8 model, a safetensors file");
  add_overwrite(command, arguments.overwrite);
  start_group(command, OptionGroup::Task);
  add_number(command, "--images", arguments.images, "How many to calibrate on. Default: 256");
  limit_to(
      add_text(command, "--calibration",
               "How to measure the activations' ranges. Default: auto, the better of the two",
               [&](const std::string& text) {
                 for (const auto method : {deploy::Calibration::Auto, deploy::Calibration::MinMax,
                                           deploy::Calibration::Percentile}) {
                   if (to_string(method) == text) options.calibration = method;
                 }
               }),
      {"auto", "minmax", "percentile"});
  add_quantity(command, "--tolerance", options.tolerance,
               fmt::format("The KL divergence above which layers stay in float. Default: {}",
                           options.tolerance),
               0, 1e9);
  add_quantity(command, "--max-float-share", options.max_float_share,
               fmt::format("The share of the weights that may stay in float. Default: {}",
                           options.max_float_share),
               0, 1);
  command
      .add_option("--float-layer", options.float_layers,
                  "Keep this layer in float; may be repeated")
      ->take_all()
      ->type_name("NAME");
}

void add_export_flags(CLI::App& command, ExportArguments& arguments) {
  add_out(command, arguments.out, "The .onnx file");
  add_overwrite(command, arguments.overwrite);
  start_group(command, OptionGroup::Task);
  add_number(command, "--batch-size", arguments.options.batch_size,
             "Fix the batch axis. Default: any size");
  command.add_flag("--embed-preprocessing", arguments.options.embed_preprocessing,
                   "Take uint8 [N, H, W, C], and give probabilities");
  command.add_flag("--dynamic-size", arguments.options.dynamic_size,
                   "Take images of any height and width");
  command.add_flag("--nms", arguments.nms, "Give a detector's final boxes, decoded and suppressed");
  add_quantity(command, "--threshold", arguments.prediction.threshold,
               "The least score of those boxes. Default: the model's", 0, 1);
  command.get_option("--threshold")->needs("--nms");
}

void add_bench_flags(CLI::App& command, BenchArguments& arguments) {
  start_group(command, OptionGroup::Model);
  add_model(command, arguments.model, "The architecture. Default: " + arguments.model);
  limit_to(command.add_option("--task", arguments.task,
                              "Whose head and loss to time. Default: " + arguments.task),
           task_names());
  add_number(command, "--classes", arguments.classes,
             "How many classes, tags or targets. Default: 10");
  add_number(command, "--objects", arguments.objects, "The boxes in each image. Default: 20");
  add_flag<BenchArguments>(command,
                           {"image-size", "What the model sees. Default: 224", "N|HxW", false,
                            [](BenchArguments& bench, const std::string& text) {
                              bench.image_size = parse_image_size(text);
                            }},
                           arguments);
  start_group(command, OptionGroup::Task);
  add_number(command, "--batch-size", arguments.batch_size, "The images in a step. Default: 32");
  add_number(command, "--steps", arguments.steps,
             "How many to time, after two untimed ones. Default: 10");
  limit_to(command.add_option(
               "--precision", arguments.precision,
               "The type to multiply in. Default: fp32. int8 and dynamic-int8 imply --inference"),
           {"auto", "fp32", "bf16", "int16", "bf16+int16", "int8", "dynamic-int8"});
  command.add_flag("--inference", arguments.inference, "Only a forward pass, in a session");
  command.add_flag("--eager", arguments.eager, "With --inference, run the module itself");
  command.add_flag("--profile", arguments.profile, "Print the time of each op");
  command.add_flag("--no-fusion", arguments.no_fusion,
                   "Run batch norm and activations on their own");
  start_group(command, OptionGroup::Model);
  command.add_option("--weights", arguments.weights, "Time inference with this model file")
      ->excludes("--model", "--image-size", "--precision", "--task", "--classes")
      ->type_name("FILE");
  command.callback([&arguments] {
    arguments.eager = arguments.eager || arguments.no_fusion;
    if (arguments.precision == "bf16+int16" && arguments.inference && !arguments.eager)
      throw CLI::ValidationError("--precision bf16+int16 with --inference needs --eager");
    if (!arguments.precision.ends_with("int8") && arguments.weights.empty()) return;
    if (arguments.eager)
      throw CLI::ValidationError("--eager and --no-fusion take neither int8 nor --weights");
    arguments.inference = true;
  });
}

}  // namespace linnet::cli
