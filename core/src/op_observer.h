#pragma once

#include <linnet/autograd.h>

#include <utility>

namespace linnet {

/// While one lives, it is told of each op on this thread that is not part of another.
class OpObserver {
 public:
  OpObserver(const OpObserver&) = delete;
  OpObserver& operator=(const OpObserver&) = delete;

  /// Call before handing out a pointer to a tensor's values.
  static void note_read(const Tensor& tensor) {
    if (active_ != nullptr && active_->running_ == nullptr) active_->read(tensor);
  }

 protected:
  OpObserver() : outer_(std::exchange(active_, this)) {}
  ~OpObserver() { active_ = outer_; }

 private:
  friend class Op;

  virtual void begin(std::string_view name, const std::vector<Tensor>& inputs,
                     const std::vector<Attribute>& attributes) = 0;
  /// Not called for an op that throws.
  virtual void finish(const Tensor& output) = 0;
  /// The values of a tensor are being read outside any op.
  virtual void read(const Tensor& tensor) = 0;

  static inline thread_local OpObserver* active_ = nullptr;
  OpObserver* outer_;
  const Op* running_ = nullptr;
};

}  // namespace linnet
