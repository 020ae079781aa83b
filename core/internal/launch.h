#pragma once

#include <linnet/tensor.h>

#include <array>
#include <functional>
#include <span>
#include <utility>

// How an op runs a kernel. Eager code runs it at once. A session calls the same op a single time,
// keeps the kernels that it launches, and from then on runs only those.
namespace linnet {

/// The first element of each tensor of a launch; null for one that is none.
struct KernelCall {
  template <typename T>
  const T* in(std::size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <typename T>
  T* out() const {
    return static_cast<T*>(output);
  }

  void* output = nullptr;
  std::array<const void*, 8> inputs = {};
};

/// It holds all else that it needs by value, and takes its working memory as `Scratch`.
using Kernel = std::function<void(const KernelCall&)>;

class Storage;

/// While one lives, it is handed the launches of this thread.
class LaunchRecorder {
 public:
  LaunchRecorder(const LaunchRecorder&) = delete;
  LaunchRecorder& operator=(const LaunchRecorder&) = delete;

  static LaunchRecorder* active() { return active_; }

  virtual void record(std::span<const Tensor> inputs, const Tensor& output, Kernel kernel) = 0;
  /// Some code is about to read or write this memory itself.
  virtual void note_access(const Storage& storage) = 0;

 protected:
  LaunchRecorder() : outer_(std::exchange(active_, this)) {}
  ~LaunchRecorder() { active_ = outer_; }

 private:
  static inline thread_local LaunchRecorder* active_ = nullptr;
  LaunchRecorder* outer_;
};

// Untyped pointers to a tensor's first element. Null for a tensor that is none.
const void* read_address(const Tensor& tensor);
void* write_address(const Tensor& tensor);

KernelCall addresses_of(std::span<const Tensor> inputs, const Tensor& output);

template <typename Function>
void launch(std::span<const Tensor> inputs, const Tensor& output, Function kernel) {
  if (LaunchRecorder* const recorder = LaunchRecorder::active()) {
    return recorder->record(inputs, output, std::move(kernel));
  }
  kernel(addresses_of(inputs, output));
}

template <typename Function>
void launch(std::initializer_list<Tensor> inputs, const Tensor& output, Function kernel) {
  launch(std::span(inputs), output, std::move(kernel));
}

}  // namespace linnet
