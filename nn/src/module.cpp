#include <linnet/autograd.h>
#include <linnet/module.h>

#include <algorithm>
#include <typeinfo>

#include "core/internal/check.h"
#include "nn/internal/call_interceptor.h"
#include "nn/internal/state_check.h"

namespace linnet::nn {
namespace {

/// An Error that already names its layer.
struct LayerError : Error {
  using Error::Error;
};

std::string dotted(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + "." + name;
}

}  // namespace

template <typename Self, typename Visitor>
void Module::visit(Self& root, const std::string& name, const Visitor& visitor) {
  visitor(name, root);
  for (const auto& [child_name, layer] : root.children_) {
    visit<Self>(*layer, dotted(name, child_name), visitor);
  }
}

Module::Module() = default;
Module::Module(Module&& other) noexcept = default;
Module::~Module() = default;

Module& Module::operator=(Module&& other) noexcept {
  if (this == &other) return *this;
  parameters_ = std::move(other.parameters_);
  buffers_ = std::move(other.buffers_);
  children_ = std::move(other.children_);
  is_loaded_ = other.is_loaded_;
  set_path(path_);
  train(training_);
  return *this;
}

Tensor Module::forward(const Tensor& input) { return forward_all({input}).at(0); }

std::vector<Tensor> Module::forward_all(const std::vector<Tensor>& inputs) {
  if (inputs.size() != 1) fail("forward: the module takes one input, not {}", inputs.size());
  return {(*this)(inputs[0])};
}

std::vector<Tensor> Module::operator()(const std::vector<Tensor>& inputs) {
  return forward_all(inputs);
}

Tensor Module::operator()(const Tensor& input) {
  try {
    Tensor output = CallInterceptor::forward(*this, input);
    // A copy, since a hook may add or remove hooks.
    for (const auto& hook : std::vector(hooks_)) (*hook)(input, output);
    return output;
  } catch (const Error& error) {
    // The innermost layer names itself, and a user's own subclass of Error keeps its type.
    if (path_.empty() || typeid(error) != typeid(Error)) throw;
    throw LayerError(fmt::format("{} (in layer {})", error.what(), path_));
  }
}

void Module::on_forward(ForwardHook hook) {
  if (!hook) return hooks_.clear();
  hooks_.push_back(std::make_shared<const ForwardHook>(std::move(hook)));
}

Module& Module::submodule(const std::string& name) {
  for (const auto& [path, layer] : named_modules()) {
    if (path == name) return *layer;
  }
  fail("submodule: there is none named \"{}\"; named_modules() lists them", name);
}

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> result;
  for (const auto& [name, value] : named_parameters()) result.push_back(value);
  return result;
}

std::vector<std::pair<std::string, Tensor>> Module::named_parameters() const {
  return each_once(&Module::parameters_);
}

std::vector<std::pair<std::string, Tensor>> Module::named_buffers() const {
  return each_once(&Module::buffers_);
}

Module::Named<Tensor> Module::each_once(Named<Tensor> Module::*tensors) const {
  Named<Tensor> result;
  visit(*this, "", [&](const std::string& prefix, const Module& layer) {
    for (const auto& entry : layer.*tensors) {
      const auto is_same = [&](const auto& seen) { return seen.second.is_same(entry.second); };
      if (std::none_of(result.begin(), result.end(), is_same)) {
        result.emplace_back(dotted(prefix, entry.first), entry.second);
      }
    }
  });
  return result;
}

std::vector<std::pair<std::string, Module*>> Module::named_modules() {
  Named<Module*> result;
  visit(*this, "",
        [&](const std::string& name, Module& layer) { result.emplace_back(name, &layer); });
  return result;
}

Module::Named<Tensor> Module::named_tensors() const {
  Named<Tensor> result;
  visit(*this, "", [&](const std::string& prefix, const Module& layer) {
    for (const auto* tensors : {&layer.parameters_, &layer.buffers_}) {
      for (const auto& [name, value] : *tensors) result.emplace_back(dotted(prefix, name), value);
    }
  });
  return result;
}

TensorMap Module::state() const {
  TensorMap result;
  for (const auto& [name, value] : named_tensors()) result.emplace(name, value.detach());
  return result;
}

void Module::load_state(const TensorMap& state) {
  const TensorMap own = this->state();
  check_state("load_state", own, state);
  const NoGrad no_grad;
  for (const auto& [name, value] : own) value.copy_(state.at(name).to(value.dtype()));
  set_loaded(true);
}

void Module::set_loaded(bool loaded) {
  is_loaded_ = loaded;
  for (const auto& [name, layer] : children_) layer->set_loaded(loaded);
}

void Module::train(bool training) {
  training_ = training;
  for (const auto& [name, layer] : children_) layer->train(training);
}

void Module::to(DType dtype) {
  if (!is_floating(dtype)) fail("Module::to: dtype is {}, but must be float32 or float64", dtype);
  for (const auto& [name, value] : named_tensors()) {
    if (is_floating(value.dtype()) && value.dtype() != dtype) {
      value.set_data(value.detach().to(dtype));
    }
  }
}

void Module::set_requires_grad(bool required) {
  for (const Tensor& value : parameters()) value.set_requires_grad(required);
}

Tensor Module::parameter(const std::string& name, const Tensor& value) {
  check_new_name("parameter", name);
  check_floating("parameter", name, value);
  const Tensor leaf = (value.is_leaf() ? value : value.detach()).set_requires_grad();
  return parameters_.emplace_back(name, leaf).second;
}

Tensor Module::buffer(const std::string& name, const Tensor& value) {
  check_new_name("buffer", name);
  check_defined("buffer", name, value);
  return buffers_.emplace_back(name, value.requires_grad() ? value.detach() : value).second;
}

Module& Module::child(const std::string& name, std::unique_ptr<Module> layer) {
  check_new_name("child", name);
  if (!layer) fail("child: the layer for \"{}\" is null", name);
  layer->set_path(dotted(path_, name));
  return *children_.emplace_back(name, std::move(layer)).second;
}

void Module::check_new_name(const char* op, const std::string& name) const {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail("{}: the name \"{}\" must be neither empty nor contain a dot", op, name);
  }
  const auto has_name = [&](const auto& entries) {
    return std::any_of(entries.begin(), entries.end(),
                       [&](const auto& entry) { return entry.first == name; });
  };
  if (has_name(parameters_) || has_name(buffers_) || has_name(children_)) {
    fail("{}: this module already has something named \"{}\"", op, name);
  }
}

void Module::set_path(const std::string& path) {
  visit(*this, path, [](const std::string& name, Module& layer) { layer.path_ = name; });
}

Module& Sequential::operator[](std::size_t index) {
  if (index >= size()) fail("Sequential: index is {}, but there are {} layers", index, size());
  return *layers_[index];
}

Tensor Sequential::forward(const Tensor& input) {
  Tensor x = input;
  for (Module* layer : layers_) x = (*layer)(x);
  return x;
}

}  // namespace linnet::nn
