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

void print_bench(const BenchArguments& arguments, const BenchResult& result, bool json) {
  const Size2d size = arguments.image_size;
  const double images_per_s = static_cast<double>(arguments.batch_size) * 1000 / result.step_ms;
  if (json) {
    print_json({{"model", arguments.model},
                {"image_size", {size.height, size.width}},
                {"batch_size", arguments.batch_size},
                {"threads", num_threads()},
                {"inference", arguments.inference},
                {"fusion", fusion_enabled()},
                {"isa", to_string(active_isa())},
                {"step_ms", result.step_ms},
                {"images_per_s", images_per_s},
                {"peak_rss_mib", result.peak_rss_mib},
                {"step_rss_mib", result.step_rss_mib}});
    return;
  }
  fmt::print("{}, {}x{}, batch {}, {} threads, {}\n", arguments.model, size.height, size.width,
             arguments.batch_size, num_threads(), to_string(active_isa()));
  fmt::print(
      "{:.2f} ms a step, {:.0f} images/s; {:.0f} MiB at the peak, {:.0f} of them for the step\n",
      result.step_ms, images_per_s, result.peak_rss_mib, result.step_rss_mib);
}

}  // namespace linnet::cli
