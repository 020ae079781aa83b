#pragma once

#include <functional>
#include <utility>

namespace linnet {

/// Removes one hook, like PyTorch's `RemovableHandle`. The hook stays in place if the handle is
/// dropped, and the handle may outlive the tensor or module that has the hook.
class HookHandle {
 public:
  /// Makes a handle that has no hook to remove.
  HookHandle() = default;
  /// Makes a handle whose first `remove` calls the given function.
  explicit HookHandle(std::function<void()> remove) : remove_(std::move(remove)) {}

  /// Removes the hook, and does nothing if it is already gone. A hook may remove itself.
  void remove() {
    if (const std::function<void()> once = std::exchange(remove_, nullptr)) once();
  }

 private:
  std::function<void()> remove_;
};

}  // namespace linnet
