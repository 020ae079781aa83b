#include "terminal.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace linnet::cli {
namespace {

thread_local Console* current_console = nullptr;

}  // namespace

Console::Console() : outer_(std::exchange(current_console, this)) {}
Console::~Console() { current_console = outer_; }
Console& console() { return *current_console; }

std::string clock_time(double seconds) {
  const long whole = std::lround(seconds);
  return whole < 3600 ? fmt::format("{}:{:02}", whole / 60, whole % 60)
                      : fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

void print_note(std::string_view line) {
  if (console().rank == 0) console().write_note(printable(line) + '\n');
}

void print_error(std::string_view message) {
  std::string prefix =
      console().rank == 0 ? "linnet: " : fmt::format("linnet: rank {}: ", console().rank);
  for (std::size_t at = 0; at < message.size(); prefix = "  ") {
    const std::size_t end = std::min(message.find('\n', at), message.size());
    console().write_note(prefix + printable(message.substr(at, end - at)) + '\n');
    at = end + 1;
  }
}

void print_warnings(std::span<const data::Finding> findings) {
  for (const data::Finding& finding : findings) {
    console().warnings.push_back(finding.message);
    print_note("warning: " + finding.message);
  }
}

void print_skipped(std::span<const data::Skipped> skipped) {
  for (const auto& [name, cause] : skipped) print_note(fmt::format("Skipped {}: {}", name, cause));
}

void ProgressBar::show(std::string_view title, std::int64_t done, std::int64_t total,
                       std::string_view detail) {
  if (console_.rank != 0) return;
  const std::int64_t columns = console_.columns();
  const auto now = std::chrono::steady_clock::now();
  const bool due = now - last_shown_ >= std::chrono::milliseconds(columns > 0 ? 100 : 30'000);
  if (!due && (drawn_columns_ > 0 || columns == 0)) return;
  last_shown_ = now;
  total = std::max<std::int64_t>(total, 1);
  if (columns == 0) {
    console_.write_note(fmt::format("{}  {}%  {}\n", printable(title), 100 * done / total, detail));
    return;
  }
  // A line that wrapped could not be redrawn.
  const std::int64_t room = columns - 1;
  const std::int64_t cells =
      std::clamp<std::int64_t>(room - std::ssize(title) - std::ssize(detail) - 4, 0, 30);
  const std::string line =
      fmt::format("{} [{:<{}}] {}", title, std::string(cells * done / total, '='), cells, detail);
  // Spaces cover the line before, since a notebook knows no code for erasing it.
  drawn_columns_ = std::min<std::size_t>(std::max(drawn_columns_, line.size()), room);
  console_.write_note(fmt::format("\r{:<{}}", line.substr(0, room), drawn_columns_));
}

void ProgressBar::show_count(std::string_view title, std::int64_t done, std::int64_t total,
                             std::string_view unit) {
  if (console_.is_interrupted()) throw Interrupted();
  show(title, done, total, fmt::format("{}/{}{}", done, total, unit));
}

void ProgressBar::clear() {
  if (drawn_columns_ > 0)
    console_.write_note('\r' + std::string(std::exchange(drawn_columns_, 0), ' ') + '\r');
}

FetchOptions showing_downloads(ProgressBar& bar, const std::string& model) {
  const auto note = [&bar](std::string_view sentence) {
    bar.clear();
    print_note(sentence);
  };
  const auto show = [&bar](std::string_view file, std::int64_t done, std::int64_t total) {
    bar.show_count(file, done / 1000, total / 1000, " kB");
  };
  return {model, note, show};
}

}  // namespace linnet::cli
