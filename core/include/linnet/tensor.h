#pragma once

#include <linnet/dtype.h>
#include <linnet/error.h>
#include <linnet/hook_handle.h>

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace linnet {

/// The size of each axis of a tensor, such as `{8, 3, 224, 224}`. Strides have this type too.
using Shape = std::vector<std::int64_t>;

/// The order of a tensor's elements in memory. Every op accepts any strides, so this matters only
/// to code that reads raw pointers.
enum class Layout {
  RowMajor,      ///< The last axis is innermost, as in PyTorch's `contiguous_format`.
  ChannelsLast,  ///< Axis 1 is innermost, so an image [N, C, H, W] lies in memory as NHWC.
};

/// The options of `Tensor::backward`.
struct BackwardOptions {
  bool retain_graph = false;  ///< Keeps the saved tensors, so that backward can run again.
};

namespace detail {
struct TensorImpl;
struct TensorAccess;
}  // namespace detail

class Selection;

/// An n-dimensional array that can record gradients. It is a cheap handle: copies of it are the
/// same tensor, and `clone` copies the values. Ops are free functions, so PyTorch's `x.sum(1)` is
/// `sum(x, 1)`.
class Tensor {
 public:
  /// Makes an undefined tensor, which stands for Python's `None`, as in a layer without a bias.
  Tensor() = default;

  /// Returns whether this is a tensor at all, and not the undefined `Tensor()`.
  bool defined() const { return impl_ != nullptr; }
  /// Returns whether both handles refer to one tensor, like Python's `is`.
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }

  /// Returns the type of the elements.
  DType dtype() const;
  /// Returns the size of each axis.
  const Shape& shape() const;
  /// Returns the distance in memory between neighbours along each axis, in elements.
  const Shape& strides() const;
  /// Returns the number of axes, which is 0 for a single number.
  int dim() const;
  /// Returns the size of one axis. A negative axis counts from the end.
  std::int64_t size(int axis) const;
  /// Returns the number of elements.
  std::int64_t numel() const;
  /// Returns whether the elements lie in memory in the order of `layout`, without gaps.
  bool is_contiguous(Layout layout = Layout::RowMajor) const;

  /// Returns one entry of the first axis as a differentiable view: [N, ...] -> [...]. A negative
  /// index counts from the end. The result is const, so that `x[i] = y`, which would change
  /// nothing, does not compile; write `x[i].copy_(y)`.
  const Tensor operator[](std::int64_t index) const;
  /// Returns a differentiable copy of some entries. A bool mask over the first axes gives [count,
  /// ...], the entries where it is true. Int64 indices [K] into the first axis give [K, ...].
  Selection operator[](const Tensor& index) const;

  /// Returns this tensor if it is contiguous in `layout`, and otherwise a differentiable copy that
  /// is.
  Tensor contiguous(Layout layout = Layout::RowMajor) const;
  /// Returns this tensor if it has `dtype`, and otherwise a differentiable copy converted to it.
  /// Converting to an integer type rounds towards zero.
  Tensor to(DType dtype) const;
  /// Returns a differentiable copy with memory of its own.
  Tensor clone() const;

  /// Returns the only element, converted to T. Throws unless there is exactly one.
  template <typename T>
  requires std::is_arithmetic_v<T> T item()
  const {
    using Wide = std::conditional_t<std::is_floating_point_v<T> || std::same_as<T, bool>, double,
                                    std::int64_t>;
    return static_cast<T>(*single_element(dtype_of<Wide>).template data<Wide>());
  }

  /// Returns a copy of the elements in row-major order, converted to T.
  template <Element T>
  std::vector<T> to_vector() const {
    const Tensor values = detach().to(dtype_of<T>).contiguous();
    return std::vector<T>(values.data<T>(), values.data<T>() + values.numel());
  }

  /// Returns a pointer for reading the first element; `strides` leads to the others. Throws unless
  /// T matches the dtype.
  template <Element T>
  const T* data() const {
    return static_cast<const T*>(raw_data(dtype_of<T>));
  }

  /// Returns a pointer for writing the first element; `strides` leads to the others. The call
  /// counts as an in-place write, so a backward that saved the tensor earlier throws.
  template <Element T>
  T* mutable_data() const {
    return static_cast<T*>(raw_mutable_data(dtype_of<T>));
  }

  /// Overwrites the elements with those of `source`, which is broadcast and converted. Outside
  /// `NoGrad`, it throws if either tensor requires a gradient.
  const Tensor& copy_(const Tensor& source) const;
  /// Sets every element to `value`. Outside `NoGrad`, it throws if the tensor requires a gradient.
  const Tensor& fill_(double value) const;
  /// Sets every element to 0. Outside `NoGrad`, it throws if the tensor requires a gradient.
  const Tensor& zero_() const { return fill_(0); }
  /// Adds `alpha * other` in place, where `other` is broadcast. Outside `NoGrad`, it throws if
  /// either tensor requires a gradient.
  const Tensor& add_(const Tensor& other, double alpha = 1) const;
  /// Multiplies a floating-point tensor by `factor` in place. Outside `NoGrad`, it throws if the
  /// tensor requires a gradient.
  const Tensor& mul_(double factor) const;

  /// Points every handle of this leaf at the memory, shape and dtype of `data`, like PyTorch's
  /// `x.data = data`. The gradient is dropped, and the hooks stay.
  void set_data(const Tensor& data) const;

  /// Returns whether ops on this tensor are recorded for backward.
  bool requires_grad() const;
  /// Turns gradients on or off for a floating-point leaf and returns it, like `requires_grad_`.
  Tensor set_requires_grad(bool required = true) const;
  /// Returns whether no recorded op produced this tensor. Only leaves keep their gradient unasked.
  bool is_leaf() const;
  /// Makes `grad` work for a tensor that is not a leaf. Call it before backward.
  void retain_grad() const;
  /// Returns a tensor that shares this one's memory but requires no gradient.
  Tensor detach() const;

  /// Returns the gradient accumulated so far, which has this tensor's shape and layout. It is
  /// undefined before the first backward.
  Tensor grad() const;
  /// Replaces the gradient with one of this tensor's shape and dtype. `set_grad({})` clears it.
  void set_grad(const Tensor& gradient) const;

  /// Adds a hook that each backward calls with the gradient of this tensor, which need not be a
  /// leaf, before it uses that gradient. The hook returns nothing, or a tensor to use in the
  /// gradient's place; it must not write to the gradient. Hooks run in the order added.
  template <std::invocable<const Tensor&> Hook>
  HookHandle register_hook(Hook hook) const {
    if constexpr (std::is_void_v<std::invoke_result_t<Hook, const Tensor&>>) {
      return add_hook([call = std::move(hook)](const Tensor& gradient) mutable {
        call(gradient);
        return Tensor();
      });
    } else {
      return add_hook(std::move(hook));
    }
  }
  /// Adds a hook that each backward calls with this leaf's `grad()` once that is complete, like
  /// PyTorch's `register_post_accumulate_grad_hook`. Hooks run in the order added, and
  /// `on_grad_ready({})` removes all that this function added.
  HookHandle on_grad_ready(std::function<void(const Tensor& gradient)> hook) const;

  /// Computes gradients by backpropagation, and adds them to the `grad()` of every leaf that this
  /// tensor depends on. `gradient` has this tensor's shape, and may be left out when there is one
  /// element. There are no second derivatives.
  void backward(const Tensor& gradient = {}, const BackwardOptions& options = {}) const;

 private:
  friend struct detail::TensorAccess;

  const void* raw_data(DType expected) const;
  void* raw_mutable_data(DType expected) const;
  Tensor single_element(DType dtype) const;
  HookHandle add_hook(std::function<Tensor(const Tensor&)> hook) const;

  std::shared_ptr<detail::TensorImpl> impl_;
};

