// Calling a module: the two forwards, hooks, and the check that it is registered.
#include <linnet/autograd.h>
#include <linnet/layers.h>

#include <algorithm>
#include <atomic>
#include <typeinfo>

#include "core/internal/check.h"
#include "nn/internal/call_interceptor.h"
#include "nn/src/class_name.h"

namespace linnet::nn {
namespace {

/// An Error that already names its layer.
struct LayerError : Error {
  using Error::Error;
};

/// The innermost module that is being called.
thread_local const Module* running_module = nullptr;
/// The innermost module that is inside the default `Module::forward`.
thread_local const Module* in_default_forward = nullptr;
/// The last module whose default `Module::forward_all` returned, having run its hooks already.
thread_local const Module* called_as_single = nullptr;

/// Points one of the variables above at a module until the scope ends.
class Marking {
 public:
  Marking(const Module*& mark, const Module* module)
      : mark_(mark), outer_(std::exchange(mark, module)) {}
  ~Marking() { mark_ = outer_; }
  Marking(const Marking&) = delete;
  Marking& operator=(const Marking&) = delete;

 private:
  const Module*& mark_;
  const Module* outer_;
};

}  // namespace

Tensor Module::forward(const Tensor& input) {
  const Marking marking(in_default_forward, this);
  const std::vector<Tensor> outputs = forward_all({input});
  if (outputs.size() == 1) return outputs[0];
  throw SeveralOutputs(fmt::format(
      "forward: {} gives {} outputs, so call it with a list: layer({{x}}){}", class_name(*this),
      outputs.size(), path_.empty() ? "" : " (in layer " + path_ + ")"));
}

std::vector<Tensor> Module::forward_all(const std::vector<Tensor>& inputs) {
  if (in_default_forward == this) {
    fail(
        "forward: {} must override `Tensor forward(const Tensor&)` or `std::vector<Tensor> "
        "forward_all(const std::vector<Tensor>&)`",
        class_name(*this));
  }
  if (inputs.size() != 1) {
    fail("forward: {} takes one input, but got {}; a module with several overrides forward_all",
         class_name(*this), inputs.size());
  }
  std::vector<Tensor> outputs = {(*this)(inputs[0])};
  called_as_single = this;
  return outputs;
}

template <typename Body>
auto Module::named_in_errors(const Body& body) const {
  if (running_module != nullptr && running_module != parent_) check_registered(*running_module);
  const Marking marking(running_module, this);
  try {
    return body();
  } catch (const Error& error) {
    // The innermost layer names itself, and a user's own subclass of Error keeps its type.
    if (path_.empty() || typeid(error) != typeid(Error)) throw;
    throw LayerError(fmt::format("{} (in layer {})", error.what(), path_));
  }
}

Tensor Module::operator()(const Tensor& input) {
  return named_in_errors([&] {
    Tensor output = CallInterceptor::forward(*this, input);
    if (hooks_) run_hooks({input}, {output});
    return output;
  });
}

std::vector<Tensor> Module::operator()(const std::vector<Tensor>& inputs) {
  return named_in_errors([&] {
    called_as_single = nullptr;
    std::vector<Tensor> outputs = CallInterceptor::forward_all(*this, inputs);
    if (called_as_single != this) run_hooks(inputs, outputs);
    return outputs;
  });
}

std::vector<Tensor> Module::operator()(std::initializer_list<Tensor> inputs) {
  return (*this)(std::vector(inputs));
}

void Module::run_hooks(const std::vector<Tensor>& inputs,
                       const std::vector<Tensor>& outputs) const {
  if (!hooks_) return;
  const Marking outside(running_module, nullptr);
  // The loop runs over a copy, since a hook may add or remove hooks.
  for (const auto& hook : Hooks(*hooks_)) (*hook)(inputs, outputs);
}

HookHandle Module::on_forward(ForwardHook hook) {
  if (!hook) return on_forward_all({});
  return on_forward_all([hook = std::move(hook)](const auto& inputs, const auto& outputs) {
    hook(inputs.empty() ? Tensor() : inputs[0], outputs.empty() ? Tensor() : outputs[0]);
  });
}

HookHandle Module::on_forward_all(ForwardAllHook hook) {
  if (!hook) {
    hooks_.reset();
    return {};
  }
  if (!hooks_) hooks_ = std::make_shared<Hooks>();
  hooks_->push_back(std::make_shared<const ForwardAllHook>(std::move(hook)));
  return HookHandle([list = std::weak_ptr(hooks_), added = std::weak_ptr(hooks_->back())] {
    if (const auto hooks = list.lock()) std::erase(*hooks, added.lock());
  });
}

const Module& Module::root() const { return parent_ == nullptr ? *this : parent_->root(); }

// Throws if this layer looks like a member that the caller forgot to register. C++ cannot list a
// class's members, so this goes by the order of construction. A layer is taken to belong elsewhere
// if it is older than its caller, or if someone has asked for its parameters.
void Module::check_registered(const Module& caller) const {
  const Module& top = root();
  if (&top == &caller.root() || top.placed_at_ < caller.created_at_) return;
  if (__atomic_load_n(&top.was_listed_, __ATOMIC_SEQ_CST) ||
      __atomic_load_n(&was_listed_, __ATOMIC_SEQ_CST))
    return;
  const bool made_by_constructor = top.created_at_ < caller.registered_at_;
  if (!made_by_constructor && (top.is_loaded_ || !top.training_)) return;

  const auto is_trained = [](const auto& entry) { return entry.second.requires_grad(); };
  const bool learns =
      grad_enabled() && std::ranges::any_of(each_once(&Module::parameters_), is_trained);
  const bool keeps_dropping =
      training_ && !caller.training_ && dynamic_cast<const Dropout*>(&top) != nullptr;
  if (!learns && !keeps_dropping) return;
  fail(
      "forward: {0} calls a {1} that is not registered, and so {2}. Declare it as `{1}& layer = "
      "child(\"layer\", {1}(...));`, or keep several in a ModuleList{3}",
      class_name(caller), class_name(top),
      learns ? "would be neither trained nor saved" : "does not follow eval()",
      learns ? ". If it is meant to stay fixed, call set_requires_grad(false) on it" : "");
}

}  // namespace linnet::nn
