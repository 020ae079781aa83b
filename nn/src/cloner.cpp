#include "nn/src/cloner.h"

#include <linnet/random.h>

#include <algorithm>

#include "core/internal/check.h"
#include "nn/src/class_name.h"

namespace linnet::detail {
namespace {

/// All of the memory that a tensor is a view of, as one axis.
Tensor whole_memory(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  const auto count = static_cast<std::int64_t>(impl.storage->bytes() / size_of(impl.dtype));
  return strided_view(tensor, {count}, {1}, -impl.offset);
}

bool is_placed_alike(const TensorImpl& a, const TensorImpl& b) {
  return a.dtype == b.dtype && a.shape == b.shape && a.strides == b.strides &&
         a.offset == b.offset && a.storage->bytes() == b.storage->bytes();
}

[[noreturn]] void ask_for_recipe(const nn::Module& module, const std::string& path,
                                 std::string_view problem) {
  fail(
      "clone: {0}{1} {2}. Its constructor must pass all its arguments on, as in "
      "`clone_with<{0}>(channels, options);`",
      nn::class_name(module), path.empty() ? "" : " (layer " + path + ")", problem);
}

}  // namespace

void Cloner::set_factory(nn::Module& module, std::function<std::unique_ptr<nn::Module>()> factory) {
  module.recipe_ = {&typeid(module), [factory = std::move(factory)](Cloner&) { return factory(); }};
  module.was_listed_ = false;  // The factory listed the parameters only to initialise them.
}

std::unique_ptr<nn::Module> Cloner::copy_of(const nn::Module& module,
                                            const ModuleRecipe& fallback) {
  for (const ModuleRecipe* recipe : {&module.recipe_, &fallback}) {
    // A subclass inherits the recipe of its base, which would make only that base.
    if (!recipe->build || *recipe->type != typeid(module)) continue;
    std::unique_ptr<nn::Module> copy = recipe->build(*this);
    if (!copy->recipe_.build || *copy->recipe_.type != typeid(module)) copy->recipe_ = *recipe;
    match(module, *copy);
    return copy;
  }
  ask_for_recipe(module, module.path_, "does not say how to construct it again");
}

void Cloner::match(const nn::Module& original, nn::Module& copy) {
  if (!matched_.insert(&copy).second) return;
  for (const auto tensors : {&nn::Module::parameters_, &nn::Module::buffers_}) {
    const auto& own = original.*tensors;
    const auto& made = copy.*tensors;
    if (!std::ranges::equal(own, made, [](auto& a, auto& b) { return a.first == b.first; })) {
      ask_for_recipe(original, original.path_, "has other tensors when it is constructed again");
    }
    for (std::size_t i = 0; i < own.size(); ++i) {
      const std::string prefix = original.path_.empty() ? "" : original.path_ + ".";
      match(own[i].second, made[i].second, prefix + own[i].first);
    }
  }
  match_children(original, copy);
  copy.training_ = original.training_;
  copy.is_loaded_ = original.is_loaded_;
  copy.copy_members(original);
}

void Cloner::match_children(const nn::Module& original, nn::Module& copy) {
  const auto differ = [&] {
    ask_for_recipe(original, original.path_, "has other layers when it is constructed again");
  };
  if (copy.children_.size() > original.children_.size()) differ();
  for (std::size_t i = 0; i < original.children_.size(); ++i) {
    const nn::Module& own = *original.children_[i].second;
    auto* const list = dynamic_cast<nn::ModuleList*>(&copy);
    if (i == copy.children_.size() && list != nullptr) {
      list->add(original.children_[i].first, copy_of(own));
    }
    if (i == copy.children_.size() || copy.children_[i].first != original.children_[i].first)
      differ();
    nn::Module& made = *copy.children_[i].second;
    if (typeid(made) != typeid(own)) differ();
    if (own.was_replaced_ && !matched_.contains(&made)) {
      if (own.recipe_.assign == nullptr) {
        ask_for_recipe(own, own.path_,
                       "replaced a layer, and does not say how to construct it again");
      }
      own.recipe_.assign(made, *own.recipe_.build(*this));
    }
    match(own, made);
  }
}

void Cloner::match(const Tensor& original, const Tensor& copy, const std::string& name) {
  if (copy.is_same(original) ||
      !tensors_.emplace(&impl_of(original), copy).first->second.is_same(copy)) {
    fail(
        "clone: {} is a tensor that its layer got from elsewhere. Pass it to clone_with as a "
        "Tensor of its own, and add the layer that made it first",
        name);
  }
  const TensorImpl& from = impl_of(original);
  const TensorImpl& to = impl_of(copy);
  // Filling the new memory, where it fits, keeps any views that the constructor took of it.
  if (is_placed_alike(from, to) && from.storage != to.storage && from.storage->bytes() > 0 &&
      !memories_.contains(from.storage.get()) && filled_.insert(to.storage.get()).second) {
    memories_[from.storage.get()] = whole_memory(copy).copy_(whole_memory(original));
  }
  const Tensor wanted = in_copied_memory(original);
  if (impl_of(wanted).storage != to.storage || !is_placed_alike(impl_of(wanted), to)) {
    copy.set_data(wanted);
  }
  if (copy.requires_grad() != original.requires_grad()) {
    copy.set_requires_grad(original.requires_grad());
  }
}

Tensor Cloner::in_copied_memory(const Tensor& tensor) {
  const TensorImpl& impl = impl_of(tensor);
  if (impl.storage->bytes() == 0) return tensor.detach().clone();  // Borrowed memory.
  Tensor& memory = memories_[impl.storage.get()];
  if (!memory.defined()) {
    memory = whole_memory(tensor).clone();
    filled_.insert(impl_of(memory).storage.get());
  }
  return strided_view(memory, impl.shape, impl.strides, impl.offset);
}

Tensor Cloner::copy_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  Tensor& copy = tensors_[&impl_of(tensor)];
  if (!copy.defined()) copy = in_copied_memory(tensor);
  return copy;
}

std::unique_ptr<nn::Module> clone_module(const nn::Module& module, const ModuleRecipe& fallback) {
  // The constructors draw weights that are thrown away, which must not change later draws.
  struct KeptRandomState {
    RandomState state = random_state();
    ~KeptRandomState() { set_random_state(state); }
  } const kept;
  return Cloner().copy_of(module, fallback);
}

std::unique_ptr<nn::Module> clone_argument(Cloner& cloner, const nn::Module& child) {
  return cloner.copy_of(child);
}

Tensor clone_argument(Cloner& cloner, const Tensor& tensor) { return cloner.copy_of(tensor); }

}  // namespace linnet::detail
