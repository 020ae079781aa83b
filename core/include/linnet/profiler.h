#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace linnet {

/// The totals of one op, in one direction, at one set of shapes and attributes.
struct ProfileRow {
  std::string op;          ///< The name of the op, such as "conv2d".
  bool backward = false;   ///< Whether the row is for the op's backward pass.
  std::string arguments;   ///< The shapes of the inputs and the attributes, as text.
  std::string algorithm;   ///< The algorithm that ran, or empty for an op that has only one.
  std::int64_t calls = 0;  ///< The number of calls.
  double seconds = 0;      ///< The time of all the calls together.
  /// The floating-point operations of all the calls, by the op's direct formula. Only convolutions
  /// and matrix products count them.
  double flops = 0;
  /// The size of the tensors that all the calls read and wrote, each counted once for a call.
  double bytes = 0;
};

namespace detail {
class ProfileTimer;
}

/// Times every op that this thread runs until the end of the scope. Print it for a table.
class Profiler {
 public:
  /// Starts timing this thread's ops.
  Profiler();
  /// Stops timing.
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// Returns the totals so far, with the row that took the most time first.
  std::vector<ProfileRow> rows() const;

 private:
  friend class detail::ProfileTimer;

  std::vector<ProfileRow> rows_;
  Profiler* outer_;
};

/// Prints a table with each row's time per call, share of the total, GFLOP/s and GB/s.
std::ostream& operator<<(std::ostream& stream, const Profiler& profiler);

}  // namespace linnet
