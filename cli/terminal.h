#pragma once

#include <fmt/format.h>
#include <linnet/dataset.h>
#include <linnet/weights.h>

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "console.h"

// What the commands write to their console.
namespace linnet::cli {

using data::printable;

/// "1:05" or "2:01:05".
std::string clock_time(double seconds);

template <typename... Values>
void print_result(fmt::format_string<Values...> format, Values&&... values) {
  console().write_result(fmt::format(format, std::forward<Values>(values)...));
}

void print_note(std::string_view line);
void print_error(std::string_view message);
void print_warnings(std::span<const data::Finding> findings);
void print_skipped(std::span<const data::Skipped> skipped);

/// On a terminal, one line that is redrawn in place. Elsewhere, a plain line every half minute.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(std::string_view title, std::int64_t done, std::int64_t total, std::string_view detail);
  /// Shows work that leaves nothing to save, and so throws `Interrupted` if the user asks to stop.
  void show_count(std::string_view title, std::int64_t done, std::int64_t total,
                  std::string_view unit = {});
  /// Makes room for other output.
  void clear();

 private:
  Console& console_ = console();  // Any thread may report progress.
  std::size_t drawn_columns_ = 0;
  std::chrono::steady_clock::time_point last_shown_ = std::chrono::steady_clock::now();
};

/// Returns options that show the progress of a download on this bar.
FetchOptions showing_downloads(ProgressBar& bar, const std::string& model = {});

}  // namespace linnet::cli
