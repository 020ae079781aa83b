#pragma once

#include <linnet/module.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace linnet::nn {

/// Parameters that an optimizer updates with the same learning rate and weight decay.
struct ParameterGroup {
  std::vector<Tensor> parameters = {};      ///< The tensors to update.
  double lr_scale = 1;                      ///< Multiplies the optimizer's learning rate.
  std::optional<double> weight_decay = {};  ///< If set, replaces the optimizer's weight decay.
};

/// Splits parameters into two groups. The first has the weights of rank 2 or more. The second has
/// the biases and normalisation parameters, and gets no weight decay.
std::vector<ParameterGroup> weight_decay_groups(const std::vector<Tensor>& parameters);

/// Scales the gradients down so that their joint 2-norm is at most `max_norm`, and returns the norm
/// that they had. If that is not finite, neither are they afterwards: skip the step.
double clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm);
/// Clamps each element of the gradients to [-max_value, max_value].
void clip_grad_value(const std::vector<Tensor>& parameters, double max_value);

/// What `Optimizer::update` receives for one parameter. Its tensors have the parameter's shape and
/// dtype, and are dense, with the same strides.
struct ParameterUpdate {
  Tensor values;    ///< The parameter's values, to change in place.
  Tensor gradient;  ///< The parameter's gradient, which must not be changed.
  /// The optimizer's state for this parameter: one tensor for each of its moment names. They start
  /// as zeros, and are to be changed in place.
  std::vector<Tensor> moments;
  double lr = 0;            ///< The learning rate, already multiplied by the group's scale.
  double weight_decay = 0;  ///< The weight decay of the parameter's group.
  std::int64_t step = 0;    ///< How often this parameter has been updated, this step included.
};

/// The base class of the optimizers. It keeps the parameters, the learning rate and the state, and
/// a subclass gives the update rule:
///
///     struct SignSGD : nn::Optimizer {
///       SignSGD(const std::vector<Tensor>& parameters, double lr)
///           : Optimizer("SignSGD", {{parameters}}, lr) {}
///       void update(const std::vector<nn::ParameterUpdate>& updates) override {
///         for (const auto& each : updates) each.values -= each.lr * sign(each.gradient);
///       }
///     };
class Optimizer {
 public:
  virtual ~Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  /// Updates every parameter that has a gradient.
  void step();
  /// Clears the gradients of the parameters, which become undefined tensors.
  void zero_grad();

  /// Returns the learning rate, before any group's `lr_scale`.
  double lr() const { return lr_; }
  /// Sets the learning rate for the following steps.
  void set_lr(double lr);

  /// Returns the state to save for a resume: "lr", and each parameter's step count and moments
  /// under its position, such as "0.step" and "0.exp_avg". The moments share memory with the
  /// optimizer.
  TensorMap state() const;
  /// Restores the state of an optimizer with the same parameters and options. If anything does not
  /// fit, it throws an Error and changes nothing.
  void load_state(const TensorMap& state);

 protected:
  /// Creates an optimizer that keeps one tensor for each parameter and moment name. `name` appears
  /// in errors and profiles.
  Optimizer(std::string name, const std::vector<ParameterGroup>& groups, double lr,
            double weight_decay = 0, std::vector<std::string> moment_names = {});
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

  /// Applies the update rule to every parameter that has a gradient. It runs under NoGrad.
  virtual void update(const std::vector<ParameterUpdate>& updates) = 0;

  std::string name_;
  std::vector<std::string> moment_names_;
  std::vector<Slot> slots_;
  double lr_ = 0;
};

/// Options for `SGD`.
struct SGDOptions {
  double lr = 1e-3;         ///< The learning rate.
  double momentum = 0;      ///< The share of the velocity that is kept at each step.
  double dampening = 0;     ///< The velocity gains (1 - dampening) times the gradient.
  double weight_decay = 0;  ///< The L2 penalty: this times the parameter joins the gradient.
  bool nesterov = false;    ///< Whether to use Nesterov momentum.
};

