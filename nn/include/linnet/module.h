#pragma once

#include <linnet/module_recipe.h>
#include <linnet/tensor.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace linnet::nn {

/// Tensors by name: the state of a model or an optimizer, or the contents of a file.
using TensorMap = std::map<std::string, Tensor>;

/// A layer or a whole network. A subclass registers its parts in its constructor:
///
///     struct Block : nn::Module {
///       explicit Block(int channels) : conv(child("conv", nn::Conv2d(channels, channels, 1))) {}
///       Tensor forward(const Tensor& x) override { return x + relu(conv(x)); }
///       nn::Conv2d& conv;
///     };
///
/// Modules are moved into their parents, so a constructor must not keep `this`. A layer that is
/// a plain member would be neither trained nor saved, so calling it to train is an Error.
class Module {
 public:
  // This and the constructors are not inline, which keeps a script quick to compile.
  virtual ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  /// Computes the output of a module with one input and one output. A subclass overrides this or
  /// `forward_all`.
  virtual Tensor forward(const Tensor& input);
  /// Computes the outputs of a module with several inputs or outputs. A subclass overrides this or
  /// `forward`.
  virtual std::vector<Tensor> forward_all(const std::vector<Tensor>& inputs);
  /// Calls `forward` and the hooks, and adds to an Error the name of the layer that it came from.
  Tensor operator()(const Tensor& input);
  /// Calls `forward_all` and the hooks, and adds to an Error the name of the layer that it came
  /// from.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs);
  /// Calls the module with a list in braces, which gives a list even for `layer({x})`.
  std::vector<Tensor> operator()(std::initializer_list<Tensor> inputs);

  using ForwardHook = std::function<void(const Tensor& input, const Tensor& output)>;
  /// Adds a hook that gets the first input and the first output after each call. `{}` removes all.
  void on_forward(ForwardHook hook);
  using ForwardAllHook =
      std::function<void(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs)>;
  /// Adds a hook that gets all the inputs and outputs after each call. `{}` removes all hooks.
  void on_forward_all(ForwardAllHook hook);

  // In order of registration, children included, with names such as "blocks.0.conv.weight".
  // A tensor that several layers share is listed once.
  std::vector<Tensor> parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;
  /// This module, named "", and then all below it.
  std::vector<std::pair<std::string, Module*>> named_modules();
  /// One of those. Throws if there is none of this name.
  Module& submodule(const std::string& name);

  /// Parameters and buffers. They share memory with the module, so clone them for a snapshot.
  TensorMap state() const;
  /// Copies the values in, converting between float32 and float64. If any name is missing, extra
  /// or mis-shaped, one Error lists them all and nothing changes.
  void load_state(const TensorMap& state);

  // These apply to the children too.
  void train(bool training = true);
  void eval() { train(false); }
  /// Converts the floating-point parameters and buffers; existing handles follow.
  void to(DType dtype);
  /// Freezes or thaws the parameters. Batch norm's running statistics follow `train` instead.
  void set_requires_grad(bool required);

  bool is_training() const { return training_; }
  /// Whether `load_state` or `load_pretrained` has given this layer its values.
  bool is_loaded() const { return is_loaded_; }
  /// Sets that for it and its children.
  void set_loaded(bool loaded);

 protected:
  Module();
  Module(Module&& other) noexcept;
  /// Replaces a layer, which keeps its name and mode: `model.head = nn::Linear(512, 3)`.
  Module& operator=(Module&& other) noexcept;

  // Each registers its argument under a name that is new to this module and has no dot.
  Tensor parameter(const std::string& name, const Tensor& value);
  Tensor buffer(const std::string& name, const Tensor& value);  ///< Saved, but not trained.
  template <std::derived_from<Module> Layer>
  Layer& child(const std::string& name, std::unique_ptr<Layer> layer) {
    return static_cast<Layer&>(adopt(name, std::move(layer), detail::default_recipe<Layer>()));
  }
  template <std::derived_from<Module> Layer>
  Layer& child(const std::string& name, Layer layer) {
    return child(name, std::make_unique<Layer>(std::move(layer)));
  }

