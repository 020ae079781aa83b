#pragma once

#include <linnet/module.h>

#include <utility>

namespace linnet::nn {

/// What `layer(x)` throws when the layer has other than one output.
struct SeveralOutputs : Error {
  using Error::Error;
};

/// While one lives, each `layer(x)` on this thread goes through it instead of straight to
/// `forward`. So does `layer({x})` of a module that overrides only `forward`.
class CallInterceptor {
 public:
  CallInterceptor(const CallInterceptor&) = delete;
  CallInterceptor& operator=(const CallInterceptor&) = delete;

  static Tensor forward(Module& layer, const Tensor& input) {
    return active_ != nullptr ? active_->call(layer, input) : layer.forward(input);
  }

  static std::vector<Tensor> forward_all(Module& layer, const std::vector<Tensor>& inputs) {
    return active_ != nullptr ? active_->call_all(layer, inputs) : layer.forward_all(inputs);
  }

 protected:
  CallInterceptor() : outer_(std::exchange(active_, this)) {}
  ~CallInterceptor() { active_ = outer_; }

 private:
  virtual Tensor call(Module& layer, const Tensor& input) = 0;
  virtual std::vector<Tensor> call_all(Module& layer, const std::vector<Tensor>& inputs) {
    return layer.forward_all(inputs);
  }

  static inline thread_local CallInterceptor* active_ = nullptr;
  CallInterceptor* outer_;
};

}  // namespace linnet::nn
