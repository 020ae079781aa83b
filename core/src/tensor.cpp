#include <linnet/tensor.h>

#include <utility>

#include "core/internal/check.h"
#include "core/internal/op_observer.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"

namespace linnet {
namespace {

std::int64_t byte_offset(const Tensor& tensor, DType expected) {
  if (tensor.dtype() != expected) {
    fail("data: the tensor is {}, but a pointer to {} was asked for", tensor.dtype(), expected);
  }
  return impl_of(tensor).byte_offset();
}

}  // namespace

Tensor detail::TensorAccess::wrap(TensorImpl impl) {
  Tensor tensor;
  tensor.impl_ = std::make_shared<TensorImpl>(std::move(impl));
  return tensor;
}

detail::TensorImpl& impl_of(const Tensor& tensor) {
  if (!tensor.defined()) fail("an empty Tensor stands for \"none\", and has no shape or values");
  return *detail::TensorAccess::handle(tensor);
}

Tensor strided_view(const Tensor& tensor, Shape shape, Shape strides, std::int64_t offset) {
  const detail::TensorImpl& base = impl_of(tensor);
  return detail::TensorAccess::wrap({base.storage, base.dtype, std::move(shape), std::move(strides),
                                     base.offset + offset, false, nullptr});
}

bool is_exclusive(const Tensor& tensor) {
  const auto& handle = detail::TensorAccess::handle(tensor);
  return handle.use_count() == 1 && handle->storage.use_count() == 1 &&
         !handle->storage->exposed() && is_dense(tensor);
}

DType Tensor::dtype() const { return impl_of(*this).dtype; }
const Shape& Tensor::shape() const { return impl_of(*this).shape; }
const Shape& Tensor::strides() const { return impl_of(*this).strides; }
int Tensor::dim() const { return static_cast<int>(shape().size()); }
std::int64_t Tensor::size(int axis) const { return shape()[wrap_axis("size", axis, dim())]; }
std::int64_t Tensor::numel() const { return element_count(shape()); }

bool Tensor::is_contiguous(Layout layout) const { return has_layout(shape(), strides(), layout); }

Tensor Tensor::detach() const { return strided_view(*this, shape(), strides()); }

const void* Tensor::raw_data(DType expected) const {
  const std::int64_t offset = byte_offset(*this, expected);
  OpObserver::note_read(*this);
  return impl_->storage->read() + offset;
}

void* Tensor::raw_mutable_data(DType expected) const {
  const std::int64_t offset = byte_offset(*this, expected);
  OpObserver::note_read(*this);
  return impl_->storage->expose() + offset;
}

Tensor Tensor::single_element(DType dtype) const {
  if (numel() != 1) fail("item: the tensor {} has {} elements, but must have 1", shape(), numel());
  return detach().to(dtype);
}

}  // namespace linnet
