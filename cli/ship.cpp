#include <fmt/format.h>
#include <linnet/embedder.h>
#include <linnet/safetensors.h>
#include <linnet/shipping.h>

#include <filesystem>

#include "commands.h"
#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

/// Refuses a name that promises another format, and a file that may not be replaced.
void check_destination(data::OutputFiles& output, const fs::path& out, const std::string& extension,
                       const char* format) {
  if (data::lower_case(out.extension()) == extension) return output.check(out);
  std::error_code missing;
  throw Error(fmt::format("--out must end in {}, since this command writes {}, but it is {}{}",
                          extension, format, printable(out.string()),
                          fs::is_regular_file(out, missing) ? ", which would be lost" : ""));
}

/// Whether the file is no model by its name or its contents, and so may be one that --data leads
/// to.
bool may_be_data(const fs::path& file) {
  std::error_code missing;
  if (!fs::is_regular_file(file, missing) || file.extension() == ".safetensors") return false;
  try {
    nn::load_metadata(file);
    return false;
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

data::OutputFiles output_for(const ModelArguments& model, bool overwrite) {
  data::OutputFiles output(overwrite);
  output.protect(model.weights);
  output.protect(model.labels);
  return output;
}

int run_embed(const ModelArguments& model, const EmbedArguments& arguments, bool json) {
  const Embedder embedder = Embedder::load(model.weights, model.model, {}, arguments.rounding);
  std::vector<fs::path> files;
  for (const std::string& input : arguments.inputs) {
    const std::vector<fs::path> found = data::find_images(input);
    if (found.empty()) throw Error("no image at " + printable(input));
    files.insert(files.end(), found.begin(), found.end());
  }
  data::OutputFiles output = output_for(model, arguments.overwrite);
  for (const fs::path& file : files) output.protect(file);
  check_destination(output, arguments.out, ".npy", "a NumPy array");
  ProgressBar bar;
  const auto show = [&](std::int64_t done, std::int64_t total) {
    bar.show_count("Embedding", done, total);
  };
  const Embeddings embeddings = embedder.embed(files, show, arguments.format.pages);
  bar.clear();
  print_skipped(embeddings.skipped);
  if (embeddings.paths.empty()) throw Error("none of the images can be read");
  output.write(arguments.out, [&] { embeddings.save(arguments.out); });
  print_embeddings(embeddings, arguments.out, json);
  return 0;
}

int run_quantize(const ModelArguments& model, QuantizeArguments arguments, bool json) {
  const Predictor predictor = load_predictor(model);
  const std::string extension = data::lower_case(fs::path(arguments.out).extension());
  if (extension == ".onnx" || extension == ".tflite" || extension == ".pt" || extension == ".pth") {
    throw Error("--out ends in " + extension +
                ", but quantize writes safetensors. linnet export makes ONNX of that file");
  }
  if (may_be_data(arguments.out)) {
    throw Error(printable(arguments.out) +
                " is no model file, and would be lost. Choose another --out");
  }
  data::OutputFiles output = output_for(model, arguments.overwrite);
  output.protect(arguments.data);
  output.check(arguments.out);
  ProgressBar bar;
  arguments.options.on_progress = [&](std::string_view stage, std::int64_t done,
                                      std::int64_t total) { bar.show_count(stage, done, total); };
  const QuantizedPredictor report =
      quantize_predictor(predictor, arguments.data, arguments.options, arguments.images,
                         {.targets = arguments.targets});
  bar.clear();
  print_skipped(report.skipped);
  print_warnings(report.findings);
  output.write(arguments.out, [&] { report.predictor.save(arguments.out); });
  print_quantization(report, arguments.out,
                     {fs::file_size(model.weights), fs::file_size(arguments.out)}, json);
  return 0;
}

int run_export(const ModelArguments& model, ExportArguments arguments, bool json) {
  data::OutputFiles output = output_for(model, arguments.overwrite);
  check_destination(output, arguments.out, ".onnx", "ONNX");
  std::vector<std::string> outputs;
  // docs/formats.md has these keys: a graph that is no classifier has the first alone.
  const nn::Metadata metadata = nn::load_metadata(model.weights);
  if (metadata.contains("linnet.graph") && !metadata.contains("linnet")) {
    if (!model.model.empty() || !model.labels.empty() || arguments.nms) {
      throw Error("--model, --labels and --nms are for models, but --weights is a plain graph");
    }
    const deploy::Graph graph = deploy::load_graph(model.weights);
    output.write(arguments.out,
                 [&] { outputs = deploy::export_onnx(arguments.out, graph, arguments.options); });
    print_export(arguments, graph, outputs, json);
    return 0;
  }
  const Predictor predictor = load_predictor(model).captured();
  if (arguments.nms) arguments.options.postprocess = onnx_nms(predictor, arguments.prediction);
  output.write(arguments.out,
               [&] { outputs = export_onnx(arguments.out, predictor, arguments.options); });
  print_export(arguments, predictor.graph(), outputs, json);
  return 0;
}

}  // namespace linnet::cli
