#pragma once

#include <linnet/tensor.h>

#include <concepts>
#include <functional>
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
/// Modules are moved into their parents, so a constructor must not keep `this`.
class Module {
 public:
  // This and the constructors are not inline, which keeps a script quick to compile.
  virtual ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  /// Computes the output of a module with one input and one output.
  virtual Tensor forward(const Tensor& input);
  /// Computes the outputs of a module with several inputs or outputs. A subclass overrides this or
  /// `forward`.
  virtual std::vector<Tensor> forward_all(const std::vector<Tensor>& inputs);
  /// Calls `forward`, and adds to an Error the name of the layer that it came from.
  Tensor operator()(const Tensor& input);
  /// Calls `forward_all`, and adds to an Error the name of the layer that it came from.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs);

  using ForwardHook = std::function<void(const Tensor& input, const Tensor& output)>;
  /// Adds a hook for `operator()` to call after each `forward`. `{}` removes all.
  void on_forward(ForwardHook hook);

  // In order of registration, children included, with names such as "blocks.0.conv.weight".
  // A tensor that several layers share is listed once.
  std::vector<Tensor> parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;
  /// This module, named "", and then all below it.
  std::vector<std::pair<std::string, Module*>> named_modules();
  /// One of those. Throws if there is none of this name.
  Module& submodule(const std::string& name);

  /// Parameters and buffers. They share memory with the module, so `clone` them for a snapshot.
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
  Module& child(const std::string& name, std::unique_ptr<Module> layer);
  template <std::derived_from<Module> Layer>
  Layer& child(const std::string& name, Layer layer) {
    return static_cast<Layer&>(child(name, std::make_unique<Layer>(std::move(layer))));
  }

 private:
  template <typename Value>
  using Named = std::vector<std::pair<std::string, Value>>;

  template <typename Self, typename Visitor>
  static void visit(Self& root, const std::string& name, const Visitor& visitor);
  Named<Tensor> named_tensors() const;
  Named<Tensor> each_once(Named<Tensor> Module::*tensors) const;
  void check_new_name(const char* op, const std::string& name) const;
  void set_path(const std::string& path);

  Named<Tensor> parameters_;
  Named<Tensor> buffers_;
  Named<std::unique_ptr<Module>> children_;
  std::vector<std::shared_ptr<const ForwardHook>> hooks_;
  std::string path_;  // From the outermost module, for error messages.
  bool training_ = true;
  bool is_loaded_ = false;
};

/// Runs its layers in order, and names them "0", "1" and so on.
class Sequential : public Module {
 public:
  Sequential() = default;

  /// Takes modules, or unique_ptrs to them. A lone Sequential is moved; nest it with `add`.
  template <typename... Layers>
  explicit Sequential(Layers... layers) {
    (add(std::move(layers)), ...);
  }

  template <typename Layer>
  auto& add(Layer layer) {
    auto& added = child(std::to_string(layers_.size()), std::move(layer));
    layers_.push_back(&added);
    return added;
  }

  std::size_t size() const { return layers_.size(); }
  Module& operator[](std::size_t index);

  Tensor forward(const Tensor& input) override;

 private:
  std::vector<Module*> layers_;
};

}  // namespace linnet::nn
