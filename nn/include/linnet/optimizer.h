#pragma once

#include <linnet/module.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace linnet::nn {

/// Parameters that are treated alike.
struct ParameterGroup {
  std::vector<Tensor> parameters = {};
  double lr_scale = 1;                      ///< Multiplies the optimizer's learning rate.
  std::optional<double> weight_decay = {};  ///< Replaces the optimizer's.
};

/// Two groups: weights, and then biases and batch norm's parameters (rank 1 or less), which get no
/// weight decay.
std::vector<ParameterGroup> weight_decay_groups(const std::vector<Tensor>& parameters);

/// Scales the gradients down so that their joint 2-norm is at most `max_norm`, and returns the norm
/// that they had. If that is not finite, neither are they afterwards: skip the step.
double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm);
/// Clamps each element of the gradients to [-max_value, max_value].
void clip_grad_value(const std::vector<Tensor>& parameters, double max_value);

namespace detail {
struct Update;
}

/// What SGD and AdamW share.
class Optimizer {
 public:
  virtual ~Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  /// Updates every parameter that has a gradient.
  void step();
  /// Sets the gradients to none.
  void zero_grad();

  double lr() const { return lr_; }
  void set_lr(double lr);

  /// The learning rate, and for each parameter, by its position, the step count and the moments.
  /// The moments share memory with the optimizer.
  TensorMap state() const;
  /// Restores the state of an optimizer with the same parameters and options. If anything does
  /// not fit, one Error lists it all and nothing changes.
  void load_state(const TensorMap& state);

 protected:
  Optimizer(std::string name, const std::vector<ParameterGroup>& groups, double lr,
            double weight_decay, std::vector<std::string> moment_names);
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;

 private:
  struct Slot {
    Tensor parameter;
    double lr_scale = 1;
    double weight_decay = 0;
    std::int64_t steps = 0;
    std::vector<Tensor> moments;  // Empty until the parameter's first step.
  };

  /// Updates one piece of one parameter. Several threads call it at once.
  virtual void apply(const detail::Update& update) const = 0;

  std::string name_;
  std::vector<std::string> moment_names_;
  std::vector<Slot> slots_;
  double lr_ = 0;
};

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class SGD final : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& parameters, const SGDOptions& options = {});
  explicit SGD(const std::vector<ParameterGroup>& groups, const SGDOptions& options = {});

 private:
  void apply(const detail::Update& update) const override;

  SGDOptions options_;
};

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0.01;
};

class AdamW final : public Optimizer {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamWOptions& options = {});
  explicit AdamW(const std::vector<ParameterGroup>& groups, const AdamWOptions& options = {});

 private:
  void apply(const detail::Update& update) const override;

  AdamWOptions options_;
};

}  // namespace linnet::nn
