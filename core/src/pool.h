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

/// A kernel's working memory: `count` uninitialised values.
template <typename T>
class Scratch {
 public:
  explicit Scratch(std::int64_t count) : buffer_(static_cast<std::size_t>(count) * sizeof(T)) {}

  T* data() const { return reinterpret_cast<T*>(buffer_.data()); }

 private:
  Buffer buffer_;
};

}  // namespace linnet
