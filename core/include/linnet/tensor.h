#pragma once

#include <linnet/dtype.h>
#include <linnet/error.h>

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <type_traits>
#include <vector>

namespace linnet {

using Shape = std::vector<std::int64_t>;

/// The order of a tensor's elements in memory. Every op accepts any strides, so this matters only
/// to code that reads raw pointers. `ChannelsLast` puts axis 1 innermost.
enum class Layout { RowMajor, ChannelsLast };

struct BackwardOptions {
  bool retain_graph = false;  ///< Keep the saved tensors, so that backward can run again.
};

namespace detail {
struct TensorImpl;
struct TensorAccess;
}  // namespace detail

class Selection;

/// A cheap handle to an n-dimensional array: copies of a handle are the same tensor.
/// A default-constructed tensor stands for "none".
class Tensor {
 public:
  Tensor() = default;

  bool defined() const { return impl_ != nullptr; }
  /// Whether both handles are one tensor, as opposed to equal in value.
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }

  DType dtype() const;
  const Shape& shape() const;
  const Shape& strides() const;  ///< In elements.
  int dim() const;
  std::int64_t size(int axis) const;  ///< A negative axis counts from the end.
  std::int64_t numel() const;
  bool is_contiguous(Layout layout = Layout::RowMajor) const;

  /// `select(*this, 0, index)`: a differentiable view. A negative index counts from the end. It is
  /// const, so that `x[i] = y`, which would change nothing, does not compile.
  const Tensor operator[](std::int64_t index) const;
  /// A differentiable copy: of the entries where a bool mask over the first axes holds, [count,
  /// ...], or of those that int64 indices name along the first axis.
  Selection operator[](const Tensor& index) const;

  // Differentiable copies. `contiguous` and `to` return this tensor when it already fits.
  Tensor contiguous(Layout layout = Layout::RowMajor) const;
  Tensor to(DType dtype) const;
  Tensor clone() const;

  /// The only element, converted to T.
  template <typename T>
  requires std::is_arithmetic_v<T> T item()
  const {
    using Wide = std::conditional_t<std::is_floating_point_v<T> || std::same_as<T, bool>, double,
                                    std::int64_t>;
    return static_cast<T>(*single_element(dtype_of<Wide>).template data<Wide>());
  }

  /// The elements in row-major order, converted to T.
  template <Element T>
  std::vector<T> to_vector() const {
    const Tensor values = detach().to(dtype_of<T>).contiguous();
    return std::vector<T>(values.data<T>(), values.data<T>() + values.numel());
  }

  /// The first element; `strides` leads to the others. T must match the dtype.
  template <Element T>
  const T* data() const {
    return static_cast<const T*>(raw_data(dtype_of<T>));
  }

  /// As `data`, for writing. The call counts as a write: a backward that saved the tensor throws.
  template <Element T>
  T* mutable_data() const {
    return static_cast<T*>(raw_mutable_data(dtype_of<T>));
  }

  // In-place writes. `source` and `other` broadcast. Outside NoGrad, they throw if either tensor
  // needs a gradient.
  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(double value) const;
  const Tensor& zero_() const { return fill_(0); }
  const Tensor& add_(const Tensor& other, double alpha = 1) const;  ///< this += alpha * other
  const Tensor& mul_(double factor) const;

  /// Points every handle of this leaf at the memory, shape and dtype of `data`; drops the gradient.
  void set_data(const Tensor& data) const;

  bool requires_grad() const;
  /// Only for a floating-point leaf.
  Tensor set_requires_grad(bool required = true) const;
  /// Whether no recorded op produced this tensor. Only leaves keep their gradient unasked.
  bool is_leaf() const;
  /// Makes `grad` work for a tensor that is not a leaf. Call it before backward.
  void retain_grad() const;
  /// The same memory, cut off from the tape.
  Tensor detach() const;

