#include "results.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linnet/runtime.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "terminal.h"

namespace linnet::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMostConfusionColumns = 20;

void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(-1, ' ', true, Json::error_handler_t::replace));
}

void add_skipped(Json& json, const std::vector<data::Skipped>& skipped) {
  json["skipped"] = skipped.size();
  Json& files = json["skipped_files"] = Json::array();
  for (const auto& [name, cause] : skipped) files.push_back({{"path", name}, {"cause", cause}});
}

std::string percent(double share) {
  return std::isnan(share) ? "-" : fmt::format("{:.2f}%", 100 * share);
}

void print_accuracy(const Evaluation& evaluation) {
  fmt::print("Accuracy {} on {} held-out images (balanced: {})\n", percent(evaluation.accuracy()),
             evaluation.images(), percent(evaluation.balanced_accuracy()));
}

}  // namespace

void print_training(const Trainer& trainer, const TrainResult& result, bool json) {
  const std::filesystem::path& out = trainer.options().out;
  const EpochReport& last = result.epochs.back();
  if (!json) {
    print_accuracy(result.evaluation);
    fmt::print("Model   {}\n", printable((out / "model.safetensors").string()));
    fmt::print("Best    {} (epoch {})\n", printable((out / "best.safetensors").string()),
               result.best_epoch);
    fmt::print("Report  {}\n", printable((out / "report.html").string()));
    return;
  }
  Json object = {{"accuracy", last.accuracy},
                 {"balanced_accuracy", last.balanced_accuracy},
                 {"images_per_s", last.images_per_s},
                 {"epochs", last.epoch},
                 {"best_epoch", result.best_epoch},
                 {"model", trainer.options().model},
                 {"out", out.string()},
                 {"classes", trainer.data().train.classes()},
                 {"train_images", trainer.data().train.size()},
                 {"validation_images", trainer.data().validation.size()}};
  add_skipped(object, result.skipped);
  print_json(object);
}

void print_evaluation(const Evaluation& evaluation, bool json) {
  const std::vector<std::string>& classes = evaluation.classes;
  if (json) {
    Json object = {{"accuracy", evaluation.accuracy()},
                   {"balanced_accuracy", evaluation.balanced_accuracy()},
                   {"loss", evaluation.loss},
                   {"images", evaluation.images()},
                   {"classes", classes},
                   {"confusion", evaluation.confusion}};
    for (std::size_t label = 0; label < classes.size(); ++label) {
      object["per_class"].push_back({{"class", classes[label]},
                                     {"images", evaluation.images(label)},
                                     {"precision", evaluation.precision(label)},
                                     {"recall", evaluation.recall(label)}});
    }
    add_skipped(object, evaluation.skipped);
    print_json(object);
    return;
  }

  print_accuracy(evaluation);
  std::size_t width = 5;
  for (const std::string& name : classes) width = std::max(width, printable(name).size());
  const bool with_confusion = classes.size() <= kMostConfusionColumns;
  fmt::print("\n{:<{}}  images  precision   recall{}\n", "class", width,
             with_confusion ? "  predicted as each class" : "");
  for (std::size_t label = 0; label < classes.size(); ++label) {
    fmt::print("{:<{}}  {:>6}  {:>9}  {:>7}", printable(classes[label]), width,
               evaluation.images(label), percent(evaluation.precision(label)),
               percent(evaluation.recall(label)));
    if (with_confusion) fmt::print(" {:>5}", fmt::join(evaluation.confusion[label], " "));
    fmt::print("\n");
  }
}

