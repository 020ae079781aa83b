#pragma once

#include <linnet/op_def.h>

#include <string_view>
#include <utility>
#include <vector>

namespace linnet {

/// `contiguous`, `clone` and `to`, whose result a graph takes for their input.
extern const OpDef kCopyOp;

/// While one lives, it is told of each op on this thread, but not of the parts of one that has a
/// definition.
class OpObserver {
 public:
  OpObserver(const OpObserver&) = delete;
  OpObserver& operator=(const OpObserver&) = delete;

  /// Call before handing out a pointer to a tensor's values.
  static void note_read(const Tensor& tensor) {
    if (is_watching()) active_->read(tensor);
  }

  /// Whether an op called now would be seen. One that a graph holds as other ops calls those.
  static bool is_watching() { return active_ != nullptr && active_->defined_ == nullptr; }

 protected:
  OpObserver() : outer_(std::exchange(active_, this)) {}
  ~OpObserver() { active_ = outer_; }

 private:
  friend class Op;

  virtual void begin(std::string_view name, const OpDef* def, const std::vector<Tensor>& inputs,
                     const std::vector<Attribute>& attributes) = 0;
  /// The innermost op that has begun has given its output. An op that throws never does.
  virtual void finish(const Tensor& output) = 0;
  virtual void end() = 0;
  /// The values of a tensor are being read outside any op that has a definition.
  virtual void read(const Tensor& tensor) = 0;

  static inline thread_local OpObserver* active_ = nullptr;
  OpObserver* outer_;
  const Op* defined_ = nullptr;  // The running op that has a definition.
};

}  // namespace linnet