  /// Lets `clone` construct this module again. Call it in the constructor, with the class and the
  /// constructor's arguments: `clone_with<Block>(channels);`. It keeps copies of them. For a layer
  /// that came as a unique_ptr pass the child itself, and for a reference pass `std::ref`.
  template <std::derived_from<Module> Self, typename... Arguments>
  void clone_with(const Arguments&... arguments) {
    recipe_ = detail::recipe_of<Self>(detail::remembered(arguments)...);
  }
  /// Called on a clone, to copy plain members that may have changed since the constructor ran.
  /// `original` has the type of this module.
  virtual void copy_members(const Module& original);

 private:
  friend class detail::Cloner;

  template <typename Value>
  using Named = std::vector<std::pair<std::string, Value>>;

  template <typename Self, typename Visitor>
  static void visit(Self& root, const std::string& name, const Visitor& visitor);
  Named<Tensor> named_tensors() const;
  Named<Tensor> each_once(Named<Tensor> Module::*tensors) const;
  void check_new_name(const char* op, const std::string& name) const;
  void set_path(const std::string& path);
  Module& adopt(const std::string& name, std::unique_ptr<Module> layer,
                detail::ModuleRecipe fallback);
  void take_parts(Module& other);
  const Module& root() const;
  void check_registered(const Module& caller) const;
  void run_hooks(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) const;
  template <typename Body>
  auto named_in_errors(const Body& body) const;

  Named<Tensor> parameters_;
  Named<Tensor> buffers_;
  Named<std::unique_ptr<Module>> children_;
  Module* parent_ = nullptr;
  std::vector<std::shared_ptr<const ForwardAllHook>> hooks_;
  detail::ModuleRecipe recipe_;
  std::string path_;  // From the outermost module, for error messages.
  // The order of events among all modules, which tells a member from a helper made elsewhere.
  std::uint64_t created_at_;
  std::uint64_t placed_at_;          // When it was created or last moved.
  std::uint64_t registered_at_ = 0;  // When it last registered a part.
  mutable bool was_listed_ = false;  // Whether its own parameters were asked for.
  bool was_replaced_ = false;
  bool training_ = true;
  bool is_loaded_ = false;
};

/// Makes a deep copy of a module, of the same type, with parameters and buffers of its own. It has
/// the original's values, modes, frozen parameters and tied weights, but no gradients and no hooks.
///
/// This works for the built-in layers and models, and for a class whose only constructor takes no
/// arguments. Any other class calls `clone_with` in its constructor; its children need not.
template <std::derived_from<Module> Layer>
std::unique_ptr<Layer> clone(const Layer& module) {
  return detail::downcast<Layer>(detail::clone_module(module, detail::default_recipe<Layer>()));
}

/// Holds layers under the names "0", "1" and so on, for its parent to call as it likes.
class ModuleList : public Module {
 public:
  ModuleList();

  /// Takes modules, or unique_ptrs to them. A lone ModuleList is moved; nest it with `add`.
  template <typename... Layers>
  explicit ModuleList(Layers... layers) : ModuleList() {
    (add(std::move(layers)), ...);
  }

  /// Appends a module, or a unique_ptr to one, and returns it under the type that it was given.
  template <typename Layer>
  auto& add(Layer layer) {
    auto& added = child(std::to_string(layers_.size()), std::move(layer));
    layers_.emplace_back(added);
    return added;
  }

  std::size_t size() const { return layers_.size(); }
  /// Returns the layer at this place, or throws if there is none.
  Module& operator[](std::size_t index) const;
  // For `for (nn::Module& layer : list)`.
  auto begin() const { return layers_.begin(); }
  auto end() const { return layers_.end(); }

  /// Throws, since a list has no order of calls.
  Tensor forward(const Tensor& input) override;

 private:
  std::vector<std::reference_wrapper<Module>> layers_;
};

/// Runs its layers in order. Called with a list, it hands each layer all the outputs of the last.
class Sequential : public ModuleList {
 public:
  Sequential();

  /// Takes modules, or unique_ptrs to them. A lone Sequential is moved; nest it with `add`.
  template <typename... Layers>
  explicit Sequential(Layers... layers) : Sequential() {
    (add(std::move(layers)), ...);
  }

  Tensor forward(const Tensor& input) override;
  std::vector<Tensor> forward_all(const std::vector<Tensor>& inputs) override;
};

}  // namespace linnet::nn
