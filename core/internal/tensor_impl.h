#pragma once

#include <linnet/tensor.h>

#include <memory>

#include "core/internal/storage.h"

namespace linnet {

struct TapeNode;

namespace detail {

struct TensorImpl {
  std::int64_t byte_offset() const { return offset * static_cast<std::int64_t>(size_of(dtype)); }

  std::shared_ptr<Storage> storage;
  DType dtype = DType::Float32;
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;  // In elements.
  bool requires_grad = false;
  std::shared_ptr<TapeNode> node;  // The op that made it, or a leaf's gradient.
};

struct TensorAccess {
  static const std::shared_ptr<TensorImpl>& handle(const Tensor& tensor) { return tensor.impl_; }
  static Tensor wrap(TensorImpl impl);
};

}  // namespace detail

/// Throws if the tensor is none.
detail::TensorImpl& impl_of(const Tensor& tensor);

/// A view of the same storage that is not on the tape. `offset` counts from the first element.
Tensor strided_view(const Tensor& tensor, Shape shape, Shape strides, std::int64_t offset = 0);

/// `strides` must be dense.
Tensor empty_strided(const Shape& shape, Shape strides, DType dtype);

/// Whether no other handle or view can see this tensor's memory, which is dense.
bool is_exclusive(const Tensor& tensor);

/// The pointer through which an op writes. Unlike `mutable_data` it leaves the tensor open to
/// fusion, so the op must not keep it.
template <Element T>
T* write_pointer(const Tensor& tensor) {
  const detail::TensorImpl& impl = impl_of(tensor);
  return reinterpret_cast<T*>(impl.storage->write()) + impl.offset;
}

}  // namespace linnet
