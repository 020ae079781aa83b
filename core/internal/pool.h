#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace linnet {

/// Uninitialised memory from the pool, aligned to 64 bytes.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t bytes);
  ~Buffer();
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }

  std::byte* data() const { return data_; }

 private:
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

/// Memory that was set aside for the kernels of one thread.
struct alignas(64) ScratchStack {
  std::byte* data = nullptr;
  std::size_t size = 0;
  std::size_t used = 0;
  std::size_t most_used = 0;  // Even if that was more than there is.
};

/// While one lives, `Scratch` on this thread comes from `stacks[0]`, and on thread i of a parallel
/// loop from `stacks[i]`. It is all given back at the end. Null stands for the pool.
class ScopedScratch {
 public:
  explicit ScopedScratch(ScratchStack* stacks)
      : outer_(std::exchange(current_, stacks)), used_(stacks != nullptr ? stacks->used : 0) {}
  ~ScopedScratch() {
    if (current_ != nullptr) current_->used = used_;
    current_ = outer_;
  }
  ScopedScratch(const ScopedScratch&) = delete;
  ScopedScratch& operator=(const ScopedScratch&) = delete;

  static ScratchStack* current() { return current_; }
  /// Null if there is no stack, or no room on it.
  static std::byte* take(std::size_t bytes);

 private:
  static inline thread_local ScratchStack* current_ = nullptr;
  ScratchStack* outer_;
  std::size_t used_;
};

/// A kernel's working memory: `count` uninitialised values.
template <typename T>
class Scratch {
 public:
  explicit Scratch(std::int64_t count) : data_(ScopedScratch::take(count * sizeof(T))) {
    if (data_ == nullptr) data_ = (buffer_ = Buffer(count * sizeof(T))).data();
  }
  T* data() const { return reinterpret_cast<T*>(data_); }

 private:
  Buffer buffer_;
  std::byte* data_;
};

}  // namespace linnet
