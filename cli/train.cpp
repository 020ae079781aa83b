#include <fmt/format.h>
#include <linnet/distributed.h>
#include <linnet/runtime.h>
#include <linnet/trainer.h>

#include <atomic>
#include <csignal>
#include <filesystem>

#include "commands.h"
#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

std::atomic<bool> interrupted = false;

// A signal that the caller has set aside, as nohup does, stays ignored.
void stop_on_signals() {
  const auto note_signal = [](int) { interrupted = true; };
  std::signal(SIGINT, note_signal);
  std::signal(SIGTERM, note_signal);
  if (std::signal(SIGHUP, note_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  // mpirun passes this one on as it is, but follows the others with a kill.
  if (distributed::world_size() > 1) std::signal(SIGUSR1, note_signal);
  // Ctrl-C also ends the `tee` that reads the progress, which must not cost the checkpoint.
  std::signal(SIGPIPE, SIG_IGN);
}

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
  const TrainOptions& options = trainer.options();
  const data::Splits& splits = trainer.data();
  const data::Preprocessing& preprocessing = options.preprocessing;
  print_skipped(splits.skipped);
  print_note(fmt::format("{} classes, {} training images, {} held out, {} skipped",
                         splits.train.classes().size(), splits.train.size(),
                         splits.validation.size(), splits.skipped.size()));
  print_note(fmt::format("{} at {}x{} ({}), augment {}, batch {}, learning rate {:.3g}",
                         options.model, preprocessing.size.height, preprocessing.size.width,
                         to_string(preprocessing.resize), to_string(splits.augment),
                         options.batch_size, options.lr));
  if (distributed::world_size() > 1) {
    print_note(fmt::format("{} ranks, {} thread{} on rank 0, batch norm over {}",
                           distributed::world_size(), num_threads(), num_threads() == 1 ? "" : "s",
                           options.sync_batch_norm ? "the whole batch" : "each rank's shard"));
  }
  print_note(
      fmt::format("{} {}", trainer.resumed() ? "Resuming" : "Writing to", options.out.string()));
  if (options.weights.empty() && !trainer.resumed() && splits.augment == data::Augment::Photo) {
    print_note("Photos train far better from pretrained weights. The README says more; in short:");
    print_note(
        "  curl -L --create-dirs --output-dir mobilenet -O "
        "'https://huggingface.co/timm/mobilenetv2_100.ra_in1k/resolve/main/"
        "{config.json,model.safetensors}'");
    print_note("  and add --weights mobilenet/model.safetensors");
  }
}

}  // namespace

int run_train(TrainArguments arguments, bool json) {
  TrainOptions& options = arguments.options;
  if (options.out.empty()) options.out = default_folder(options.resume);

  ProgressBar bar;
  std::stop_source stop;
  std::int64_t epochs = 0;
  options.on_open = [&](std::int64_t done, std::int64_t total) {
    bar.show_count("Reading images", done, total);
  };
  options.on_step = [&](const StepReport& report) {
    bar.show(fmt::format("Epoch {}/{}", report.epoch, epochs), report.step, report.steps,
             fmt::format("loss {:.3f}  {:.0f} images/s  {} left", report.loss, report.images_per_s,
                         clock_time(report.seconds_left)));
    if (interrupted) stop.request_stop();
  };
  options.on_epoch = [&](const EpochReport& report) {
    bar.clear();
    print_note(fmt::format("Epoch {}/{}  loss {:.3f}  accuracy {:.2f}%  {:.0f} images/s  {}",
                           report.epoch, epochs, report.train_loss, 100 * report.accuracy,
                           report.images_per_s, clock_time(report.seconds)));
  };

  Trainer trainer(arguments.data, options);
  epochs = trainer.options().epochs;
  stop_on_signals();
  bar.clear();
  print_plan(trainer);
  const TrainResult result = trainer.run(stop.get_token());
  bar.clear();
  print_skipped(std::span(result.skipped).subspan(trainer.data().skipped.size()));
  if (!result.finished) {
    print_note(
        fmt::format("Stopped, and saved to {}. To carry on, repeat the command with --resume.",
                    options.out.string()));
    return 1;
  }
  if (distributed::rank() == 0) print_training(trainer, result, json);
  return 0;
}

}  // namespace linnet::cli
