#include <linnet/embedder.h>
#include <linnet/safetensors.h>
#include <linnet/shipping.h>

#include <filesystem>

#include "commands.h"
#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

void check_destination(const ModelArguments& model, const std::filesystem::path& out) {
  std::error_code missing;
  if (std::filesystem::equivalent(model.weights, out, missing)) {
    throw Error("--out is the file of --weights, which would be lost");
  }
  if (std::filesystem::is_directory(out, missing))
    throw Error("--out is a folder, but must name a file");
  if (out.has_parent_path()) std::filesystem::create_directories(out.parent_path());
}

}  // namespace

int run_embed(const ModelArguments& model, const EmbedArguments& arguments, bool json) {
  const Embedder embedder = Embedder::load(model.weights, model.model);
  check_destination(model, arguments.out);
  std::vector<std::filesystem::path> files;
  for (const std::string& input : arguments.inputs) {
    const std::vector<std::filesystem::path> found = data::find_images(input);
    if (found.empty()) throw Error("no image at " + printable(input));
    files.insert(files.end(), found.begin(), found.end());
  }
  for (const std::filesystem::path& file : files) {
    if (std::error_code missing; std::filesystem::equivalent(file, arguments.out, missing)) {
      throw Error("--out is one of the images, which would be lost");
    }
  }
  ProgressBar bar;
  const Embeddings embeddings = embedder.embed(files, [&](std::int64_t done, std::int64_t total) {
    bar.show_count("Embedding", done, total);
  });
  bar.clear();
  print_skipped(embeddings.skipped);
  if (embeddings.paths.empty()) throw Error("none of the images can be read");
  embeddings.save(arguments.out);
  print_embeddings(embeddings, arguments.out, json);
  return 0;
}

int run_quantize(const ModelArguments& model, QuantizeArguments arguments, bool json) {
  const Predictor predictor = load_predictor(model);
  check_destination(model, arguments.out);
  if (std::error_code missing;
      std::filesystem::equivalent(arguments.data, arguments.out, missing)) {
    throw Error("--out is the table of --data, which would be lost");
  }
  ProgressBar bar;
  arguments.options.on_progress = [&](std::string_view stage, std::int64_t done,
                                      std::int64_t total) { bar.show_count(stage, done, total); };
  const QuantizedPredictor report =
      quantize_predictor(predictor, arguments.data, arguments.options, arguments.images,
                         {.targets = arguments.targets});
  bar.clear();
  print_skipped(report.skipped);
  print_warnings(report.findings);
  report.predictor.save(arguments.out);
  print_quantization(
      report, arguments.out,
      {std::filesystem::file_size(model.weights), std::filesystem::file_size(arguments.out)}, json);
  return 0;
}

int run_export(const ModelArguments& model, ExportArguments arguments, bool json) {
  // docs/formats.md has these keys: a graph that is no classifier has the first alone.
  const nn::Metadata metadata = nn::load_metadata(model.weights);
  if (metadata.contains("linnet.graph") && !metadata.contains("linnet")) {
    if (!model.model.empty() || !model.labels.empty() || arguments.nms) {
      throw Error("--model, --labels and --nms are for models, but --weights is a plain graph");
    }
    const deploy::Graph graph = deploy::load_graph(model.weights);
    check_destination(model, arguments.out);
    deploy::export_onnx(arguments.out, graph, arguments.options);
    print_export(arguments, graph, {"output"}, json);
    return 0;
  }
  const Predictor predictor = load_predictor(model).captured();
  check_destination(model, arguments.out);
  if (arguments.nms) arguments.options.postprocess = onnx_nms(predictor, arguments.prediction);
  export_predictor(arguments.out, predictor, arguments.options);
  const data::TargetKind kind = predictor.task()->target_kind();
  std::vector<std::string> outputs = {arguments.options.embed_preprocessing ? "probabilities"
                                                                            : "logits"};
  if (kind == data::TargetKind::Values || kind == data::TargetKind::Boxes) outputs = {"values"};
  if (arguments.nms) outputs = {"boxes", "scores", "labels", "image_indices"};
  print_export(arguments, predictor.graph(), outputs, json);
  return 0;
}

}  // namespace linnet::cli
