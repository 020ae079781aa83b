#pragma once

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {

using Command = std::vector<std::string>;

struct Outcome {
  int status = 0;  ///< The exit status, or minus the signal that ended the process.
  std::string out;
  std::string err;
};

/// A program that runs in `folder`, with its output captured.
class Process {
 public:
  Process(Command command, const fs::path& folder, rlim_t file_size_limit = RLIM_INFINITY) {
    std::vector<char*> argv;
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);
    const fs::path out = logs_ / "out";
    const fs::path err = logs_ / "err";
    const rlimit limit{file_size_limit, file_size_limit};
    pid_ = fork();
    if (pid_ < 0) throw std::runtime_error("cannot start " + command[0]);
    if (pid_ > 0) return;
    dup2(creat(out.c_str(), 0600), STDOUT_FILENO);
    dup2(creat(err.c_str(), 0600), STDERR_FILENO);
    if (file_size_limit != RLIM_INFINITY) setrlimit(RLIMIT_FSIZE, &limit);
    if (chdir(folder.c_str()) == 0) execv(argv[0], argv.data());
    _exit(127);
  }
  ~Process() {
    send(SIGKILL);
    if (!ended_) waitpid(pid_, nullptr, 0);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void send(int signal) const {
    if (!ended_) kill(pid_, signal);
  }

  /// Returns once `condition` holds or the process has ended.
  void wait_until(const std::function<bool()>& condition) {
    while (!ended_ && !condition()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      ended_ = waitpid(pid_, &status_, WNOHANG) == pid_;
    }
  }

  bool has_said(std::string_view text) const {
    return contents(logs_ / "err").find(text) != std::string::npos;
  }

  Outcome finish() {
    if (!std::exchange(ended_, true)) waitpid(pid_, &status_, 0);
    return {WIFEXITED(status_) ? WEXITSTATUS(status_) : -WTERMSIG(status_), contents(logs_ / "out"),
            contents(logs_ / "err")};
  }

 private:
  Scratch logs_;
  pid_t pid_ = 0;
  int status_ = 0;
  bool ended_ = false;
};

/// Runs a program that should succeed, and returns what it printed.
inline std::string output_of(const Command& command, const fs::path& folder) {
  const Outcome outcome = Process(command, folder).finish();
  EXPECT_EQ(outcome.status, 0) << fmt::format("{}\n", fmt::join(command, " ")) << outcome.out
                               << outcome.err;
  return outcome.out;
}

/// IDX files of `shade` images in two classes.
inline void put_idx(const fs::path& folder, int train, int test) {
  const auto put = [&](const std::string& prefix, int count) {
    const std::string size = {0, 0, static_cast<char>(count >> 8), static_cast<char>(count)};
    std::string images = std::string{0, 0, 8, 3} + size + std::string{0, 0, 0, 8, 0, 0, 0, 8};
    std::string labels = std::string{0, 0, 8, 1} + size;
    for (int index = 0; index < count; ++index) {
      const data::Image image = shade(index % 2, count + index);
      images.append(image.values().begin(), image.values().end());
      labels += static_cast<char>(index % 2);
    }
    put_file(folder / (prefix + "-images-idx3-ubyte"), images);
    put_file(folder / (prefix + "-labels-idx1-ubyte"), labels);
  };
  put("train", train);
  put("t10k", test);
}

}  // namespace linnet::fixtures