void print_prediction(const std::string& path, const Classifier& classifier,
                      const Prediction& prediction, int top, bool json) {
  const std::vector<double>& probabilities = prediction.probabilities;
  std::vector<std::int64_t> ranking(probabilities.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  std::stable_sort(ranking.begin(), ranking.end(), [&](std::int64_t a, std::int64_t b) {
    return probabilities[a] > probabilities[b];
  });
  ranking.resize(std::min<std::size_t>(ranking.size(), top));

  if (json) {
    Json object = {{"path", path}, {"label", prediction.label}, {"probabilities", probabilities}};
    for (const std::int64_t index : ranking) {
      object["top"].push_back({{"index", index},
                               {"label", classifier.label(index)},
                               {"probability", probabilities[index]}});
    }
    print_json(object);
    return;
  }
  std::string line = printable(path);
  for (const std::int64_t index : ranking) {
    line +=
        fmt::format("\t{}\t{}", printable(classifier.label(index)), percent(probabilities[index]));
  }
  fmt::print("{}\n", line);
}

void print_quantization(const QuantizeReport& report, const std::string& out, FileSizes sizes,
                        bool json) {
  const deploy::Quantized& details = report.details;
  const auto accuracy = [](const std::optional<Evaluation>& scores) {
    return scores ? scores->accuracy() : NAN;
  };
  if (json) {
    Json object = {{"out", out},
                   {"accuracy_before", accuracy(report.before)},
                   {"accuracy_after", accuracy(report.after)},
                   {"images", report.before ? report.before->images() : 0},
                   {"bytes_before", sizes.before},
                   {"bytes_after", sizes.after},
                   {"layers", details.layers},
                   {"float_layers", details.float_layers},
                   {"float_joins", details.float_joins},
                   {"calibration", to_string(details.calibration)},
                   {"calibration_images", report.calibration_images},
                   {"agreement", report.agreement},
                   {"divergence", details.divergence}};
    add_skipped(object, report.skipped);
    print_json(object);
    return;
  }
  const auto megabytes = [](std::uintmax_t bytes) { return static_cast<double>(bytes) / 1e6; };
  if (report.before) {
    fmt::print("Accuracy   {} before, {} after, on {} held-out images\n",
               percent(accuracy(report.before)), percent(accuracy(report.after)),
               report.before->images());
  }
  fmt::print("Size       {:.2f} MB before, {:.2f} MB after\n", megabytes(sizes.before),
             megabytes(sizes.after));
  fmt::print("Agreement  {} of {} calibration images keep their class ({})\n",
             percent(report.agreement), report.calibration_images, to_string(details.calibration));
  fmt::print("In float   {} of {} layers\n", details.float_layers.size(), details.layers);
  for (const std::string& layer : details.float_layers)
    fmt::print("           {}\n", printable(layer));
  if (details.float_joins > 0)
    fmt::print("           and {} sums, gates and pools\n", details.float_joins);
  fmt::print("Model      {}\n", printable(out));
}

void print_export(const ExportArguments& arguments, const deploy::Graph& graph, bool json) {
  const bool embedded = arguments.options.embed_preprocessing;
  const char* const input = embedded ? "image" : "input";
  const char* const output = embedded ? "probabilities" : "logits";
  const char* const precision = graph.is_quantized() ? "int8" : "fp32";
  const Shape& in = graph.input_shape();
  Json shape = embedded ? Shape{0, in[2], in[3], in[1]} : in;
  shape[0] = arguments.options.batch_size > 0 ? Json(arguments.options.batch_size) : Json("batch");
  if (json) {
    print_json({{"out", arguments.out},
                {"opset", deploy::kOnnxOpset},
                {"precision", precision},
                {"input", input},
                {"input_shape", shape},
                {"output", output}});
    return;
  }
  fmt::print("{}: {}, opset {}, from {} {} {} to {}\n", printable(arguments.out), precision,
             deploy::kOnnxOpset, embedded ? "uint8" : "float32", input, shape.dump(), output);
}

void print_bench(const BenchArguments& arguments, const BenchResult& result, bool json) {
  const Size2d size = arguments.image_size;
  const double images_per_s = static_cast<double>(arguments.batch_size) * 1000 / result.step_ms;
  if (json) {
    print_json({{"model", arguments.model},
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
  fmt::print("{}, {}x{}, batch {}, {}, {} threads, {}\n", arguments.model, size.height, size.width,
             arguments.batch_size, arguments.precision, num_threads(), to_string(active_isa()));
  fmt::print(
      "{:.2f} ms a step, {:.0f} images/s; {:.0f} MiB at the peak, {:.0f} of them for the step\n",
      result.step_ms, images_per_s, result.peak_rss_mib, result.step_rss_mib);
}

}  // namespace linnet::cli
