#pragma once

#include <linnet/tensor.h>

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace linnet {

/// While one lives, ops on this thread record nothing on the tape.
class NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool was_enabled_;
};

bool grad_enabled();

/// While one lives, the first op on this thread to give a NaN, in forward or in backward, throws an
/// Error that names it. Every result is read, so training is slower.
class DetectNan {
 public:
  explicit DetectNan(bool enabled = true);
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

/// What a backward function is handed.
class BackwardContext {
 public:
  /// The gradient of the op's output. It may be shared, so never write to it.
  const Tensor& grad() const;
  /// The tensors given to `Op::finish`, in order.
  const Tensor& saved(std::size_t index) const;
  bool needs_grad(std::size_t input) const;

 private:
  friend struct detail::OpAccess;
  explicit BackwardContext(detail::BackwardStep& step) : step_(step) {}

  detail::BackwardStep& step_;
};

/// Returns one gradient for each input, with that input's shape and dtype, or none where
/// `needs_grad` is false. It must not capture tensors: those go through `saved`.
using BackwardFunction = std::function<std::vector<Tensor>(const BackwardContext&)>;

/// A setting of an op other than a tensor, such as a stride or an axis.
struct Attribute {
  std::string_view name;
  std::variant<std::int64_t, double, Shape> value;
};

/// One call of a differentiable function, built-in or a user's own:
///
///     Tensor square(const Tensor& x) {
///       Op op("square", {x});
///       return op.finish(x * x, {x}, [](const BackwardContext& context) {
///         return std::vector{2 * context.saved(0) * context.grad()};
///       });
///     }
///
/// Other ops called while it lives are part of it: they are neither recorded nor profiled.
class Op {
 public:
  /// An input may be none.
  Op(std::string_view name, std::vector<Tensor> inputs,
     const std::vector<Attribute>& attributes = {});
  /// A call that a graph can hold, since `def` says how to make it again from these arguments.
  Op(const OpDef& def, std::vector<Tensor> inputs, const std::vector<Attribute>& attributes = {});
  Op(std::string_view name, const OpDef& def, std::vector<Tensor> inputs,
     const std::vector<Attribute>& attributes = {});
  ~Op();
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;

  /// Whether backward will ask for the gradient of this input.
  bool needs_grad(std::size_t input) const;

  /// Returns `output`, on the tape if it is floating-point and any input needs a gradient.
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
