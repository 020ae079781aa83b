#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "core/internal/pool.h"

namespace linnet {

/// Values that have not been computed yet. A reader that knows the subclass can form them as it
/// goes; for any other, the storage calls `write` once.
struct Pending {
  virtual ~Pending() = default;
  virtual void write(std::byte* destination) const = 0;
};

/// Something that a kernel learnt about a storage's values while it wrote them.
struct Summary {
  virtual ~Summary() = default;
};

/// The memory that a tensor and its views share.
class Storage {
 public:
  explicit Storage(std::size_t bytes);
  /// Wraps memory that the user owns.
  explicit Storage(std::shared_ptr<void> external);
  Storage(std::size_t bytes, std::shared_ptr<const Pending> pending);

  /// Writes out pending values.
  void materialise();
  /// Materialises this storage.
  const std::byte* read();
  /// Materialises this storage and all that depend on it, drops the summary, and counts a version.
  std::byte* write();
  /// As `write`, for a pointer that the user may keep.
  std::byte* expose();

  std::size_t bytes() const { return bytes_; }  ///< 0 for memory that the user owns.
  std::uint64_t version() const { return version_; }
  /// Whether the values can change unseen. Such storage backs no pending values and no summary.
  bool exposed() const { return exposed_; }

  std::shared_ptr<const Pending> pending() const;
  /// Notes that the pending values of `dependent` are formed from this storage.
  void add_dependent(const std::shared_ptr<Storage>& dependent);

  std::shared_ptr<const Summary> summary() const;
  void set_summary(std::shared_ptr<const Summary> summary);

 private:
  mutable std::mutex mutex_;
  std::size_t bytes_ = 0;
  Buffer buffer_;
  std::byte* data_ = nullptr;
  std::shared_ptr<void> external_;
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<bool> exposed_ = false;
  std::shared_ptr<const Pending> pending_;
  std::shared_ptr<const Summary> summary_;
  std::vector<std::weak_ptr<Storage>> dependents_;
};

}  // namespace linnet
