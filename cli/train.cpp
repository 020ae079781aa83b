#include <fmt/format.h>
#include <linnet/distributed.h>
#include <linnet/output_files.h>
#include <linnet/runtime.h>
#include <linnet/trainer.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "commands.h"
#include "data_summary.h"
#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

// runs/1, runs/2, ...: the latest to resume, or else the next.
std::filesystem::path default_folder(bool resume) {
  std::uint64_t latest = 0;
  std::error_code no_runs;
  for (const auto& entry : std::filesystem::directory_iterator("runs", no_runs)) {
    const std::string name = entry.path().filename().string();
    if (name.size() < 10 && name.find_first_not_of("0123456789") == std::string::npos) {
      latest = std::max<std::uint64_t>(latest, std::stoul(name));
    }
  }
  return fmt::format("runs/{}", resume && latest > 0 ? latest : latest + 1);
}

void print_plan(const Trainer& trainer) {
  const Recipe& options = trainer.options();
  const data::Splits& splits = trainer.data();
  print_skipped(splits.skipped);
  print_warnings(splits.findings);
  for (const std::string& line : describe_data(trainer)) print_note(line);
  print_note(options.solve_head
                 ? options.model + ", frozen, with a head solved by ridge regression"
                 : fmt::format("{}, batch {}, learning rate {:.3g}, {}, {}{}{}", options.model,
                               options.batch_size, options.lr, options.optimizer, options.precision,
                               options.whiten ? ", whitening" : "",
                               options.freeze_early_stages ? ", freezing the early stages" : ""));
  if (options.time > 0) {
    print_note(fmt::format(
        "Planned for {}: {} steps in each of {} epochs{}", clock_time(options.time),
        options.steps_per_epoch, options.epochs,
        options.views > 0 ? fmt::format(", on {} views of the images", options.views) : ""));
  }
  if (distributed::world_size() > 1) {
    print_note(fmt::format("{} ranks, {} thread{} on rank 0, batch norm over {}",
                           distributed::world_size(), num_threads(), num_threads() == 1 ? "" : "s",
                           options.sync_batch_norm ? "the whole batch" : "each rank's shard"));
  }
  print_note(
      fmt::format("{} {}", trainer.resumed() ? "Resuming" : "Writing to", options.out.string()));
}

/// Draws images with their targets as they were read: first some that findings name, then a spread.
std::vector<std::string> draw_samples(const data::Splits& splits, const Presenter& presenter,
                                      const std::filesystem::path& folder,
                                      data::OutputFiles output) {
  constexpr std::int64_t kEach = 8;
  std::set<std::string> named;
  for (const data::Finding& finding : splits.findings) {
    if (finding.kind != "copies" && finding.kind != "scenes")
      named.insert(finding.paths.begin(), finding.paths.end());
  }
  std::vector<std::string> files;
  const auto draw = [&](const data::Dataset& set, std::int64_t i) {
    const data::Image drawn = presenter.draw_targets(set, i);
    if (drawn.channels() == 0) return;
    files.push_back(folder / (std::filesystem::path(set.name(i)).stem().string() + ".overlay.jpg"));
    output.write(files.back(), data::encode_jpeg(drawn));
  };
  for (const data::Dataset* set : {&splits.train, &splits.validation}) {
    for (std::int64_t i = 0; i < set->size() && std::ssize(files) < kEach; ++i) {
      if (named.contains(set->name(i))) draw(*set, i);
    }
  }
  for (std::int64_t i = 0; i < splits.train.size(); i += 1 + (splits.train.size() - 1) / kEach) {
    if (!named.contains(splits.train.name(i))) draw(splits.train, i);
  }
  return files;
}

}  // namespace

int run_check(TrainArguments arguments, bool json) {
  ProgressBar bar;
  TrainOptions& options = arguments.options;
  const std::filesystem::path out = std::exchange(options.out, {});
  options.resume = options.data_parallel = false;
  options.freeze_backbone = false;
  options.preset.reset();  // It would download weights and try them.
  options.time.reset();    // It would take steps.
  options.fetch = showing_downloads(bar);
  options.cache_bytes = 0;  // No image is read twice.
  options.on_open = [&](std::int64_t done, std::int64_t total) {
    bar.show_count("Reading images", done, total);
  };
  const Trainer trainer(arguments.data, options);
  std::vector<data::Finding> findings = trainer.data().findings;
  std::vector<std::string> samples;
  try {
    samples = draw_samples(trainer.data(), trainer.options().task->presenter(),
                           (out.empty() ? "runs" : out) / "samples",
                           data::OutputFiles(options.overwrite));
  } catch (const std::exception& error) {
    findings.push_back({"samples", std::string("no samples were drawn: ") + error.what()});
  }
  bar.clear();
  print_skipped(trainer.data().skipped);
  print_warnings(findings);
  print_check(trainer, findings, samples, json);
  return 0;
}

int run_train(TrainArguments arguments, bool json) {
  const auto start = std::chrono::steady_clock::now();
  TrainOptions& options = arguments.options;
  if (options.out.empty()) options.out = default_folder(options.resume);
  // Unlike a program, the command may use the network unasked.
  if (!options.preset && !options.from_scratch && options.model.empty() && options.weights.empty())
    options.preset = "best";

  ProgressBar bar;
  Console& user = console();
  std::int64_t epochs = 0;
  options.fetch = showing_downloads(bar);
  options.on_trial = [&](std::int64_t done, std::int64_t total) {
    bar.show_count("Running a backbone", done, total);
  };
  options.on_open = [&](std::int64_t done, std::int64_t total) {
    bar.show_count("Reading images", done, total);
  };
  options.on_step = [&](const StepReport& report, Trainer& running) {
    bar.show(fmt::format("Epoch {}/{}", report.epoch, epochs), report.step, report.steps,
             fmt::format("loss {:.3f}  {:.0f} images/s  {} left", report.loss, report.images_per_s,
                         clock_time(report.seconds_left)));
    if (user.is_interrupted()) running.request_stop();
  };
  options.on_epoch = [&](const EpochReport& report) {
    bar.clear();
    const auto accuracy = std::ranges::find(report.metrics, "accuracy", &TaskMetric::name);
    const TaskMetric& shown = accuracy != report.metrics.end() ? *accuracy : report.metrics[0];
    const std::string score =
        std::isnan(report.validation_loss) ? "" : fmt::format("  {} {}", shown.name, shown.text());
    print_note(fmt::format("Epoch {}/{}  loss {:.3f}{}  {:.0f} images/s  {}", report.epoch, epochs,
                           report.train_loss, score, report.images_per_s,
                           clock_time(report.seconds)));
  };

  Trainer trainer(arguments.data, options);
  epochs = trainer.options().epochs;
  user.defer_interrupts();
  bar.clear();
  print_plan(trainer);
  const TrainResult result = trainer.run();
  bar.clear();
  print_skipped(std::span(result.skipped).subspan(trainer.data().skipped.size()));
  print_warnings(std::span(result.findings).subspan(trainer.data().findings.size()));
  if (!result.finished) {
    print_note(
        fmt::format("Stopped, and saved to {}. To carry on, repeat the command with --resume.",
                    options.out.string()));
    return 1;
  }
  if (std::ssize(result.epochs) < epochs) {
    print_note(fmt::format("Ended early: the score has not risen for {} epochs",
                           trainer.options().patience));
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (distributed::rank() == 0) print_training(trainer, result, elapsed.count(), json);
  return 0;
}

}  // namespace linnet::cli