/// The tensor that `x[mask]` or `x[indices]` gives. It is a copy, so a write to it would not reach
/// `x`, and does not compile until the copy has a name. To change `x`, use `masked_fill`, `where`
/// or `scatter`.
class Selection : public Tensor {
 public:
  /// Wraps a tensor that holds the copied entries.
  explicit Selection(const Tensor& copy) : Tensor(copy) {}
  Selection(const Selection&) = default;
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): hiding them is the purpose.
  Selection& operator=(const Selection&) & = default;
  /// Points a named selection at another tensor. The tensor that it came from does not change.
  Selection& operator=(const Tensor& other) & { return *this = Selection(other); }

  ///@{
  /// Writes in place to a named selection, as the function of `Tensor` with this name does. The
  /// tensor that the selection came from does not change.
  const Tensor& copy_(const Tensor& source) const& { return Tensor::copy_(source); }
  const Tensor& fill_(double value) const& { return Tensor::fill_(value); }
  const Tensor& zero_() const& { return Tensor::zero_(); }
  const Tensor& add_(const Tensor& x, double alpha = 1) const& { return Tensor::add_(x, alpha); }
  const Tensor& mul_(double factor) const& { return Tensor::mul_(factor); }
  ///@}

  void copy_(const Tensor&) const&& = delete;             // x[mask] is a copy: use where().
  void fill_(double) const&& = delete;                    // x[mask] is a copy: use where().
  void zero_() const&& = delete;                          // x[mask] is a copy: use where().
  void add_(const Tensor&, double = 1) const&& = delete;  // x[mask] is a copy: use where().
  void mul_(double) const&& = delete;                     // x[mask] is a copy: use where().
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
  void operator+=(const auto&) const&& = delete;  // x[mask] is a copy: use where().
  void operator-=(const auto&) const&& = delete;  // x[mask] is a copy: use where().
  void operator*=(const auto&) const&& = delete;  // x[mask] is a copy: use where().
  void operator/=(const auto&) const&& = delete;  // x[mask] is a copy: use where().
  void operator%=(const auto&) const&& = delete;  // x[mask] is a copy: use where().
};

