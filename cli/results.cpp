#include "results.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linnet/runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <span>

#include "data_summary.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

constexpr std::size_t kMostPathsListed = 20;

/// Returns the least time that a saved model takes for one image of its input's size.
double prediction_ms(const std::filesystem::path& file) {
  constexpr int kRuns = 3;  // The first also plans the session.
  const Predictor model = Predictor::load(file);
  const data::Preprocessing& input = model.info().preprocessing;
  const data::Image image(input.size, input.channels);
  std::chrono::duration<double, std::milli> least(HUGE_VAL);
  for (int run = 0; run < kRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    model.predict(image);
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

}  // namespace

void print_check(const Trainer& trainer, const std::vector<data::Finding>& findings,
                 const std::vector<std::string>& samples, bool json) {
  if (json) {
    Json object = data_fields(trainer);
    Json& list = object["findings"] = Json::array();
    for (const auto& [kind, message, paths] : findings) {
      list.push_back({{"kind", kind}, {"message", message}, {"paths", paths}});
    }
    if (!samples.empty()) object["samples"] = samples;
    object["unused_paths"] = trainer.data().unused_files;
    add_skipped(object, trainer.data().skipped);
    print_json(object);
    return;
  }
  for (const std::string& line : describe_data(trainer)) print_result("{}\n", printable(line));
  if (!samples.empty()) {
    print_result("{} samples drawn in {}\n", samples.size(),
                 printable(std::filesystem::path(samples[0]).parent_path().string()));
  }
  print_result("Findings: {}\n", findings.size());
  for (const auto& [kind, message, paths] : findings) {
    print_result("  {}\n", kind);
    for (const std::string& path :
         std::span(paths).first(std::min(paths.size(), kMostPathsListed))) {
      print_result("    {}\n", printable(path));
    }
    if (paths.size() > kMostPathsListed)
      print_result("    ... --json lists all {}\n", paths.size());
  }
}

void print_training(const Trainer& trainer, const TrainResult& result, double seconds, bool json) {
  const std::filesystem::path& out = trainer.options().out;
  const EpochReport& last = result.epochs.back();
  const Presenter& presenter = trainer.options().task->presenter();
  const bool is_test = trainer.data().scored_part == data::Part::Test;
  const std::uintmax_t bytes = std::filesystem::file_size(out / "best.safetensors");
  const double ms = prediction_ms(out / "best.safetensors");
  const bool is_scored = !result.evaluation.images.empty();
  if (!json) {
    const auto headline = [&](const TaskScores& scores) {
      return is_scored ? presenter.headline(scores, is_test ? "test" : "held-out")
                       : "not scored, since no image was held out";
    };
    print_result("Best    {} (epoch {})\n        {}\n",
                 printable((out / "best.safetensors").string()), result.best_epoch,
                 headline(result.best_scores));
    print_result("Model   {} (epoch {})\n        {}\n",
                 printable((out / "model.safetensors").string()), last.epoch,
                 headline(result.evaluation));
    print_result("Size    {:.1f} MB, and {:.1f} ms for one image on this machine\n",
                 static_cast<double>(bytes) / 1e6, ms);
    print_result("Report  {}\n", printable((out / "report.html").string()));
    if (!is_scored) return;
    for (const std::string& line : describe_interval(result.evaluation)) print_result("{}\n", line);
    return;
  }
  const std::filesystem::path& weights = trainer.options().weights;
  Json object = {
      {"images_per_s", last.images_per_s},
      {"seconds", seconds},
      {"epochs", last.epoch},
      {"best_epoch", result.best_epoch},
      {"model", trainer.options().model},
      {"preset", trainer.options().preset == "none" ? Json() : Json(trainer.options().preset)},
      {"weights", weights.empty() ? Json() : Json(weights_name(weights))},
      {"precision", trainer.options().precision},
      {"out", out.string()},
      {"model_bytes", bytes},
      {"ms_per_image", ms},
      {"scored_on", is_scored ? Json(is_test ? "test" : "validation") : Json()}};
  add_metrics(object, result.evaluation.metrics);
  add_metrics(object, result.best_scores.metrics, "best_");
  add_interval(object, result.evaluation);
  add_class_scores(object, result.evaluation, presenter);
  object.update(data_fields(trainer));
  add_skipped(object, result.skipped);
  print_json(object);
}

void print_quantization(const QuantizedPredictor& report, const std::string& out, FileSizes sizes,
                        bool json) {
  const deploy::Quantized& details = report.details;
  const Task& task = *report.predictor.task();
  const Presenter& presenter = task.presenter();
  const bool has_classes = task.output_kind() == deploy::OutputKind::Classes;
  const auto worst = [&](const std::optional<TaskScores>& scores) {
    return scores->per_class[*report.worst_class];
  };
  if (json) {
    Json object = {{"out", out},
                   {"task", report.predictor.info().task},
                   {"worst_class", nullptr},
                   {"images", report.before ? report.before->images.size() : 0},
                   {"bytes_before", sizes.before},
                   {"bytes_after", sizes.after},
                   {"layers", details.layers},
                   {"float_layers", details.float_layers},
                   {"float_joins", details.float_joins},
                   {"calibration", to_string(details.calibration)},
                   {"calibration_images", report.calibration_images},
                   {"agreement", has_classes ? report.agreement : NAN},
                   {"divergence", details.divergence}};
    std::vector<TaskMetric> unscored;
    for (const std::string& name : presenter.terms().metrics) unscored.push_back({name, NAN});
    add_metrics(object, report.before ? report.before->metrics : unscored, "", "_before");
    add_metrics(object, report.after ? report.after->metrics : unscored, "", "_after");
    if (report.worst_class) {
      Json& row = object["worst_class"] = {{"class", worst(report.before).name},
                                           {"images", worst(report.before).images}};
      add_metrics(row, {worst(report.before).metrics[0]}, "", "_before");
      add_metrics(row, {worst(report.after).metrics[0]}, "", "_after");
    }
    add_skipped(object, report.skipped);
    print_json(object);
    return;
  }
  const auto megabytes = [](std::uintmax_t bytes) { return static_cast<double>(bytes) / 1e6; };
  if (report.before) {
    print_result("Before     {}\nAfter      {}\n", presenter.headline(*report.before, "held-out"),
                 presenter.headline(*report.after, "held-out"));
  }
  if (report.worst_class) {
    const ClassScores before = worst(report.before);
    print_result("Worst      {}: {} {} before, {} after, on {} images\n", printable(before.name),
                 before.metrics[0].name, before.metrics[0].text(),
                 worst(report.after).metrics[0].text(), before.images);
  }
  print_result("Size       {:.2f} MB before, {:.2f} MB after\n", megabytes(sizes.before),
               megabytes(sizes.after));
  if (has_classes) {
    print_result("Agreement  {} of {}{} calibration images keep their class ({})\n",
                 percent(report.agreement),
                 details.graph.output_shape().size() > 2 ? "the pixels of " : "",
                 report.calibration_images, to_string(details.calibration));
  }
  print_result("In float   {} of {} layers\n", details.float_layers.size(), details.layers);
  for (const std::string& layer : details.float_layers)
    print_result("           {}\n", printable(layer));
  if (details.float_joins > 0)
    print_result("           and {} sums, gates and pools\n", details.float_joins);
  print_result("Model      {}\n", printable(out));
}

void print_embeddings(const Embeddings& embeddings, const std::string& out, bool json) {
  const std::vector<std::string> paths(embeddings.paths.begin(), embeddings.paths.end());
  if (json) {
    Json object = {{"out", out}, {"dimensions", embeddings.features.size(1)}, {"paths", paths}};
    add_skipped(object, embeddings.skipped);
    return print_json(object);
  }
  print_note(fmt::format("{}: {} features for each of these {} images", printable(out),
                         embeddings.features.size(1), paths.size()));
  for (const std::string& path : paths) print_result("{}\n", printable(path));
}

void print_export(const ExportArguments& arguments, const deploy::Graph& graph,
                  const std::vector<std::string>& outputs, bool json) {
  const deploy::OnnxOptions& options = arguments.options;
  const bool embedded = options.embed_preprocessing;
  std::vector<std::string> inputs(graph.input_shapes().size(), embedded ? "image" : "input");
  for (std::size_t i = 0; inputs.size() > 1 && i < inputs.size(); ++i)
    inputs[i] = fmt::format("input_{}", i);
  const char* const precision = graph.is_quantized() ? "int8" : "fp32";
  Json shape = graph.input_shape();
  if (options.dynamic_size && shape.size() == 4) shape = {0, shape[1], "height", "width"};
  if (embedded) shape = {0, shape[2], shape[3], shape[1]};
  shape[0] = options.batch_size > 0 ? Json(options.batch_size) : Json("batch");
  if (json) {
    print_json({{"out", arguments.out},
                {"opset", deploy::kOnnxOpset},
                {"precision", precision},
                {"input", inputs[0]},
                {"input_shape", shape},
                {"output", outputs[0]},
                {"inputs", inputs},
                {"outputs", outputs}});
    return;
  }
  print_result("{}: {}, opset {}, from {} {} {}{} to {}\n", printable(arguments.out), precision,
               deploy::kOnnxOpset, to_string(embedded ? DType::UInt8 : graph.input_dtype()),
               inputs[0], shape.dump(),
               inputs.size() > 1 ? fmt::format(" and {} more", inputs.size() - 1) : "",
               fmt::join(outputs, ", "));
}

void print_bench(const BenchArguments& arguments, const BenchResult& result, bool json) {
  const Size2d size = arguments.image_size;
  const double images_per_s = static_cast<double>(arguments.batch_size) * 1000 / result.step_ms;
  if (json) {
    print_json({{"model", arguments.model},
                {"task", arguments.task},
                {"image_size", {size.height, size.width}},
                {"batch_size", arguments.batch_size},
                {"threads", num_threads()},
                {"inference", arguments.inference},
                {"precision", arguments.precision},
                {"fusion", fusion_enabled()},
                {"isa", to_string(active_isa())},
                {"step_ms", result.step_ms},
                {"images_per_s", images_per_s},
                {"peak_rss_mib", result.peak_rss_mib},
                {"step_rss_mib", result.step_rss_mib}});
    return;
  }
  print_result("{}, {}x{}, batch {}, {}, {} threads, {}\n", arguments.model, size.height,
               size.width, arguments.batch_size, arguments.precision, num_threads(),
               to_string(active_isa()));
  print_result(
      "{:.2f} ms a step, {:.0f} images/s; {:.0f} MiB at the peak, {:.0f} of them for the step\n",
      result.step_ms, images_per_s, result.peak_rss_mib, result.step_rss_mib);
}

}  // namespace linnet::cli
