#include "terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace linnet::cli {
namespace {

int speaking_rank = 0;
std::vector<std::string> warnings;

// A closed or full standard error is no reason to end a run.
void write_to_stderr(const std::string& text) { std::fputs(text.c_str(), stderr); }

std::int64_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string clock_time(double seconds) {
  const long whole = std::lround(seconds);
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

void speak_as_rank(int rank) { speaking_rank = rank; }

void print_note(std::string_view line) {
  if (speaking_rank == 0) write_to_stderr(printable(line) + '\n');
}

void print_error(std::string_view message) {
  std::string prefix =
      speaking_rank == 0 ? "linnet: " : fmt::format("linnet: rank {}: ", speaking_rank);
  for (std::size_t at = 0; at < message.size(); prefix = "  ") {
    const std::size_t end = std::min(message.find('\n', at), message.size());
    write_to_stderr(prefix + printable(message.substr(at, end - at)) + '\n');
    at = end + 1;
  }
}

void print_warnings(std::span<const data::Finding> findings) {
  for (const data::Finding& finding : findings) {
    warnings.push_back(finding.message);
    print_note("warning: " + finding.message);
  }
}

const std::vector<std::string>& printed_warnings() { return warnings; }

void print_skipped(std::span<const data::Skipped> skipped) {
  for (const auto& [name, cause] : skipped) print_note(fmt::format("Skipped {}: {}", name, cause));
}

ProgressBar::ProgressBar() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::show(std::string_view title, std::int64_t done, std::int64_t total,
                       std::string_view detail) {
  if (speaking_rank != 0) return;
  const auto now = std::chrono::steady_clock::now();
  const bool due = now - last_shown_ >= std::chrono::milliseconds(on_terminal_ ? 100 : 30'000);
  if (!due && (drawn_ || !on_terminal_)) return;
  last_shown_ = now;
  total = std::max<std::int64_t>(total, 1);
  if (!on_terminal_) {
    print_note(fmt::format("{}  {}%  {}", title, 100 * done / total, detail));
    return;
  }
  // A line that wrapped could not be redrawn.
  const std::int64_t room = terminal_width() - 1;
  const std::int64_t cells =
      std::clamp<std::int64_t>(room - std::ssize(title) - std::ssize(detail) - 4, 0, 30);
  const std::string line =
      fmt::format("{} [{:<{}}] {}", title, std::string(cells * done / total, '='), cells, detail);
  write_to_stderr(fmt::format("\r{}\x1b[K", line.substr(0, room)));
  drawn_ = true;
}

void ProgressBar::show_count(std::string_view title, std::int64_t done, std::int64_t total) {
  show(title, done, total, fmt::format("{}/{}", done, total));
}

void ProgressBar::clear() {
  if (drawn_) write_to_stderr("\r\x1b[K");
  drawn_ = false;
}

FetchOptions showing_downloads(ProgressBar& bar, const std::string& model) {
  const auto note = [&bar](std::string_view sentence) {
    bar.clear();
    print_note(sentence);
  };
  const auto show = [&bar](std::string_view file, std::int64_t done, std::int64_t total) {
    bar.show(file, done, total, fmt::format("{}/{} kB", done / 1000, total / 1000));
  };
  return {model, note, show};
}

}  // namespace linnet::cli
