#pragma once

#include <linnet/dataset.h>
#include <linnet/weights.h>

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Progress and warnings, on standard error.
namespace linnet::cli {

using data::printable;

/// "1:05" or "2:01:05".
std::string clock_time(double seconds);

/// From now on, only rank 0 shows notes and progress, and the others put their rank before errors.
void speak_as_rank(int rank);

void print_note(std::string_view line);
void print_error(std::string_view message);
void print_warnings(std::span<const data::Finding> findings);
/// The messages of all warnings so far, for the JSON to repeat.
const std::vector<std::string>& printed_warnings();
void print_skipped(std::span<const data::Skipped> skipped);

/// On a terminal, one line that is redrawn in place. Elsewhere, a plain line every half minute.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(std::string_view title, std::int64_t done, std::int64_t total, std::string_view detail);
  void show_count(std::string_view title, std::int64_t done, std::int64_t total);
  /// Makes room for other output.
  void clear();

 private:
  bool on_terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point last_shown_ = std::chrono::steady_clock::now();
};

/// Returns options that show the progress of a download on this bar.
FetchOptions showing_downloads(ProgressBar& bar, const std::string& model = {});

}  // namespace linnet::cli
