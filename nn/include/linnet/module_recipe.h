#pragma once

#include <linnet/tensor.h>

#include <concepts>
#include <functional>
#include <memory>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace linnet::nn {
class Module;
}

// What `nn::clone` is built on. A reference member cannot be pointed at another child, so a clone
// runs the constructor again, and then takes the original's state.
namespace linnet::detail {

class Cloner;

/// How to construct one module again.
struct ModuleRecipe {
  const std::type_info* type = nullptr;
  std::function<std::unique_ptr<nn::Module>(Cloner&)> build = {};
  /// Move-assigns one module of this type to another. It is null if the type does not allow that.
  void (*assign)(nn::Module& to, nn::Module& from) = nullptr;
  bool suits_any = false;  ///< Whether the type takes no arguments, so this builds any instance.
};

/// Clones a module with its own recipe, or failing that with `fallback`.
std::unique_ptr<nn::Module> clone_module(const nn::Module& module, const ModuleRecipe& fallback);
std::unique_ptr<nn::Module> clone_argument(Cloner& cloner, const nn::Module& child);
Tensor clone_argument(Cloner& cloner, const Tensor& tensor);

template <typename Layer>
std::unique_ptr<Layer> downcast(std::unique_ptr<nn::Module> module) {
  return std::unique_ptr<Layer>(static_cast<Layer*>(module.release()));
}

/// Returns a function that gives a constructor this argument again.
template <typename Argument>
auto remembered(const Argument& argument) {
  if constexpr (std::derived_from<Argument, nn::Module>) {
    return [child = &argument](Cloner& cloner) {
      return downcast<Argument>(clone_argument(cloner, *child));
    };
  } else if constexpr (std::derived_from<Argument, Tensor>) {
    return [argument](Cloner& cloner) { return clone_argument(cloner, argument); };
  } else {
    return [copy = argument](Cloner&) { return copy; };
  }
}

template <typename Layer, typename... Remembered>
ModuleRecipe recipe_of(const Remembered&... arguments) {
  ModuleRecipe recipe = {&typeid(Layer), [=]([[maybe_unused]] Cloner& cloner) {
                           return std::unique_ptr<nn::Module>(new Layer(arguments(cloner)...));
                         }};
  if constexpr (std::is_move_assignable_v<Layer>) {
    recipe.assign = [](nn::Module& to, nn::Module& from) {
      static_cast<Layer&>(to) = std::move(static_cast<Layer&>(from));
    };
  }
  return recipe;
}

/// Converts to any argument of a constructor but the layer itself.
template <typename Layer>
struct AnyValue {
  template <typename T, typename = std::enable_if_t<!std::is_same_v<std::remove_cv_t<T>, Layer>>>
  operator T() const;
};
template <typename Layer>
struct AnyReference {
  template <typename T, typename = std::enable_if_t<!std::is_same_v<std::remove_cv_t<T>, Layer>>>
  operator T&() const;
};

template <typename Layer, typename A>
concept TakesArguments =
    std::is_constructible_v<Layer, A> || std::is_constructible_v<Layer, A, A> ||
    std::is_constructible_v<Layer, A, A, A> || std::is_constructible_v<Layer, A, A, A, A>;

/// A class needs to give no recipe if it has only a default constructor. With another, or with
/// default arguments, the default one might make a different module.
template <typename Layer>
ModuleRecipe default_recipe() {
  if constexpr (std::is_default_constructible_v<Layer>) {
    if constexpr (!TakesArguments<Layer, AnyValue<Layer>> &&
                  !TakesArguments<Layer, AnyReference<Layer>>) {
      ModuleRecipe recipe = recipe_of<Layer>();
      recipe.suits_any = true;
      return recipe;
    }
  }
  return {};
}

}  // namespace linnet::detail
