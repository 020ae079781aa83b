#include "flags.h"

#include <fmt/format.h>
#include <linnet/models.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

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

template <typename Path>
CLI::Option* add_out(CLI::App& command, Path& path, const std::string& help) {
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
  return command
      .add_option("--data", folder,
                  "A folder of classes, of images/ and masks/, of train/ and val/ or of IDX files; "
                  "a CSV table; or boxes as YOLO, COCO or Pascal VOC")
      ->type_name("PATH");
}

template <typename Enum>
void add_choice(CLI::App& command, const std::string& flag, Enum& value, const std::string& help,
                const std::map<std::string, Enum>& choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  add_text(command, flag, help,
           [choices, &value](const std::string& name) { value = choices.at(name); })
      ->check(CLI::IsMember(names))
      ->type_name("");
}

void add_pages(CLI::App& command, data::Pages& pages) {
  add_choice(command, "--pages", pages, "What the pages of a TIFF file are",
             {{"channels", data::Pages::Channels},
              {"images", data::Pages::Images},
              {"first", data::Pages::First}});
}

/// `quantize` lacks this flag, since its --images is a count.
void add_image_folder(CLI::App& command, data::TargetFormat& format) {
  command
      .add_option("--images", format.image_folder,
                  "The folder of the images that a table names, where several fit")
      ->type_name("DIR");
}

void add_target_flags(CLI::App& command, data::TargetFormat& format) {
  command
      .add_option("--image-column", format.image_column,
                  "Of a table. Default: the one that names images")
      ->type_name("NAME");
  command
      .add_option("--target", format.columns,
                  "A column to learn; may be repeated. Default: all others")
      ->take_all()
      ->type_name("NAME");
  command
      .add_option("--group", format.group_column,
                  "A column, such as a patient, to keep on one side of the split, or none")
      ->type_name("NAME");
  command
      .add_option("--split-column", format.split_column,
                  "The column that says train, val or test, or none")
      ->type_name("NAME");
  command.add_option("--layout", format.layout, "How to read the data, where several ways fit")
      ->check(CLI::IsMember(data::layout_names()))
      ->type_name("");
  command.add_option("--encoding", format.encoding, "Of tables and label files. Default: UTF-8")
      ->type_name("NAME");
  add_number(command, "--class-depth", format.class_depth,
             "How many levels of folders name a class. Default: 1", 1, 16);
  add_pages(command, format.pages);
  add_choice(command, "--unlabelled", format.unlabelled,
             "What to do with images that have no label file",
             {{"background", data::Unlabelled::Background}, {"skip", data::Unlabelled::Skip}});
  add_text(command, "--ignore-index",
           "The value in masks that does not count, or -1. Default: 255 beside two or more indices",
           [&](const std::string& text) {
             format.ignore_index = parse_number<std::int64_t>("--ignore-index", text, -1, 65535);
           })
      ->type_name("N");
}

template <typename Store>
void add_task(CLI::App& command, const std::string& help, Store store) {
  add_text(command, "--task", help, std::move(store))
      ->check(CLI::IsMember(task_names()))
      ->type_name("");
}

// The settings whose default a flag may spell out, and their fields in TrainOptions.
constexpr std::pair<const char*, const char*> kPinnable[] = {
    {"--seed", "seed"},
    {"--weight-decay", "weight_decay"},
    {"--label-smoothing", "label_smoothing"},
    {"--val-fraction", "validation_fraction"},
    {"--patience", "patience"},
    {"--balance", "balance"},
    {"--freeze-backbone", "freeze_backbone"},
    {"--freeze-early-stages", "freeze_early_stages"},
    {"--sync-batch-norm", "sync_batch_norm"},
    {"--cache-mib", "cache_bytes"},
    {"--precision", "mixed_precision"}};

/// --NAME and --no-NAME. With neither, `value` stays as it is.
void add_switch(CLI::App& command, const std::string& name, std::optional<bool>& value,
                const std::string& help) {
  const auto set = [&value](std::int64_t count) { value = count > 0; };
  command.add_flag_function("--" + name + ",!--no-" + name, set, help)->take_last();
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
  command.add_flag("--overwrite", overwrite,
                   "Replace files that are not Linnet's own unchanged output, but never an input");
}

void add_tiles(CLI::App& command, std::optional<bool>& tiles) {
  add_switch(command, "tiles", tiles,
             "Find masks or boxes tile by tile, at the scale of training. Default: if trained so");
}

void add_images(CLI::App& command, std::vector<std::string>& inputs) {
  command.add_option("images", inputs, "Files or folders")
      ->required()
      ->take_all()
      ->type_name("PATH");
}

}  // namespace

