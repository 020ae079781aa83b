#pragma once

#include <linnet/tensor.h>

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace linnet {

/// Turns off gradient recording on this thread until the end of the scope, like `torch.no_grad()`.
class NoGrad {
 public:
  /// Turns gradient recording off.
  NoGrad();
  /// Puts gradient recording back as it was before.
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool was_enabled_;
};

/// Returns whether ops on this thread are recorded for backward, which is so outside any `NoGrad`.
bool grad_enabled();

namespace autograd {

/// An argument of `grad`, which may be written as one tensor, a braced list or a vector.
struct TensorList : std::vector<Tensor> {
  /// Makes an empty list.
  TensorList() = default;
  /// Makes a list of one tensor.
  TensorList(const Tensor& tensor) : std::vector<Tensor>(1, tensor) {}
  /// Makes a list of the tensors between braces.
  TensorList(std::initializer_list<Tensor> tensors) : std::vector<Tensor>(tensors) {}
  /// Makes a list of the tensors of a vector.
  TensorList(std::vector<Tensor> tensors) : std::vector<Tensor>(std::move(tensors)) {}
};

/// The options of `autograd::grad`.
struct GradOptions {
  bool retain_graph = false;  ///< Keeps the saved tensors, so that backward can run again.
  /// Gives an undefined tensor, and no error, for an input that no output depends on.
  bool allow_unused = false;
};

/// Returns the gradient of the summed outputs with respect to each input, with that input's shape,
/// like `torch.autograd.grad`. The inputs need not be leaves, only the ops between them and the
/// outputs run backward, and no tensor's `grad()` changes. `grad_outputs` has a tensor of each
/// output's shape, and may be left out when each output has one element. The results require no
/// gradient, since there are no second derivatives.
[[nodiscard]] std::vector<Tensor> grad(const TensorList& outputs, const TensorList& inputs,
                                       const TensorList& grad_outputs = {},
                                       const GradOptions& options = {});

}  // namespace autograd

/// Looks for NaN on this thread until the end of the scope, like PyTorch's anomaly detection. The
/// first op to give a NaN, in forward or in backward, throws an `Error` that names it. Every result
/// is read, so training is slower.
class DetectNan {
 public:
  /// Turns the check for NaN on, or off if `enabled` is false.
  explicit DetectNan(bool enabled = true);
  /// Puts the check for NaN back as it was before.
  ~DetectNan();
  DetectNan(const DetectNan&) = delete;
  DetectNan& operator=(const DetectNan&) = delete;

 private:
  bool was_enabled_;
};

struct OpDef;

namespace detail {
struct BackwardStep;
struct OpAccess;
class ProfileTimer;
}  // namespace detail

/// The argument of an op's backward function: the output's gradient and the saved tensors.
class BackwardContext {
 public:
  /// Returns the gradient of the op's output, which has the output's shape and may have any
  /// strides. It may be shared, so never write to it.
  const Tensor& grad() const;
  /// Returns one of the tensors that the forward saved, by its position among them.
  const Tensor& saved(std::size_t index) const;
  /// Returns whether the input at this position needs its gradient.
  bool needs_grad(std::size_t input) const;

 private:
  friend struct detail::OpAccess;
  explicit BackwardContext(detail::BackwardStep& step) : step_(step) {}

  detail::BackwardStep& step_;
};

/// An op's backward function. It returns one gradient for each input, with that input's shape and
/// dtype, and may leave one undefined where `needs_grad` is false. It must not capture tensors,
/// but reads them through `BackwardContext::saved`.
using BackwardFunction = std::function<std::vector<Tensor>(const BackwardContext&)>;

/// A setting of an op other than a tensor, such as a stride or an axis.
struct Attribute {
  /// The name by which `Settings` looks the value up.
  std::string_view name;
  /// The value: an integer, a real number or a list of integers.
  std::variant<std::int64_t, double, Shape> value;
};

/// Records one call of a differentiable function, built-in or your own, for backward.
///
///     Tensor square(const Tensor& x) {
///       Op op("square", {x});
///       return op.finish(x * x, {x}, [](const BackwardContext& context) {
///         return std::vector{2 * context.saved(0) * context.grad()};
///       });
///     }
///
/// Other ops that are called during its lifetime are part of it, and are neither recorded nor
/// profiled.
class Op {
 public:
  /// Begins a call of the op `name` on these inputs, any of which may be undefined.
  Op(std::string_view name, std::vector<Tensor> inputs,
     const std::vector<Attribute>& attributes = {});
  /// Begins a call that can be captured in a graph, since `def` says how to repeat it from these
  /// inputs and attributes.
  Op(const OpDef& def, std::vector<Tensor> inputs, const std::vector<Attribute>& attributes = {});
  /// Begins a call that can be captured in a graph, and that errors and the profiler call `name`.
  Op(std::string_view name, const OpDef& def, std::vector<Tensor> inputs,
     const std::vector<Attribute>& attributes = {});
  /// Ends the call, after which other ops are recorded again.
  ~Op();
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;

  /// Returns whether the input at this position requires a gradient, outside `NoGrad`.
  bool needs_grad(std::size_t input) const;

  /// Returns `output`, connected to `backward` if it is floating-point and any input needs a
  /// gradient. `backward` reads the tensors of `saved` through `BackwardContext::saved`.
  Tensor finish(const Tensor& output, const std::vector<Tensor>& saved = {},
                BackwardFunction backward = {});

 private:
  Op(const OpDef* def, std::string_view name, std::vector<Tensor> inputs,
     const std::vector<Attribute>& attributes);

  std::string name_;
  std::vector<Tensor> inputs_;
  bool recording_;
  std::unique_ptr<detail::ProfileTimer> timer_;
  NoGrad no_grad_;
  bool observed_;
  bool detects_nan_;
  DetectNan inner_ops_{false};
};

}  // namespace linnet
