#pragma once

#include <linnet/models.h>
#include <linnet/output_files.h>
#include <linnet/session.h>
#include <linnet/shipping.h>
#include <linnet/trainer.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// One function for each command. Each returns the exit status, or throws.
namespace linnet::cli {

struct TrainArguments {
  std::string data;
  TrainOptions options;
};

/// The model that `eval`, `predict`, `embed`, `quantize` and `export` take.
struct ModelArguments {
  std::string weights = {};
  std::string model = {};
  std::string labels = {};
};

struct EvalArguments {
  std::string data;
  data::Part part = data::Part::Validation;
  bool mistakes = false;
  data::TargetFormat targets;
  std::optional<bool> tiles;
  std::filesystem::path out;
  bool overwrite = false;

  /// Returns the path of the report, which is empty if none is asked for.
  std::filesystem::path report() const { return out.empty() ? out : out / "report.html"; }
};

struct PredictArguments {
  std::vector<std::string> inputs;
  WriteOptions files;
  PredictOptions options;
  data::TargetFormat format;
  bool csv = false;
  bool overwrite = false;
};

struct EmbedArguments {
  std::vector<std::string> inputs;
  std::string out;
  deploy::DynamicQuantization rounding = {};
  data::TargetFormat format;
  bool overwrite = false;
};

struct QuantizeArguments {
  std::string data;
  std::string out;
  std::int64_t images = 256;
  deploy::QuantizeOptions options;
  data::TargetFormat targets;
  bool overwrite = false;
};

struct ExportArguments {
  std::string out;
  deploy::OnnxOptions options;
  bool nms = false;
  PredictOptions prediction;
  bool overwrite = false;
};

struct BenchArguments {
  std::string model = nn::model_names()[0];
  std::string task = task_names()[0];
  std::int64_t classes = 10;
  std::int64_t objects = 20;
  Size2d image_size = 224;
  std::int64_t batch_size = 32;
  int steps = 10;
  std::string precision = "fp32";
  std::string weights;
  bool inference = false;
  bool eager = false;
  bool profile = false;
  bool no_fusion = false;
};

/// Returns the file that --weights means, after downloading it if it is a hub name.
std::filesystem::path locate_weights(const std::filesystem::path& weights,
                                     const std::string& model);
/// Returns how to open the model. Without --labels, `names_imagenet` fetches the names of the
/// classes of weights that were trained on ImageNet.
LoadOptions load_options(const ModelArguments& arguments, bool names_imagenet);
Predictor load_predictor(const ModelArguments& arguments, bool names_imagenet = false);
/// Where a command writes its files. The model's own files are already protected as inputs.
data::OutputFiles output_for(const ModelArguments& model, bool overwrite);

int run_train(TrainArguments arguments, bool json);
int run_check(TrainArguments arguments, bool json);
int run_eval(const ModelArguments& model, const EvalArguments& arguments, bool json);
int run_predict(const ModelArguments& model, const PredictArguments& arguments, bool json);
int run_embed(const ModelArguments& model, const EmbedArguments& arguments, bool json);
int run_quantize(const ModelArguments& model, QuantizeArguments arguments, bool json);
int run_export(const ModelArguments& model, ExportArguments arguments, bool json);
int run_bench(BenchArguments arguments, bool json);

}  // namespace linnet::cli