  /// The gradient summed so far, laid out like this tensor; none before the first backward.
  Tensor grad() const;
  /// Replaces the gradient; `set_grad({})` clears it.
  void set_grad(const Tensor& gradient) const;
  /// Adds a hook for each backward to call once this leaf's gradient is complete. `{}` removes all.
  void on_grad_ready(std::function<void(const Tensor& gradient)> hook) const;

  /// Adds to the gradient of every leaf behind this tensor. `gradient` may be left out when there
  /// is one element.
  void backward(const Tensor& gradient = {}, const BackwardOptions& options = {}) const;

 private:
  friend struct detail::TensorAccess;

  const void* raw_data(DType expected) const;
  void* raw_mutable_data(DType expected) const;
  Tensor single_element(DType dtype) const;

  std::shared_ptr<detail::TensorImpl> impl_;
};

/// The tensor that `x[mask]` or `x[indices]` gives. It is a copy, so a write to it would not reach
/// `x`, and does not compile until the copy has a name. To change `x`, use `where` or `scatter`.
class Selection : public Tensor {
 public:
  explicit Selection(const Tensor& copy) : Tensor(copy) {}
  Selection(const Selection&) = default;
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): hiding them is the purpose.
  Selection& operator=(const Selection&) & = default;
  Selection& operator=(const Tensor& other) & { return *this = Selection(other); }

  const Tensor& copy_(const Tensor& source) const& { return Tensor::copy_(source); }
  const Tensor& fill_(double value) const& { return Tensor::fill_(value); }
  const Tensor& zero_() const& { return Tensor::zero_(); }
  const Tensor& add_(const Tensor& x, double alpha = 1) const& { return Tensor::add_(x, alpha); }
  const Tensor& mul_(double factor) const& { return Tensor::mul_(factor); }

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
};

/// Uninitialised.
Tensor empty(const Shape& shape, DType dtype = DType::Float32, Layout layout = Layout::RowMajor);
Tensor full(const Shape& shape, double value, DType dtype = DType::Float32);
Tensor zeros(const Shape& shape, DType dtype = DType::Float32);
Tensor ones(const Shape& shape, DType dtype = DType::Float32);
/// 0, 1, ..., count - 1.
Tensor arange(std::int64_t count, DType dtype = DType::Int64);
/// `steps` evenly spaced values, of which `start` is the first and `end` the last.
Tensor linspace(double start, double end, std::int64_t steps, DType dtype = DType::Float32);
/// The identity matrix [size, size].
Tensor eye(std::int64_t size, DType dtype = DType::Float32);

// These keep the order of the axes in memory.
Tensor empty_like(const Tensor& other);
Tensor zeros_like(const Tensor& other);
Tensor ones_like(const Tensor& other);

/// A view of memory that the caller owns and keeps alive. Strides default to row-major.
Tensor from_memory(void* data, const Shape& shape, DType dtype, const Shape& strides = {});
/// The same, but the tensor, its views and the tape keep `data` alive.
Tensor from_shared_memory(std::shared_ptr<void> data, const Shape& shape, DType dtype,
                          const Shape& strides = {});

namespace detail {
Tensor copy_of(const void* values, std::size_t count, const Shape& shape, DType dtype);
}

/// A copy of `values`, which are in row-major order.
template <Element T>
Tensor from_vector(const std::vector<T>& values, const Shape& shape) {
  if constexpr (std::same_as<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return detail::copy_of(bytes.data(), bytes.size(), shape, DType::Bool);
  } else {
    return detail::copy_of(values.data(), values.size(), shape, dtype_of<T>);
  }
}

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

/// Prints `[8, 3]`. A Shape is a standard vector, so lookup would not find this in `linnet`.
inline std::ostream& operator<<(std::ostream& stream, linnet::detail::PrintedShape printed) {
  return linnet::detail::print_shape(stream, printed.shape);
}

namespace linnet {
using ::operator<<;
}