void add_config_flag(CLI::App& app) {
  app.set_config("--config", "", "For train and check: a TOML or INI file of flags")
      ->type_name("FILE");
  app.config_formatter(std::make_shared<CommandConfig>(app));
  app.allow_config_extras(CLI::config_extras_mode::error);
}

void add_common_flags(CLI::App& command, CommonArguments& arguments) {
  add_number(command, "--threads", arguments.threads, "Default: one for each physical core", 1,
             1024);
  command.add_flag("--json", arguments.json, "Print the result as JSON");
}

void add_train_flags(CLI::App& command, TrainArguments& arguments) {
  TrainOptions& options = arguments.options;
  add_data(command, arguments.data);
  add_task(command, "Default: follows the data",
           [&](const std::string& name) { options.task = find_task(name); });
  add_target_flags(command, options.targets);
  add_image_folder(command, options.targets);
  add_model(command, options.model, "Default: that of the weights, or mobilenet_small");
  add_text(command, "--out", "Default: a new folder under runs/, or with --resume the latest",
           [&](const std::string& text) { options.out = text; })
      ->type_name("DIR");
  add_number(command, "--epochs", options.epochs,
             "Default: 10, or more for masks, boxes and few rows");
  add_number(
      command, "--batch-size", options.batch_size,
      "Of all ranks together. Default: 128 for many small images, 32, or 8 for masks, boxes and "
      "small tables");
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
  add_quantity(command, "--weight-decay", options.weight_decay,
               fmt::format("Default: {}", options.weight_decay), 0, 1e3);
  add_quantity(command, "--label-smoothing", options.label_smoothing,
               fmt::format("For classifiers. Default: {}", options.label_smoothing), 0, 1);
  add_quantity(command, "--val-fraction", options.validation_fraction,
               "Of each class, to hold out if the data has no validation set. Default: 0.2", 1e-6,
               0.99);
  add_number(command, "--patience", options.patience,
             "End after so many epochs without a better score. Default: 0, never", 0);
  command.add_flag("--folders-are-classes", options.folders_are_classes,
                   "Even where they look like the parts of a split");
  add_image_size(command, options.preprocessing.size, "Default: follows the weights or the data");
  add_text(
      command, "--resize", "How an image reaches that size",
      [&](const std::string& text) { options.preprocessing.resize = data::parse_resize(text); })
      ->check(CLI::IsMember({"crop", "squash", "pad", "tile"}))
      ->type_name("");
  add_text(command, "--augment", "Default: follows the data, and never flips",
           [&](const std::string& text) { options.augment = data::parse_augment(text); })
      ->check(CLI::IsMember({"none", "shifts", "jitter", "flips", "photo"}))
      ->type_name("");
  command.add_flag("--balance", options.balance, "Draw each class equally often");
  add_number(command, "--seed", options.seed, "Default: 0", 0, UINT64_MAX);
  add_text(command, "--weights",
           "Fine-tune these: a file, a run's folder, or a hub name such as timm/resnet18.a1_in1k",
           [&](const std::string& text) {
             if (text.empty()) throw CLI::ValidationError("--weights", "is empty");
             options.weights = text;
           })
      ->type_name("FILE");
  command.add_flag("--freeze-backbone", options.freeze_backbone,
                   "Train only the classifier or decoder");
  options.freeze_early_stages.reset();
  add_switch(command, "freeze-early-stages", options.freeze_early_stages,
             "After a fifth of the epochs. Default: in short fine-tunes of some models");
  add_switch(command, "even-batches", options.even_batches,
             "Leave no short last batch. Default: unless --batch-size is given");
  command.add_flag("--sync-batch-norm", options.sync_batch_norm,
                   "Under mpirun, normalise over the whole batch, not each rank's shard");
  add_text(command, "--cache-mib", "Memory for decoded images. Default: 1024",
           [&](const std::string& text) {
             options.cache_bytes = parse_number<std::int64_t>("--cache-mib", text, 0, 1 << 30)
                                   << 20;
           })
      ->type_name("N");
  command
      .add_option("--optimizer", options.optimizer,
                  "Default: muon for mobilenet_tiny from scratch, or adamw")
      ->check(CLI::IsMember({"adamw", "muon"}))
      ->type_name("");
  add_switch(command, "whiten", options.whiten,
             "Fix the first layer to whiten the images. Default: for mobilenet_tiny from scratch");
  options.auto_precision = true;
  add_text(command, "--precision", "Of the activations. Default: auto, bf16 where it is faster",
           [&](const std::string& text) {
             options.mixed_precision = text == "bf16";
             options.auto_precision = text == "auto";
           })
      ->check(CLI::IsMember({"auto", "fp32", "bf16"}))
      ->type_name("");
  command.add_flag("--resume", options.resume, "Carry on from the checkpoint, if there is one");
  command.add_flag("--overwrite", options.overwrite, "Replace another run's files in --out");
  command.fallthrough()->footer("--config FILE reads these flags from a TOML or INI file.");
  command.callback([&] {
    if (command.count("--data") == 0 && !(options.resume && command.get_name() == "train")) {
      throw CLI::RequiredError("--data");
    }
    for (const auto& [flag, field] : kPinnable) {
      if (command.count(flag) > 0) options.pinned.emplace_back(field);
    }
  });
}

