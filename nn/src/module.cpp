#include <linnet/autograd.h>
#include <linnet/module.h>

#include <algorithm>
#include <atomic>

#include "core/internal/check.h"
#include "nn/internal/state_check.h"

namespace linnet::nn {
namespace {

std::uint64_t next_module_event() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

std::string dotted(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + "." + name;
}

void copy_state(const TensorMap& own, const TensorMap& given) {
  check_state("load_state", own, given);
  const NoGrad no_grad;
  for (const auto& [name, value] : own) value.copy_(given.at(name).to(value.dtype()));
}

}  // namespace

template <typename Self, typename Visitor>
void Module::visit(Self& root, const std::string& name, const Visitor& visitor) {
  visitor(name, root);
  for (const auto& [child_name, layer] : root.children_) {
    visit<Self>(*layer, dotted(name, child_name), visitor);
  }
}

Module::Module() : created_at_(next_module_event()), placed_at_(created_at_) {}
Module::~Module() = default;

Module::Module(Module&& other) noexcept
    : hooks_(std::move(other.hooks_)),
      path_(std::move(other.path_)),
      created_at_(other.created_at_),
      placed_at_(next_module_event()),
      registered_at_(other.registered_at_),
      was_listed_(other.was_listed_),
      training_(other.training_) {
  take_parts(other);
}

Module& Module::operator=(Module&& other) noexcept {
  if (this == &other) return *this;
  take_parts(other);
  was_replaced_ = true;
  set_path(path_);
  train(training_);
  return *this;
}

void Module::take_parts(Module& other) {
  parameters_ = std::move(other.parameters_);
  buffers_ = std::move(other.buffers_);
  if (!recipe_.suits_any) recipe_ = std::move(other.recipe_);
  is_loaded_ = other.is_loaded_;
  children_ = std::move(other.children_);
  for (const auto& [name, layer] : children_) layer->parent_ = this;
}

void Module::copy_members(const Module&) {}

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
  __atomic_store_n(&was_listed_, true, __ATOMIC_SEQ_CST);  // Older libc++ lacks std::atomic_ref.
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
  copy_state(this->state(), state);
  set_loaded(true);
}

SkippedNames Module::load_state(const TensorMap& state, const LoadStateOptions& options) {
  if (options.strict) {
    load_state(state);
    return {};
  }
  SkippedNames skipped;
  TensorMap wanted = this->state();
  TensorMap given;
  for (const auto& [name, value] : wanted) {
    if (!state.contains(name)) skipped.missing.push_back(name);
  }
  for (const auto& [name, value] : state) {
    if (wanted.contains(name)) {
      given.emplace(name, value);
    } else {
      skipped.unexpected.push_back(name);
    }
  }
  for (const std::string& name : skipped.missing) wanted.erase(name);
  copy_state(wanted, given);
  visit(*this, "", [&](const std::string& prefix, Module& layer) {
    const auto is_inside = [&](const std::string& name) {
      return name.starts_with(dotted(prefix, ""));
    };
    if (std::ranges::none_of(skipped.missing, is_inside)) layer.is_loaded_ = true;
  });
  return skipped;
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
  for (const auto& [name, value] : each_once(&Module::parameters_))
    value.set_requires_grad(required);
}

Tensor Module::parameter(const std::string& name, const Tensor& value) {
  check_new_name("parameter", name);
  check_floating("parameter", name, value);
  const Tensor leaf = (value.is_leaf() ? value : value.detach()).set_requires_grad();
  registered_at_ = next_module_event();
  return parameters_.emplace_back(name, leaf).second;
}

Tensor Module::buffer(const std::string& name, const Tensor& value) {
  check_new_name("buffer", name);
  check_defined("buffer", name, value);
  registered_at_ = next_module_event();
  return buffers_.emplace_back(name, value.requires_grad() ? value.detach() : value).second;
}

Module& Module::adopt(const std::string& name, std::unique_ptr<Module> layer,
                      detail::ModuleRecipe fallback) {
  check_new_name("child", name);
  if (!layer) fail("child: the layer for \"{}\" is null", name);
  Module& added = *layer;
  if (fallback.build && *fallback.type == typeid(added)) added.recipe_ = std::move(fallback);
  added.set_path(dotted(path_, name));
  added.parent_ = this;
  registered_at_ = next_module_event();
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

ModuleList::ModuleList() { clone_with<ModuleList>(); }

Module& ModuleList::operator[](std::size_t index) const {
  if (index >= size()) fail("operator[]: index is {}, but there are {} layers", index, size());
  return layers_[index];
}

Tensor ModuleList::forward(const Tensor&) {
  fail("forward: a ModuleList only holds layers; call each of them, or use a Sequential");
}

Sequential::Sequential() { clone_with<Sequential>(); }

Tensor Sequential::forward(const Tensor& input) {
  Tensor x = input;
  for (Module& layer : *this) x = layer(x);
  return x;
}

std::vector<Tensor> Sequential::forward_all(const std::vector<Tensor>& inputs) {
  // A subclass may have a `forward` of its own.
  if (inputs.size() == 1 && typeid(*this) != typeid(Sequential)) return Module::forward_all(inputs);
  std::vector<Tensor> tensors = inputs;
  for (Module& layer : *this) tensors = layer(tensors);
  return tensors;
}

}  // namespace linnet::nn
