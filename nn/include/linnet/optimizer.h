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

/// One parameter's part of a step. Its tensors have one dtype, and are dense and laid out alike.
struct ParameterUpdate {
  Tensor values;    ///< To change in place.
  Tensor gradient;  ///< Only to read.
  /// One for each of the optimizer's moment names. They start as zeros, and change in place.
  std::vector<Tensor> moments;
  double lr = 0;
  double weight_decay = 0;
  std::int64_t step = 0;  ///< This parameter's own, from 1.
};

/// It keeps the groups, the learning rate and the state. A subclass gives the rule:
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

  /// Gets every parameter that has a gradient, under NoGrad.
  virtual void update(const std::vector<ParameterUpdate>& updates) = 0;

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
  void update(const std::vector<ParameterUpdate>& updates) override;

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
  void update(const std::vector<ParameterUpdate>& updates) override;

  AdamWOptions options_;
};

struct MuonOptions {
  double lr = 1e-3;
  double weight_decay = 0.1;
  double momentum = 0.95;
  bool nesterov = true;
  double eps = 1e-7;
  int ns_steps = 5;  ///< Of the Newton-Schulz iteration.
  /// Scales each step to the size of AdamW's, so that one rate serves both. It is PyTorch's
  /// `adjust_lr_fn="match_rms_adamw"`.
  bool match_rms_adamw = false;
};

/// Steps along the momentum with its singular values brought near 1 (Jordan et al., 2024). It is
/// for the weights of hidden layers, of rank 2 or more; leave the other parameters to AdamW. A
/// convolution's weight counts as the matrix [outputs, the rest].
class Muon final : public Optimizer {
 public:
  explicit Muon(const std::vector<Tensor>& parameters, const MuonOptions& options = {});
  explicit Muon(const std::vector<ParameterGroup>& groups, const MuonOptions& options = {});

 private:
  void update(const std::vector<ParameterUpdate>& updates) override;

  MuonOptions options_;
};

}  // namespace linnet::nn
