#pragma once

#include <linnet/module.h>

#include <utility>

namespace linnet::nn {

/// While one lives, each `layer(x)` on this thread goes through it instead of straight to
/// `forward`.
class CallInterceptor {
 public:
  CallInterceptor(const CallInterceptor&) = delete;
  CallInterceptor& operator=(const CallInterceptor&) = delete;

  static Tensor forward(Module& layer, const Tensor& input) {
    return active_ != nullptr ? active_->call(layer, input) : layer.forward(input);
  }

 protected:
  CallInterceptor() : outer_(std::exchange(active_, this)) {}
  ~CallInterceptor() { active_ = outer_; }

 private:
  virtual Tensor call(Module& layer, const Tensor& input) = 0;

  static inline thread_local CallInterceptor* active_ = nullptr;
  CallInterceptor* outer_;
};

}  // namespace linnet::nn
