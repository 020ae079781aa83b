#include "core/internal/launch.h"

#include "core/internal/op_observer.h"
#include "core/internal/tensor_impl.h"

namespace linnet {

const void* read_address(const Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  OpObserver::note_read(tensor);
  return impl_of(tensor).storage->read() + impl_of(tensor).byte_offset();
}

void* write_address(const Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  return impl_of(tensor).storage->write() + impl_of(tensor).byte_offset();
}

KernelCall addresses_of(std::span<const Tensor> inputs, const Tensor& output) {
  KernelCall call = {write_address(output)};
  for (std::size_t i = 0; i < inputs.size(); ++i) call.inputs.at(i) = read_address(inputs[i]);
  return call;
}

}  // namespace linnet
