#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace linnet {

/// The totals of one op, in one direction, at one set of shapes and attributes.
struct ProfileRow {
  std::string op;
  bool backward = false;
  std::string arguments;  ///< Input shapes and attributes.
  std::string algorithm;  ///< Empty for an op that has only one.
  std::int64_t calls = 0;
  double seconds = 0;
  double flops = 0;  ///< Of the plain definition; counted for convolutions and matrix products.
  double bytes = 0;  ///< Of the tensors read and written, each counted once.
};

namespace detail {
class ProfileTimer;
}

/// Times every op that this thread runs while it lives.
class Profiler {
 public:
  Profiler();
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// Slowest first.
  std::vector<ProfileRow> rows() const;

 private:
  friend class detail::ProfileTimer;

  std::vector<ProfileRow> rows_;
  Profiler* outer_;
};

/// Prints a table with each row's time per call, share of the total, GFLOP/s and GB/s.
std::ostream& operator<<(std::ostream& stream, const Profiler& profiler);

}  // namespace linnet
