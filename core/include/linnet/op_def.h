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

/// The attributes of one call, by name. Asking for one that is missing, without a fallback, or
/// that is of another kind or length, throws.
class Settings {
 public:
  /// A whole number is a list of one.
  using Values = std::map<std::string, std::variant<Shape, double>, std::less<>>;

  Settings() = default;
  explicit Settings(const std::vector<Attribute>& attributes);
  bool operator==(const Settings&) const = default;

  bool has(std::string_view name) const { return values.contains(name); }
  std::int64_t number(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  Size2d pair(std::string_view name, std::optional<Size2d> fallback = {}) const;
  const Shape& list(std::string_view name, std::optional<std::size_t> length = {}) const;

  Values values;
};

/// Writes one call of an op as ONNX operators. Values go by their names.
class OnnxBuilder {
 public:
  using Names = std::vector<std::string>;
  using Attributes = std::map<std::string, std::variant<std::int64_t, float, Shape, std::string>>;

  virtual ~OnnxBuilder() = default;

  // The call.
  virtual const Settings& settings() const = 0;
  virtual std::size_t input_count() const = 0;
  virtual std::string input(std::size_t index) = 0;
  Names inputs();
  /// None for an input that follows the graph's.
  virtual Tensor input_values(std::size_t index) const = 0;
  virtual int input_rank(std::size_t index) const = 0;
  /// Whether the exported model leaves this size open, as it does the batch's.
  virtual bool is_dynamic(std::size_t index, int axis) const = 0;
  /// Throws if the size is dynamic, since a model that had it built in would be wrong.
  virtual std::int64_t input_size(std::size_t index, int axis) const = 0;

  // Each returns the value that it made. Operators are those of opset 14.
  virtual std::string op(const std::string& type, const Names& inputs,
                         const Attributes& attributes = {}) = 0;
  /// Float32, uint8 or int64.
  virtual std::string constant(const Tensor& values) = 0;
  std::string scalar(double value) { return constant(full({}, value)); }
  std::string list(const Shape& values) { return constant(from_vector(values)); }
};

namespace detail {
struct SessionRules;
}

/// All there is to know of an op, for training, graphs, sessions and ONNX alike. Graphs point at
/// it, so it has to outlive them:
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
  static constexpr int kAnyCount = -1;

  std::string_view name;  ///< By which a graph's file knows it.
  int input_count = 1;
  /// It may use other ops or raw pointers, and throws on inputs that it does not take. In a graph
  /// it gets any number of samples, and must treat each alone.
  Tensor (*forward)(const std::vector<Tensor>& inputs, const Settings& settings) = nullptr;
  /// For `apply_op`. The saved tensors are the inputs, and then the output.
  std::vector<Tensor> (*backward)(const BackwardContext& context,
                                  const Settings& settings) = nullptr;
  std::string (*to_onnx)(OnnxBuilder& onnx) = nullptr;
  /// Of a built-in op that has weights to pack, or that can run in int8.
  const detail::SessionRules* session = nullptr;
};

/// One differentiable call of the op.
Tensor apply_op(const OpDef& def, const std::vector<Tensor>& inputs,
                const std::vector<Attribute>& attributes = {});

}  // namespace linnet
