#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::cli {

/// Where a command writes, and how it hears of Ctrl-C: the process's streams, or Python's.
///
/// While a console lives, it serves the commands that the thread which made it runs.
class Console {
 public:
  Console();
  virtual ~Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;

  /// Takes what belongs on standard output.
  virtual void write_result(std::string_view text) = 0;
  /// Takes progress, warnings and errors, which belong on standard error.
  virtual void write_note(std::string_view text) = 0;
  /// Returns the width of a line that can be drawn again in place, or 0 if lines only add up.
  virtual std::int64_t columns() = 0;

  /// Called when training starts. From then on an interrupt has to wait for a checkpoint.
  virtual void defer_interrupts() {}
  /// Returns whether the user has asked the command to stop.
  virtual bool is_interrupted() = 0;

  int rank = 0;  ///< Under mpirun only rank 0 shows notes, and the others put their rank on errors.
  std::vector<std::string> warnings;  ///< Those shown so far, for the JSON to repeat.

 private:
  Console* outer_;
};

/// Returns this thread's console.
Console& console();

/// Abandons a command that was interrupted while it had nothing to save.
struct Interrupted : std::exception {};

}  // namespace linnet::cli
