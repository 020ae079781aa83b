// The command as a process of its own.
#include <linnet/distributed.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "command_line.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

std::atomic<bool> has_signal = false;

class ProcessConsole final : public Console {
  void write_result(std::string_view text) override {
    if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size())
      throw Error("cannot write to standard output");
  }

  // A closed or full standard error is no reason to end a run.
  void write_note(std::string_view text) override {
    std::fwrite(text.data(), 1, text.size(), stderr);
  }

  std::int64_t columns() override {
    winsize size{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
    return size.ws_col > 0 ? size.ws_col : 80;
  }

  void defer_interrupts() override {
    const auto note_signal = [](int) { has_signal = true; };
    std::signal(SIGINT, note_signal);
    std::signal(SIGTERM, note_signal);
    // A signal that the caller has set aside, as nohup does, stays ignored.
    if (std::signal(SIGHUP, note_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
    // Slurm warns with these. mpirun passes them on as they are, but follows the others with a
    // kill.
    std::signal(SIGUSR1, note_signal);
    std::signal(SIGUSR2, note_signal);
    // Ctrl-C also ends the `tee` that reads the progress, which must not cost the checkpoint.
    std::signal(SIGPIPE, SIG_IGN);
  }

  bool is_interrupted() override { return has_signal; }
};

}  // namespace

int run_program(std::vector<std::string> arguments) {
  ProcessConsole process;
  // A write past the file size limit then fails with a cause, like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = run_command(std::move(arguments));
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    print_error("cannot write to standard output");
  } catch (const UsageError& error) {
    print_error(std::string(error.what()) + "\nRun with --help for the flags.");
    return kWrongUsage;
  } catch (const distributed::SecondaryError&) {
    return kFailed;  // Another rank gives the cause.
  } catch (const std::bad_alloc&) {
    print_error("out of memory; try a smaller batch or image size");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kFailed;
}

}  // namespace linnet::cli