void add_eval_flags(CLI::App& command, EvalArguments& arguments) {
  add_data(command, arguments.data)->required();
  add_target_flags(command, arguments.targets);
  add_image_folder(command, arguments.targets);
  add_text(command, "--split", "Which part to score. Default: val",
           [&](const std::string& text) {
             if (text == "train") arguments.part = data::Part::Train;
             if (text == "test") arguments.part = data::Part::Test;
           })
      ->check(CLI::IsMember({"train", "val", "test"}))
      ->type_name("");
  command.add_flag("--mistakes", arguments.mistakes, "List the wrong images, the worst first");
  add_tiles(command, arguments.tiles);
}

void add_model_flags(CLI::App& command, ModelArguments& arguments) {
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
  add_text(command, "--top", "How many classes a classifier shows. Default: 1",
           [&](const std::string& text) {
             arguments.options.top = parse_number("--top", text, 1, 1'000'000);
           })
      ->type_name("N");
  add_out(command, arguments.files.out,
          "For masks, overlays and label files. Default: predictions, and no drawn boxes")
      ->required(false)
      ->type_name("DIR");
  add_quantity(
      command, "--threshold", arguments.options.threshold,
      "The probability from which a tag, a box, or the second of a mask's two classes, counts", 0,
      1);
  add_tiles(command, arguments.options.tiles);
  std::vector<std::string> formats;
  for (const std::string& task : task_names())
    std::ranges::copy(find_task(task)->presenter().terms().formats, std::back_inserter(formats));
  command.add_option("--format", arguments.files.format, "Also write the boxes as label files")
      ->check(CLI::IsMember(formats))
      ->type_name("");
  command
      .add_option("--annotations", arguments.files.annotations,
                  "With --format coco, take the ids of images and categories from this COCO file")
      ->type_name("FILE");
  add_pages(command, arguments.pages);
  add_overwrite(command, arguments.overwrite);
  add_images(command, arguments.inputs);
}

void add_embed_flags(CLI::App& command, EmbedArguments& arguments) {
  add_out(command, arguments.out, "The features, a .npy file with a row for each image");
  add_pages(command, arguments.pages);
  add_overwrite(command, arguments.overwrite);
  add_images(command, arguments.inputs);
}

void add_quantize_flags(CLI::App& command, QuantizeArguments& arguments) {
  deploy::QuantizeOptions& options = arguments.options;
  command
      .add_option("--data", arguments.data,
                  "The data that trained the model, or any folder of typical images")
      ->required()
      ->type_name("PATH");
  add_target_flags(command, arguments.targets);
  add_out(command, arguments.out, "The int8 model, a safetensors file");
  add_overwrite(command, arguments.overwrite);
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
  add_out(command, arguments.out, "The .onnx file");
  add_overwrite(command, arguments.overwrite);
  add_number(command, "--batch-size", arguments.options.batch_size, "Default: any");
  command.add_flag("--embed-preprocessing", arguments.options.embed_preprocessing,
                   "Take uint8 [N, H, W, C], and give probabilities");
  command.add_flag("--dynamic-size", arguments.options.dynamic_size,
                   "Take images of any height and width");
  command.add_flag("--nms", arguments.nms, "Give a detector's final boxes, decoded and suppressed");
  add_quantity(command, "--threshold", arguments.prediction.threshold,
               "The least score of those. Default: the model's", 0, 1);
  command.get_option("--threshold")->needs("--nms");
}

void add_bench_flags(CLI::App& command, BenchArguments& arguments) {
  add_model(command, arguments.model, "Default: " + arguments.model);
  add_task(command, "Default: " + arguments.task,
           [&](const std::string& name) { arguments.task = name; });
  add_number(command, "--classes", arguments.classes, "Or tags, or targets. Default: 10");
  add_number(command, "--objects", arguments.objects, "In each image, to detect. Default: 20");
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
      ->excludes("--model", "--image-size", "--precision", "--task", "--classes")
      ->type_name("FILE");
  command.callback([&arguments] {
    arguments.eager = arguments.eager || arguments.no_fusion;
    if (arguments.precision != "int8" && arguments.weights.empty()) return;
    if (arguments.eager)
      throw CLI::ValidationError("--eager and --no-fusion take neither int8 nor --weights");
    arguments.inference = true;
  });
}

}  // namespace linnet::cli