/// Returns a tensor of this shape whose elements are not initialised.
Tensor empty(const Shape& shape, DType dtype = DType::Float32, Layout layout = Layout::RowMajor);
/// Returns a tensor of this shape in which every element is `value`.
Tensor full(const Shape& shape, double value, DType dtype = DType::Float32);
/// Returns a tensor of this shape filled with 0.
Tensor zeros(const Shape& shape, DType dtype = DType::Float32);
/// Returns a tensor of this shape filled with 1.
Tensor ones(const Shape& shape, DType dtype = DType::Float32);
/// Returns the numbers 0, 1, ..., count - 1, as [count].
Tensor arange(std::int64_t count, DType dtype = DType::Int64);
/// Returns [steps] evenly spaced values, of which `start` is the first and `end` the last.
Tensor linspace(double start, double end, std::int64_t steps, DType dtype = DType::Float32);
/// Returns the identity matrix [size, size].
Tensor eye(std::int64_t size, DType dtype = DType::Float32);

/// Returns an uninitialised tensor with the shape, layout and by default the dtype of `other`.
Tensor empty_like(const Tensor& other, std::optional<DType> dtype = {});
/// Returns a tensor filled with `value`, with the shape, layout and by default the dtype of
/// `other`.
Tensor full_like(const Tensor& other, double value, std::optional<DType> dtype = {});
/// Returns a tensor filled with 0, with the shape, layout and by default the dtype of `other`.
Tensor zeros_like(const Tensor& other, std::optional<DType> dtype = {});
/// Returns a tensor filled with 1, with the shape, layout and by default the dtype of `other`.
Tensor ones_like(const Tensor& other, std::optional<DType> dtype = {});

/// Returns a tensor that uses memory which the caller owns and keeps alive, like `from_blob`.
/// Strides are in elements, and default to row-major.
Tensor from_memory(void* data, const Shape& shape, DType dtype, const Shape& strides = {});
/// Returns a tensor that uses the memory of `data`, and keeps it alive for as long as the tensor,
/// its views or a backward need it. Strides are in elements, and default to row-major.
Tensor from_shared_memory(std::shared_ptr<void> data, const Shape& shape, DType dtype,
                          const Shape& strides = {});

namespace detail {
Tensor copy_of(const void* values, std::size_t count, const Shape& shape, DType dtype);
}

/// Returns a tensor of this shape with a copy of `values`, which are in row-major order.
template <Element T>
Tensor from_vector(const std::vector<T>& values, const Shape& shape) {
  if constexpr (std::same_as<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return detail::copy_of(bytes.data(), bytes.size(), shape, DType::Bool);
  } else {
    return detail::copy_of(values.data(), values.size(), shape, dtype_of<T>);
  }
}

/// Returns a tensor [values.size()] with a copy of `values`.
template <Element T>
Tensor from_vector(const std::vector<T>& values) {
  return from_vector(values, {static_cast<std::int64_t>(values.size())});
}

/// Prints the values, eliding the middle of long axes, then the shape and dtype.
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

namespace detail {
std::ostream& print_shape(std::ostream& stream, const Shape& shape);

/// Made from a Shape and nothing else. The conversion ranks last, so that a program's own operator
/// for vectors is still the one chosen.
struct PrintedShape {
  template <std::same_as<Shape> T>
  PrintedShape(const T& sizes) : shape(sizes) {}
  const Shape& shape;
};
}  // namespace detail

}  // namespace linnet

/// Prints a `Shape` as `[8, 3]`. It is outside `linnet`, where lookup for a standard vector would
/// not find it.
inline std::ostream& operator<<(std::ostream& stream, linnet::detail::PrintedShape printed) {
  return linnet::detail::print_shape(stream, printed.shape);
}

namespace linnet {
using ::operator<<;
}
