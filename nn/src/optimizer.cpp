#include <linnet/autograd.h>
#include <linnet/optimizer.h>

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/strides.h"
#include "nn/internal/state_check.h"
#include "nn/src/setting.h"

namespace linnet::nn {
namespace {

/// Returns `tensor` with the dtype and strides of the dense tensor `model`, copying it if need be.
Tensor laid_out_like(const Tensor& model, const Tensor& tensor) {
  const bool fits = tensor.dtype() == model.dtype() &&
                    same_strides(model.shape(), model.strides(), tensor.strides());
  return fits ? tensor : empty_like(model).copy_(tensor.to(model.dtype()));
}

std::string slot_key(std::size_t index, std::string_view field) {
  return fmt::format("{}.{}", index, field);
}

}  // namespace

std::vector<ParameterGroup> weight_decay_groups(const std::vector<Tensor>& parameters) {
  std::vector<ParameterGroup> groups = {{}, {.weight_decay = 0}};
  for (const Tensor& parameter : parameters) {
    check_defined("weight_decay_groups", "a parameter", parameter);
    groups[parameter.dim() > 1 ? 0 : 1].parameters.push_back(parameter);
  }
  return groups;
}

Optimizer::Optimizer(std::string name, const std::vector<ParameterGroup>& groups, double lr,
                     double weight_decay, std::vector<std::string> moment_names)
    : name_(std::move(name)), moment_names_(std::move(moment_names)) {
  set_lr(lr);
  for (const ParameterGroup& group : groups) {
    const double decay = group.weight_decay.value_or(weight_decay);
    check_setting(name_, "lr_scale", group.lr_scale);
    check_setting(name_, "weight_decay", decay);
    for (const Tensor& parameter : group.parameters) {
      const std::string role = fmt::format("parameter {}", slots_.size());
      check_floating(name_, role, parameter);
      if (!parameter.is_leaf()) fail("{}: {} is the result of an op, not a leaf", name_, role);
      for (std::size_t i = 0; i < slots_.size(); ++i) {
        if (slots_[i].parameter.is_same(parameter))
          fail("{}: {} repeats parameter {}", name_, role, i);
      }
      slots_.push_back({parameter, group.lr_scale, decay, 0, {}});
    }
  }
  if (slots_.empty()) fail("{}: there are no parameters", name_);
}

void Optimizer::set_lr(double lr) {
  check_setting(name_, "lr", lr);
  lr_ = lr;
}

void Optimizer::zero_grad() {
  for (const Slot& slot : slots_) slot.parameter.set_grad({});
}

void Optimizer::step() {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    if (!slot.moments.empty() && slot.moments[0].shape() != slot.parameter.shape()) {
      fail("{}: parameter {} has changed its shape from {} to {}", name_, i,
           slot.moments[0].shape(), slot.parameter.shape());
    }
  }

  const Op profiled(name_, {});
  std::vector<ParameterUpdate> updates;
  std::vector<std::pair<Tensor, Tensor>> write_backs;  // Strided parameters, and dense copies.

  for (Slot& slot : slots_) {
    const Tensor gradient = slot.parameter.grad();
    if (!gradient.defined()) continue;
    Tensor values = slot.parameter;
    if (!is_dense(values)) {
      values = empty_like(values).copy_(values);
      write_backs.emplace_back(slot.parameter, values);
    }

    slot.moments.resize(moment_names_.size());
    for (Tensor& moment : slot.moments) {
      moment = moment.defined() ? laid_out_like(values, moment) : zeros_like(values);
    }
    updates.push_back({values, laid_out_like(values, gradient), slot.moments, lr_ * slot.lr_scale,
                       slot.weight_decay, ++slot.steps});
  }
  update(updates);
  for (const auto& [parameter, values] : write_backs) parameter.copy_(values);
}

TensorMap Optimizer::state() const {
  TensorMap result = {{"lr", full({}, lr_, DType::Float64)}};
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    result[slot_key(i, "step")] = from_vector<std::int64_t>({slot.steps}, {});
    for (std::size_t m = 0; m < slot.moments.size(); ++m) {
      result[slot_key(i, moment_names_[m])] = slot.moments[m];
    }
  }
  return result;
}

void Optimizer::load_state(const TensorMap& state) {
  const std::string op = name_ + "::load_state";
  std::vector<Slot> loaded = slots_;
  TensorMap expected = {{"lr", empty({}, DType::Float64)}};
  for (std::size_t i = 0; i < loaded.size(); ++i) {
    Slot& slot = loaded[i];
    const std::string key = slot_key(i, "step");
    expected[key] = empty({}, DType::Int64);
    const auto found = state.find(key);
    const bool readable = found != state.end() && found->second.defined() &&
                          found->second.dim() == 0 && found->second.dtype() == DType::Int64;
    slot.steps = readable ? found->second.item<std::int64_t>() : 0;
    if (slot.steps < 0) fail("{}: {} is {}, but must be at least 0", op, key, slot.steps);
    slot.moments.resize(slot.steps > 0 ? moment_names_.size() : 0);
    for (std::size_t m = 0; m < slot.moments.size(); ++m) {
      slot.moments[m] = empty_like(slot.parameter);
      expected[slot_key(i, moment_names_[m])] = slot.moments[m];
    }
  }
  check_state(op, expected, state);

  const NoGrad no_grad;
  for (const auto& [key, target] : expected) target.copy_(state.at(key).to(target.dtype()));
  set_lr(expected.at("lr").item<double>());
  slots_ = std::move(loaded);
}

}  // namespace linnet::nn
