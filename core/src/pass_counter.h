#pragma once

#include <cstddef>
#include <cstdint>

namespace linnet {

/// A pass is one handing of a storage's memory to a kernel. Rows kept in bfloat16 are not seen.
struct Passes {
  std::int64_t reads = 0;
  std::int64_t writes = 0;
  std::int64_t materialised = 0;  ///< How many of the writes were of pending values.

  bool operator==(const Passes&) const = default;
};

/// While one lives, it counts this thread's passes over storages of at least `least_bytes`. Fusion
/// changes no result, so this is how tests see it.
class PassCounter {
 public:
  explicit PassCounter(std::size_t least_bytes = 0);
  ~PassCounter();
  PassCounter(const PassCounter&) = delete;
  PassCounter& operator=(const PassCounter&) = delete;

  /// Adds one to a figure of this thread's counter, if it has one.
  static void note(std::int64_t Passes::*figure, std::size_t bytes);

  const Passes& passes() const { return passes_; }

 private:
  std::size_t least_bytes_;
  PassCounter* outer_;
  Passes passes_;
};

}  // namespace linnet
