#pragma once

#include <linnet/hook_handle.h>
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

/// Options for `Module::load_state`.
struct LoadStateOptions {
  bool strict = true;  ///< Whether a missing or an unexpected name is an error.
};

/// The names that `Module::load_state` skipped when it was not strict.
struct SkippedNames {
  std::vector<std::string> missing = {};     ///< The module's names that the state lacks.
  std::vector<std::string> unexpected = {};  ///< The state's names that the module lacks.
};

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
  /// Destroys the module and its children.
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

  /// A function that receives a module's first input and first output.
  using ForwardHook = std::function<void(const Tensor& input, const Tensor& output)>;
  /// Adds a hook that gets the first input and the first output after each call, like PyTorch's
  /// `register_forward_hook`. The handle removes this hook, and passing `{}` removes all hooks.
  HookHandle on_forward(ForwardHook hook);
  /// A function that receives all the inputs and outputs of a module.
  using ForwardAllHook =
      std::function<void(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs)>;
  /// Adds a hook that gets all the inputs and outputs after each call. The handle removes this
  /// hook, and passing `{}` removes all hooks.
  HookHandle on_forward_all(ForwardAllHook hook);

  /// Returns the parameters of this module and its descendants, in order of registration. A tensor
  /// that several layers share is listed once.
  std::vector<Tensor> parameters() const;
  /// Returns what `parameters` does, each with a name such as "blocks.0.conv.weight".
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  /// Returns the buffers of this module and its descendants, in order of registration, each with a
  /// name such as "bn1.running_mean".
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;
  /// Returns this module, named "", and then all its descendants, with names such as "blocks.0".
  std::vector<std::pair<std::string, Module*>> named_modules();
  /// Returns this module and its descendants, or only the layers of one class, in order of
  /// registration: `for (nn::Conv2d* conv : model.modules<nn::Conv2d>())`.
  template <typename Layer = Module>
  std::vector<Layer*> modules() {
    std::vector<Layer*> found;
    for (const auto& entry : named_modules()) {
      if (auto* const layer = dynamic_cast<Layer*>(entry.second)) found.push_back(layer);
    }
    return found;
  }
  /// Returns the descendant with a name such as "blocks.0.conv". Throws if there is none.
  Module& submodule(const std::string& name);

  /// Returns the parameters and buffers by name, like PyTorch's `state_dict`. They share memory
  /// with the module, so clone them for a snapshot.
  TensorMap state() const;
  /// Copies values into the parameters and buffers, like PyTorch's `load_state_dict`, and converts
  /// between float32 and float64. If any name is missing, extra or mis-shaped, nothing changes, and
  /// an Error gives the count and the first few names of each kind.
  void load_state(const TensorMap& state);
  /// Copies values into the parameters and buffers. With `{.strict = false}`, it skips the names
  /// that only one side has, and returns them. A wrong shape is still an Error.
  SkippedNames load_state(const TensorMap& state, const LoadStateOptions& options);

  /// Puts this module and its descendants in training mode, or with false in evaluation mode.
  void train(bool training = true);
  /// Puts this module and its descendants in evaluation mode, in which dropout is off and batch
  /// norm uses its running statistics.
  void eval() { train(false); }
  /// Converts the floating-point parameters and buffers of this module and its descendants to
  /// float32 or float64. Tensors that were taken from `parameters` earlier are converted too.
  void to(DType dtype);
  /// Freezes or unfreezes the parameters of this module and its descendants. Batch norm still
  /// updates its running statistics until `eval` is called.
  void set_requires_grad(bool required);

  /// Returns whether this module is in training mode.
  bool is_training() const { return training_; }
  /// Returns whether `load_state` or `load_pretrained` has given this layer its values.
  bool is_loaded() const { return is_loaded_; }
  /// Sets what `is_loaded` returns, for this module and its descendants.
  void set_loaded(bool loaded);

 protected:
  /// Creates a module with no parameters or children, in training mode.
  Module();
  /// Takes over the parameters, buffers, children and hooks of another module.
  Module(Module&& other) noexcept;
  /// Replaces a layer, which keeps its name and mode: `model.head = nn::Linear(512, 3)`.
  Module& operator=(Module&& other) noexcept;

  /// Registers a tensor to be trained and saved, and returns it with `requires_grad` set. The name
  /// must be new to this module, and have no dot.
  Tensor parameter(const std::string& name, const Tensor& value);
  /// Registers a tensor to be saved but not trained, and returns it. The name must be new to this
  /// module, and have no dot.
  Tensor buffer(const std::string& name, const Tensor& value);
  /// Takes ownership of a layer, registers it as a child and returns a reference to it. The name
  /// must be new to this module, and have no dot.
  template <std::derived_from<Module> Layer>
  Layer& child(const std::string& name, std::unique_ptr<Layer> layer) {
    return static_cast<Layer&>(adopt(name, std::move(layer), detail::default_recipe<Layer>()));
  }
  /// Moves a layer into this module, registers it as a child and returns a reference to it. The
  /// name must be new to this module, and have no dot.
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
  using Hooks = std::vector<std::shared_ptr<const ForwardAllHook>>;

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
  std::shared_ptr<Hooks> hooks_;  // Handles point here, since a module may move.
  detail::ModuleRecipe recipe_;
  std::string path_;  // From the outermost module, for error messages.
  // The order of events among all modules, which tells a member from a helper made elsewhere.
  std::uint64_t created_at_;
  std::uint64_t placed_at_;          // When it was created or last moved.
  std::uint64_t registered_at_ = 0;  // When it last registered a part.
  /// Whether anyone, such as an optimizer, asked for its parameters.
  mutable bool was_listed_ = false;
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
  /// Creates an empty list.
  ModuleList();

  /// Creates a list of these modules, or unique_ptrs to modules. A single ModuleList is moved
  /// instead of nested; use `add` to nest it.
  template <typename... Layers>
  explicit ModuleList(Layers... layers) : ModuleList() {
    (add(std::move(layers)), ...);
  }

  /// Appends a module, or a unique_ptr to one, under a name in place of its number. It is PyTorch's
  /// `add_module`, or an entry of an OrderedDict.
  template <typename Layer>
  auto& add(const std::string& name, Layer layer) {
    auto& added = child(name, std::move(layer));
    layers_.emplace_back(added);
    return added;
  }
  /// Appends a module, or a unique_ptr to one, and returns it under the type that it was given.
  template <typename Layer>
  auto& add(Layer layer) {
    return add(std::to_string(layers_.size()), std::move(layer));
  }

  /// Returns the number of layers.
  std::size_t size() const { return layers_.size(); }
  /// Returns the layer at this index, or throws if there is none.
  Module& operator[](std::size_t index) const;
  /// Returns an iterator to the first layer, for `for (nn::Module& layer : list)`.
  auto begin() const { return layers_.begin(); }
  /// Returns the iterator past the last layer.
  auto end() const { return layers_.end(); }

  /// Throws, since a list has no order of calls.
  Tensor forward(const Tensor& input) override;

 private:
  std::vector<std::reference_wrapper<Module>> layers_;
};

/// Runs its layers in order, each on the output of the one before. Called with a list of tensors,
/// it hands each layer all the outputs of the one before.
class Sequential : public ModuleList {
 public:
  /// Creates an empty sequence, which returns its input.
  Sequential();

  /// Creates a sequence of these modules, or unique_ptrs to modules. A single Sequential is moved
  /// instead of nested; use `add` to nest it.
  template <typename... Layers>
  explicit Sequential(Layers... layers) : Sequential() {
    (add(std::move(layers)), ...);
  }

  Tensor forward(const Tensor& input) override;
  std::vector<Tensor> forward_all(const std::vector<Tensor>& inputs) override;
};

}  // namespace linnet::nn