/// Stochastic gradient descent, with optional momentum, as in PyTorch.
class SGD final : public Optimizer {
 public:
  /// Creates an optimizer for these parameters, usually `model.parameters()`.
  explicit SGD(const std::vector<Tensor>& parameters, const SGDOptions& options = {});
  /// Creates an optimizer for groups that differ in learning rate or weight decay.
  explicit SGD(const std::vector<ParameterGroup>& groups, const SGDOptions& options = {});

 private:
  void update(const std::vector<ParameterUpdate>& updates) override;

  SGDOptions options_;
};

/// Options for `Adam`.
struct AdamOptions {
  double lr = 1e-3;         ///< The learning rate.
  double beta1 = 0.9;       ///< The decay of the gradient's moving average.
  double beta2 = 0.999;     ///< The decay of the squared gradient's moving average.
  double eps = 1e-8;        ///< Added to the denominator, to avoid a division by zero.
  double weight_decay = 0;  ///< The L2 penalty: this times the parameter joins the gradient.
};

/// The Adam optimizer, as in PyTorch. For decoupled weight decay, use `AdamW`.
class Adam final : public Optimizer {
 public:
  /// Creates an optimizer for these parameters, usually `model.parameters()`.
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {});
  /// Creates an optimizer for groups that differ in learning rate or weight decay.
  explicit Adam(const std::vector<ParameterGroup>& groups, const AdamOptions& options = {});

 private:
  void update(const std::vector<ParameterUpdate>& updates) override;

  AdamOptions options_;
};

/// Options for `AdamW`.
struct AdamWOptions {
  double lr = 1e-3;            ///< The learning rate.
  double beta1 = 0.9;          ///< The decay of the gradient's moving average.
  double beta2 = 0.999;        ///< The decay of the squared gradient's moving average.
  double eps = 1e-8;           ///< Added to the denominator, to avoid a division by zero.
  double weight_decay = 0.01;  ///< Each step multiplies a parameter by 1 - lr * weight_decay.
};

/// Adam with decoupled weight decay, as in PyTorch.
class AdamW final : public Optimizer {
 public:
  /// Creates an optimizer for these parameters, usually `model.parameters()`.
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamWOptions& options = {});
  /// Creates an optimizer for groups that differ in learning rate or weight decay.
  explicit AdamW(const std::vector<ParameterGroup>& groups, const AdamWOptions& options = {});

 private:
  void update(const std::vector<ParameterUpdate>& updates) override;

  AdamWOptions options_;
};

/// Options for `Muon`.
struct MuonOptions {
  double lr = 1e-3;           ///< The learning rate.
  double weight_decay = 0.1;  ///< Each step multiplies a parameter by 1 - lr * weight_decay.
  double momentum = 0.95;     ///< The decay of the gradient's moving average.
  bool nesterov = true;       ///< Whether to use Nesterov momentum.
  double eps = 1e-7;          ///< The least norm that an update is divided by.
  int ns_steps = 5;           ///< The number of Newton-Schulz iterations.
  /// Whether to scale each step to the size of AdamW's, so that one learning rate serves both. It
  /// is PyTorch's `adjust_lr_fn="match_rms_adamw"`.
  bool match_rms_adamw = false;
};

/// An optimizer that steps along the orthogonalised momentum (Jordan et al., 2024). It is
/// for the weights of hidden layers, of rank 2 or more; leave the other parameters to AdamW. A
/// convolution's weight counts as the matrix [outputs, the rest].
class Muon final : public Optimizer {
 public:
  /// Creates an optimizer for these parameters, usually `model.parameters()`.
  explicit Muon(const std::vector<Tensor>& parameters, const MuonOptions& options = {});
  /// Creates an optimizer for groups that differ in learning rate or weight decay.
  explicit Muon(const std::vector<ParameterGroup>& groups, const MuonOptions& options = {});

 private:
  void update(const std::vector<ParameterUpdate>& updates) override;

  MuonOptions options_;
};

}  // namespace linnet::nn
