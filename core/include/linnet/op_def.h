#pragma once

#include <linnet/autograd.h>
#include <linnet/size2d.h>
#include <linnet/tensor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace linnet {

/// The attributes of one call of an op, by name. Asking for one that is missing, without a
/// fallback, or that is of another kind or length, throws.
class Settings {
 public:
  /// The map from each attribute's name to its value. An integer is stored as a list of one.
  using Values = std::map<std::string, std::variant<Shape, double>, std::less<>>;

  /// Makes settings without any attribute.
  Settings() = default;
  /// Makes settings of the attributes that an op was called with.
  explicit Settings(const std::vector<Attribute>& attributes);
  bool operator==(const Settings&) const = default;

  /// Returns whether there is an attribute of this name.
  bool has(std::string_view name) const { return values.contains(name); }
  /// Returns the integer attribute of this name, or `fallback` if there is none.
  std::int64_t number(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  /// Returns the real or integer attribute of this name, or `fallback` if there is none.
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  /// Returns the attribute of this name as a height and a width, or `fallback` if there is none.
  Size2d pair(std::string_view name, std::optional<Size2d> fallback = {}) const;
  /// Returns the list of integers of this name, which must have `length` entries if that is given.
  const Shape& list(std::string_view name, std::optional<std::size_t> length = {}) const;

  Values values;  ///< All the attributes, by name.
};

/// Writes one call of an op as ONNX operators. Each value in the ONNX graph is known by its name.
class OnnxBuilder {
 public:
  /// The names of several ONNX values.
  using Names = std::vector<std::string>;
  /// The attributes of an ONNX operator, by name.
  using Attributes = std::map<std::string, std::variant<std::int64_t, float, Shape, std::string>>;

  virtual ~OnnxBuilder() = default;

  /// Returns the attributes that the op was called with.
  virtual const Settings& settings() const = 0;
  /// Returns the number of the op's inputs.
  virtual std::size_t input_count() const = 0;
  /// Returns the name of the ONNX value for one of the op's inputs.
  virtual std::string input(std::size_t index) = 0;
  /// Returns the names of the ONNX values for all the op's inputs.
  Names inputs();
  /// Returns the values of a constant input, such as a weight, or an undefined tensor for an input
  /// that depends on the graph's inputs.
  virtual Tensor input_values(std::size_t index) const = 0;
  /// Returns the number of axes of an input.
  virtual int input_rank(std::size_t index) const = 0;
  /// Returns the dtype of an input's ONNX value. The inputs of an op of your own are float32.
  virtual DType input_dtype(std::size_t index) const = 0;
  /// Returns whether the exported model leaves this axis of an input open, as it does the batch.
  virtual bool is_dynamic(std::size_t index, int axis) const = 0;
  /// Returns the size of an axis of an input. Throws if the size is dynamic, since a model that had
  /// it built in would be wrong.
  virtual std::int64_t input_size(std::size_t index, int axis) const = 0;

  /// Adds an operator of opset 14, such as "Mul", and returns the name of its result.
  virtual std::string op(const std::string& type, const Names& inputs,
                         const Attributes& attributes = {}) = 0;
  /// Adds a constant with the tensor's shape and dtype, and returns its name. Float64 becomes
  /// float32.
  virtual std::string constant(const Tensor& values) = 0;
  /// Adds a Cast of the value to `dtype`, and returns the name of its result.
  virtual std::string cast(const std::string& value, DType dtype) = 0;
  /// Adds a float32 constant without axes, and returns its name.
  std::string scalar(double value) { return constant(full({}, value)); }
  /// Adds an int64 constant [values.size()], and returns its name.
  std::string list(const Shape& values) { return constant(from_vector(values)); }
};

namespace detail {
struct SessionRules;
}

/// Defines an op once for training, graphs, sessions and ONNX export. Graphs point at the
/// definition, so it has to outlive them:
///
///     const OpDef kCube = {
///         .name = "cube",
///         .forward = [](const std::vector<Tensor>& in, const Settings&) { return pow(in[0], 3); },
///         .backward = [](const BackwardContext& context, const Settings&) {
///           return std::vector{3 * pow(context.saved(0), 2) * context.grad()};
///         },
///         .to_onnx = [](OnnxBuilder& onnx) {
///           return onnx.op("Pow", {onnx.input(0), onnx.scalar(3)});
///         }};
///
///     Tensor cube(const Tensor& x) { return apply_op(kCube, {x}); }
struct OpDef {
  /// The `input_count` of an op that takes any number of inputs.
  static constexpr int kAnyCount = -1;

  std::string_view name;  ///< The name that stands for the op in a saved graph.
  int input_count = 1;    ///< The number of tensors that the op takes, or `kAnyCount`.
  /// Computes the op's output. It may use other ops or raw pointers, and throws on inputs that it
  /// does not take. In a graph it gets any number of samples, and must treat each one separately.
  Tensor (*forward)(const std::vector<Tensor>& inputs, const Settings& settings) = nullptr;
  /// Computes the gradient of each input for `apply_op`. The saved tensors are the inputs, and then
  /// the output.
  std::vector<Tensor> (*backward)(const BackwardContext& context,
                                  const Settings& settings) = nullptr;
  /// Writes the op as ONNX operators, and returns the name of the result. Only export needs it.
  std::string (*to_onnx)(OnnxBuilder& onnx) = nullptr;
  /// Tells sessions how to pack the weights of a built-in op or run it in int8. Leave it null.
  const detail::SessionRules* session = nullptr;
};

/// Calls the op that `def` defines, and records the call for backward and for graph capture.
Tensor apply_op(const OpDef& def, const std::vector<Tensor>& inputs,
                const std::vector<Attribute>& attributes = {});

}  // namespace linnet
